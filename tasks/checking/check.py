"""`check`: the first stages in a temporary folder, with no model and no Prefect."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from betterworld.core.stability import stability
from betterworld.core.transformations.groupwise import Moments
from betterworld.schemas.check import CheckResult, StabilityVerdict
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.checking.samples import recorded_rows
from betterworld.tasks.ingest import ingest
from betterworld.tasks.judge import assess
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.parts import parts
from betterworld.tasks.recipes import recipe_of
from betterworld.tasks.sources import fingerprint
from betterworld.tasks.stability import runs_of, stability_warnings
from betterworld.tasks.workspace import Stage, Workspace

_STABILITY_ROWS = 50_000


def check(study: str | Path | Mapping[str, Any]) -> CheckResult:
    """Say whether a study's correction can be learned from recorded outcomes, and is stable.

    `study` is a study file, or its keys. A "no" is returned and not raised; bad input raises
    InputError. No model is trained, and nothing is kept.
    """
    settings = load_study(study)
    recipe, data, seed = recipe_of(settings), settings.data, settings.seed
    hidden = settings.worldview.columns if settings.worldview else ()
    with TemporaryDirectory(prefix="betterworld-") as folder:
        work = Workspace(Path(folder))
        outcomes = ingest(work, fingerprint(data.path), data, settings.mentioned_columns, hidden)
        goals = settings.cohorts, settings.calibration, settings.worldview
        result = assess(work, outcomes, recipe, *goals, seed)
        warnings, verdict = [*outcomes.warnings, *result.warnings], None
        if result.learnable != "no":
            split = partition(work, outcomes, recipe, data, settings.sampling, seed)
            parameters = learn(work, outcomes, split, recipe, settings.sampling, seed)
            table = _stability(work, outcomes, parameters, settings)
            verdict = _verdict(table, settings.calibration.gamma)
            warnings += [*split.warnings, *parameters.warnings, *stability_warnings(table)]
    return result.model_copy(update={"stability": verdict, "warnings": tuple(warnings)})


def _stability(work: Workspace, outcomes: Stage, parameters: Stage, study: Study) -> pl.DataFrame:
    """With no model, a person's probability is the existing score, or else their group's rate."""
    runs = runs_of(work, outcomes, parameters, study)
    columns = runs.correction.columns
    rows = recorded_rows(parts(work, outcomes), columns, _STABILITY_ROWS, None, study.seed)
    members = runs.correction.members(rows.people, rows.weight)
    rate = Moments.of(members.group, rows.outcome, rows.weight, members.group.max() + 1).rate
    return stability(runs, members, rate[members.group] if rows.score is None else rows.score)


def _verdict(table: pl.DataFrame, gamma: float) -> StabilityVerdict:
    everyone, large = table.row(0, named=True), table.filter(pl.col("share") >= gamma)
    worst = large.sort("large_set_error").row(-1, named=True)
    washed_out = table["washed_out"].any()
    return StabilityVerdict(
        globally_stable=everyone["globally_stable"] and not washed_out,
        large_set_stable=worst["large_set_stable"],
        global_error=everyone["global_error"],
        large_set_error=worst["large_set_error"],
        washed_out=washed_out,
    )
