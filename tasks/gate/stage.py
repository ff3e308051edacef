"""Decide whether a new run may replace the current one, and keep the evidence."""

from dataclasses import asdict

import polars as pl

from betterworld.core.drift.changes import Change
from betterworld.core.drift.reasons import reasons
from betterworld.core.errors import DamageError
from betterworld.schemas.drift import Drift
from betterworld.schemas.facts import (
    AuditFacts,
)
from betterworld.schemas.handles import Stage
from betterworld.schemas.manifest import GateDecision
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.runs import id_in, run_in
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace
from betterworld.tasks.finished import FinishedStages
from betterworld.tasks.gate.comparison import compare

DRIFT = "audit/drift.parquet"


def gate(
    work: Workspace, stages: FinishedStages, study: Study, store: Storage, pointer: bytes | None
) -> tuple[GateDecision, Stage]:
    """The decision against the run that `pointer` names, and a stage that holds the drift table."""
    against = _against_verdict(stages.audit.facts, study)
    current, changes, warnings = None, list[Change](), list[str]()
    try:
        if (current := id_in(store, pointer)) and study.gate.compare:
            changes, warnings = compare(work, stages, study, run_in(store, current))
    except DamageError as error:
        against.append(f"It could not be compared with the current run. {error}")
    against += reasons(changes)
    rows = [{**asdict(change), "exceeded": change.exceeded} for change in changes]
    table = pl.DataFrame(rows, {n: c.type for n, c in Drift.to_schema().dtypes.items()})
    return (
        GateDecision(passed=not against, reasons=tuple(against), compared_with=current),
        Stage(files={DRIFT: work.put(parquet(table, Drift))}, warnings=tuple(warnings)),
    )


def _against_verdict(audit: AuditFacts, study: Study) -> list[str]:
    alpha = study.calibration.alpha
    if audit.verdict == "fail":
        return [
            f"The better-world audit failed: the score is off by at least "
            f"{audit.alpha_refuted:.3f} for {audit.worst_cohort}, and alpha is {alpha:g}."
        ]
    if not audit.rows:
        return ["The holdout has no rows, so nothing is known about the model (data.holdout)."]
    if audit.verdict != "pass" and study.gate.require_pass:
        return [f"The audit could not certify alpha = {alpha:g} (gate.require_pass)."]
    return []
