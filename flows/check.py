"""`check`: test whether a correction is learnable and stable, with no model and no Prefect."""

from html import escape

import polars as pl

from betterworld.core.stability import stability
from betterworld.core.transformations.groupwise import Moments
from betterworld.findings import messages, worded
from betterworld.flows.frame_input import StudySource, plain_study
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.runner import Runner
from betterworld.report.check import summary
from betterworld.schemas import check as answers
from betterworld.schemas.check import StabilityVerdict
from betterworld.schemas.handles import (
    IngestStage,
    LearnStage,
)
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.store.scratch import local_workspace
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.stability import runs_of, washed_out_groups
from betterworld.tasks.learnability.samples import recorded_rows
from betterworld.tasks.parts import parts

_STABILITY_ROWS = 50_000


class CheckResult(answers.CheckResult):
    """Whether a correction is learnable and stable: the result of `check`, shown in notebooks."""

    def __repr__(self) -> str:
        return f"<CheckResult: Learnable: {self.learnable}.>"

    def _repr_html_(self) -> str:
        text = escape("\n\n".join([summary(self), *self.warnings]))
        return f'<pre style="white-space: pre-wrap">{text}</pre>'


def check(study: StudySource) -> CheckResult:
    """Say whether a study's correction can be learned from recorded outcomes, and is stable.

    `study` is a study file, or its keys, in which `data.path` may be a polars or pandas frame.
    A "no" is returned and not raised; bad input raises InputError. No model is trained, and
    nothing is kept.
    """
    with plain_study(study) as keys, local_workspace(None) as work:
        settings = load_study(keys)
        pipeline = Pipeline(Runner(work), settings)
        outcomes = pipeline.ingest()
        result, verdict, unstable = pipeline.check().facts, None, []
        if result.learnable != "no":
            pipeline.partition()
            pipeline.require_training_rows()
        # An anchored correction is learned from a model's scores, and no model is trained here.
        if result.learnable != "no" and not settings.transformation.needs_anchors:
            table = _stability(work, outcomes, pipeline.learn(), settings)
            verdict = _verdict(table, settings.calibration.gamma)
            unstable = washed_out_groups(table)
    findings = worded([*pipeline.stages.findings, *unstable])
    more = {"stability": verdict, "warnings": messages(findings), "findings": findings}
    return CheckResult(**dict(result) | more)


def _stability(
    work: Workspace, outcomes: IngestStage, parameters: LearnStage, study: Study
) -> pl.DataFrame:
    """Tabulate a correction's chance variation, at the existing score or each group's rate."""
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
