"""Score a table of any size, from its files into a file or a folder of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

from betterworld.core.errors import InputError
from betterworld.core.model.input_checks import InputChecks
from betterworld.findings.changed_columns import scoring_warnings
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study.data import Dialect
from betterworld.scoring import Scorer
from betterworld.store.file_modes import restrict
from betterworld.store.files import AnyPath, path_at
from betterworld.store.folder import DRAFTS
from betterworld.store.guards import require_safe_out
from betterworld.store.model_files import open_model
from betterworld.store.runs import StoredRun
from betterworld.store.scratch import local_workspace, scratch_folder
from betterworld.store.storage import Storage, resolved, storage_at
from betterworld.store.workspace import Workspace, put
from betterworld.tables.batches import map_model_batches
from betterworld.tables.sheet import Request
from betterworld.tables.sources import list_files, local_output, readable_files
from betterworld.tables.table import TableReader
from betterworld.tables.writing import parquet_bytes, write_batches

R = TypeVar("R")

RUN_KEY = "betterworld.run"
"""The key, in a Parquet file's metadata, of the run whose model gave the scores."""


def score_file(
    store_or_run: str | Path,
    table: str | Path,
    out: str | Path,
    explain: bool = False,
    dialect: Dialect | None = None,
    strict: bool = False,
    on_cluster: Callable[[Storage | None], AbstractContextManager[Workspace]] | None = None,
    allow_changed: Collection[str] = (),
    reasons: int = 0,
) -> tuple[int, list[str]]:
    """Stream a table through the model. Returns the number of rows, and warnings.

    `out` is a file or, if it ends in a slash, a folder that gets a Parquet file for each batch.
    `on_cluster` gives a workspace with a cluster's workers, within that folder if there is one.
    """
    saved, run = open_model(store_or_run)
    scorer, notes = Scorer(saved), list[str]()
    scorer._require_reasons(reasons)
    inputs, metadata = list_files(str(table), notes.append), {RUN_KEY: run.id} if run else {}
    _require_no_people(out, inputs, saved, run)
    folder = _empty_folder(str(out)) if str(out).endswith("/") else None
    require_safe_out(out, "score", str(table), run=run)
    checks, rows = InputChecks(), 0

    def scored(work: Workspace, finish: Callable[[pl.DataFrame], R]) -> Iterator[R]:
        nonlocal rows
        readers, workers = work.readers(inputs), work.map if on_cluster else None
        function = partial(_scored, scorer, explain, reasons, finish)
        with readable_files(inputs, in_place=readers is not None) as files:
            for height, found, finished in map_model_batches(
                function,
                files,
                saved.dialect,
                scorer._kinds,
                notes.append,
                dialect,
                readers,
                workers,
            ):
                rows += height
                checks.merge(found)
                yield from finished
        changes = checks.changes_in(saved.model, saved.profiles, allow_changed, strict)
        notes.extend(scoring_warnings(changes, strict))
        if not (rows or folder) and _holds_scores(out):
            raise InputError(
                f"{table} has no rows, so the scores in {out} would be replaced by none. Check the "
                "export, or remove that file first."
            )

    with (on_cluster or local_workspace)(folder) as work:
        if folder:
            stored = partial(_stored, work.root if work.shared else None, metadata)
            parts = (p if isinstance(p, str) else work.put(p) for p in scored(work, stored))
            _publish(work, list(parts), folder, inputs)
        else:
            as_json = bool(explain or reasons) and not str(out).lower().endswith(".parquet")
            with local_output(out) as path:
                write_batches(scored(work, partial(_flat, as_json)), path, inputs, metadata)
    return rows, notes


def _scored(
    scorer: Scorer,
    explain: bool,
    reasons: int,
    finish: Callable[[pl.DataFrame], R],
    _: int,
    people: pl.DataFrame,
) -> tuple[int, InputChecks, list[R]]:
    """Score one batch. Returns its row count, input checks and, if it can be scored, the output."""
    checks, scores = scorer._checked_scores(explain, reasons, people)
    return people.height, checks, [finish(pl.concat(scores))] if scores else []


def _flat(as_json: bool, scores: pl.DataFrame) -> pl.DataFrame:
    """Encode the scores' list columns as JSON text if `as_json`, for formats such as CSV."""
    if not as_json:
        return scores
    entries = pl.selectors.list().as_expr().list.eval(pl.element().struct.json_encode())
    return scores.with_columns(("[" + entries.list.join(",") + "]").name.keep())


def _stored(root: AnyPath | None, metadata: Mapping[str, str], scores: pl.DataFrame) -> str | bytes:
    """Write scores as Parquet under `root` and return the hash or, with no `root`, the bytes."""
    content = parquet_bytes(scores, metadata)
    return put(root, content) if root else content


def _empty_folder(out: str) -> Storage:
    """Open the output folder, refusing one that is not new or empty, so nothing is replaced."""
    folder = storage_at(out)
    if Path(folder.name()).is_file() or set(folder.children("")) - {DRAFTS}:
        raise InputError(f"{out} is not a new or empty folder. Give --out one that is.")
    return folder


def _publish(work: Workspace, digests: list[str], folder: Storage, inputs: list[str]) -> None:
    """Copy the Parquet files of scores to the output folder, then write its `_SUCCESS` marker."""
    paths = [work.path(digest) for digest in digests]
    restrict((path for path in paths if isinstance(path, Path)), inputs)
    root = path_at(folder.name())
    work.copy({root / f"part-{place:06}.parquet": digest for place, digest in enumerate(digests)})
    (root / "_SUCCESS").write_bytes(b"")


def _require_no_people(
    out: str | Path, inputs: list[str], saved: SavedModel, run: StoredRun | None
) -> None:
    """Raise InputError if the output would overwrite the input, training or other people data."""
    target = resolved(out)
    if target in map(resolved, inputs):
        raise InputError(f"{out} is the input, which the scores would replace. Change --out.")
    trained_on = run and target in map(resolved, run.manifest.inputs)
    if trained_on or _holds_people(Path(target), saved):
        table = "the model's training table" if trained_on else "a table of people, not of scores"
        raise InputError(f"{out} is {table}, and the scores would replace it. Change --out.")


def _holds_scores(out: str | Path) -> bool:
    """Whether a file has at least one row of scores."""
    with suppress(InputError, OSError), readable_files(list_files(str(out))) as files:
        kinds = {"better_world_score": None}
        rows = map_model_batches(lambda _, some: len(some), files, Dialect(), kinds, lambda _: None)
        return sum(rows) > 0
    return False


def _holds_people(path: Path, saved: SavedModel) -> bool:
    """Whether a file has the columns that the model reads, and is not an earlier run's scores."""
    if not (saved.kinds and path.is_file()):
        return False
    keys = frozenset(Dialect.model_fields)
    request = Request(saved.dialect, dict.fromkeys(saved.kinds, "the model"), keys, scoring=True)
    with scratch_folder() as folder, suppress(InputError, OSError):
        return "better_world_score" not in TableReader([path], request, folder).sheets[0].columns
    return False
