"""Decide whether a new run may replace the current one, and keep the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import polars as pl

from betterworld.core.drift.changes import Change
from betterworld.core.drift.reasons import reasons, slow_drift_reasons
from betterworld.core.errors import DamageError
from betterworld.core.findings import Finding
from betterworld.findings import messages
from betterworld.schemas.drift import Drift
from betterworld.schemas.handles import AuditStage, IngestStage, LearnStage, Stage
from betterworld.schemas.manifest import GateDecision
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.damage import require_whole_record
from betterworld.store.milestone import milestone_id, open_milestone
from betterworld.store.runs import id_in, run_in
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace
from betterworld.tasks.finished import FinishedStages
from betterworld.tasks.gate.audit_reasons import audit_reasons
from betterworld.tasks.gate.comparison import compare_models, compare_tables
from betterworld.tasks.gate.profile import Side

DRIFT = "audit/drift.parquet"


def gate(
    work: Workspace, stages: FinishedStages, study: Study, store: Storage, pointer: bytes | None
) -> tuple[GateDecision, Stage]:
    """Decide whether to publish a run, by its audit and its drift from the current run (`pointer`)
    and the last promoted (or first) run. Also returns a stage with the drift table and reasons."""
    require_whole_record(store)
    against = [*stages[LearnStage].failures, *audit_reasons(stages[AuditStage].facts, study.gate)]
    table = stages[IngestStage].facts
    new = Side(work, stages.files, table.rows, table.weighting)
    current, milestone = id_in(store, pointer), None
    in_use: tuple[str, ...] = ()
    recent, slow = list[Change](), list[Change]()
    if current and study.gate.compare:
        milestone, role = milestone_id(store), "current run"
        try:
            stored = run_in(store, current)
            in_use = tuple(Side.of(work, stored).model.columns)
            recent = compare_models(new, study, stages.source, stored)
            recent = compare_tables(new, stages[AuditStage].facts, study, stored) + recent
            against += reasons(recent)
            if milestone and milestone != current:
                role = "milestone"
                slow = compare_models(new, study, stages.source, open_milestone(store, milestone))
                against += slow_drift_reasons(slow, recent, milestone)
        except DamageError as error:
            damaged = Finding.of("earlier_run_damaged", role=role, damage=str(error))
            against.append(damaged.at("failure"))
    decision = GateDecision(
        passed=not against,
        reasons=messages(against, "failure"),
        compared_with=current,
        anchor=milestone,
        current_columns=in_use,
    )
    files = drift_table(work, {"current": recent, "anchor": slow})
    return decision, Stage(files=files, findings=against)


def drift_table(work: Workspace, compared: Mapping[str, Sequence[Change]]) -> dict[str, str]:
    """Write the changes against each earlier run, and return the file's digest by its name."""
    rows = [
        {**asdict(change), "exceeded": change.exceeded, "against": against}
        for against, changes in compared.items()
        for change in changes
    ]
    table = pl.DataFrame(rows, {n: c.type for n, c in Drift.to_schema().dtypes.items()})
    return {DRIFT: work.put(parquet(table, Drift))}
