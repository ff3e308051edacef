"""Build the audit tables `stability` and `correction`: a correction's chance error and curve."""

import polars as pl

from betterworld.core.findings import Finding
from betterworld.core.holdout import Scored
from betterworld.core.stability import Runs, correction_curves, stability
from betterworld.core.transformations.protocol import Learned
from betterworld.schemas.handles import (
    IngestStage,
    LearnStage,
)
from betterworld.schemas.stability import STABILITY_TABLES
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import transformation_of
from betterworld.tasks.learn import learned_correction, parameters_of
from betterworld.tasks.parts import codebook_of


def stability_tables(
    work: Workspace,
    outcomes: IngestStage,
    parameters: LearnStage,
    sample: Scored,
    study: Study,
) -> tuple[dict[str, bytes], list[Finding]]:
    """Build the tables of a correction's stability and curve, as Parquet by name, with warnings."""
    if len(sample):
        runs = runs_of(work, outcomes, parameters, study)
        members = runs.correction.members(sample.people, sample.weight)
        tables = {
            "stability": stability(runs, members, sample.real_score),
            "correction": correction_curves(runs, members),
        }
    else:
        tables = {name: table.empty() for name, table in STABILITY_TABLES.items()}
    files = {name: parquet(table, STABILITY_TABLES[name]) for name, table in tables.items()}
    return files, washed_out_groups(tables["stability"])


def runs_of(work: Workspace, outcomes: IngestStage, parameters: LearnStage, study: Study) -> Runs:
    return Runs(
        learned_correction(work, parameters, transformation_of(study), codebook_of(work, outcomes)),
        Learned(parameters_of(work, parameters, "own_value"), parameters_of(work, parameters)),
        study.sampling.labels == "drawn",
        study.calibration.alpha,
        study.calibration.beta,
        study.seed,
    )


def washed_out_groups(table: pl.DataFrame) -> list[Finding]:
    """Warn of groups in which a randomised correction's changes cancel out on average."""
    washed = table.slice(1 if table.height > 1 else 0).filter("washed_out")["group"]
    return [Finding.of("coins_washed_out", groups=list(washed))] if len(washed) else []
