"""Pool cross-validation folds: each row gets the labels and scores of a model that never saw it.

With `data.folds`, the audit is therefore of the training procedure, and not of the final model.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from betterworld.core.fitting.monotone import pooled_cost
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import (
    SCORES,
    GenerateStage,
    PredictorStage,
    ScoresStage,
    Stage,
    table_of,
)
from betterworld.schemas.stages import ROW_TABLES
from betterworld.store.files import StoredFile
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.parts import encoded_part


class FoldInputs(Frozen):
    predictors: tuple[PredictorStage, ...]
    samples: tuple[GenerateStage, ...]
    scores: tuple[ScoresStage, ...]


def pooled_samples(work: Workspace, given: FoldInputs) -> GenerateStage:
    """Give each row its corrected outcome, by the correction that was learned without its fold."""
    return GenerateStage(files=_pooled(work, given, given.samples), facts=given.samples[0].facts)


def pooled_scores(work: Workspace, given: FoldInputs) -> ScoresStage:
    """Give each row the scores of the model that was fitted without its fold. All are audited."""
    rows = sum(fold.facts.audited_rows for fold in given.scores)
    facts = given.scores[0].facts.model_copy(
        update={"audited_rows": rows, "folds": len(given.scores)}
    )
    findings = pooled_cost([found for fold in given.predictors for found in fold.findings])
    return ScoresStage(files=_pooled(work, given, given.scores), facts=facts, findings=findings)


def _pooled(work: Workspace, given: FoldInputs, stages: Sequence[Stage]) -> dict[str, str]:
    """Merge the folds' versions of each table, keeping held-out rows. Returns hashes by path."""

    def by_part(folds: Sequence[Stage], table: str) -> list[list[StoredFile]]:
        paths = zip(*(work.part_paths(fold.files, table) for fold in folds), strict=True)
        return [[work.file(path.name) for path in part] for part in paths]

    files: dict[str, str] = {}
    for table in dict.fromkeys(map(table_of, stages[0].files)):
        both = zip(by_part(stages, table), by_part(given.scores, SCORES), strict=True)
        written = work.map_and_put(partial(_held_out_rows, table), both)
        files |= part_files(table, (digest for digest, _ in written))
    return files


def _held_out_rows(
    table: str, part: tuple[list[StoredFile], list[StoredFile]]
) -> tuple[bytes, None]:
    """Merge the folds' versions of one file of rows, taking from each the rows that it held out."""
    pieces = []
    for fold, files in enumerate(zip(*part, strict=True), 1):
        rows, scores = (pl.read_parquet(file.read()) for file in files)
        own = rows.join(scores.filter("audited"), "row", "semi", maintain_order="left")
        pieces.append(own.with_columns(fold=pl.lit(fold, pl.UInt8)).select(rows.columns))
    return encoded_part(pl.concat(pieces).sort("row", maintain_order=True), ROW_TABLES[table]), None
