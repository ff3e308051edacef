"""Set the new run beside the current one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from betterworld.core.columns.coders import Coder
from betterworld.core.drift import changes
from betterworld.core.drift.changes import Change
from betterworld.core.errors import listing
from betterworld.core.groups import Crossed
from betterworld.schemas.facts import AuditFacts
from betterworld.schemas.study import Study
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import reported_groups, transformation_of
from betterworld.tasks.finished import FinishedStages, files_of
from betterworld.tasks.gate.profile import ProfileRequest, Side


def compare(
    work: Workspace, stages: FinishedStages, study: Study, stored: StoredRun
) -> tuple[list[Change], list[str]]:
    """Every comparison, and a warning if the two models cannot be compared."""
    earlier, limits = stored.manifest, study.gate
    current = Side(work, earlier.files, earlier.ingest_facts.rows, stored)
    new = Side(work, files_of(stages.every), stages.ingest.facts.rows)
    alike = {name for name, _ in _kinds(current).items() & _kinds(new).items()}
    lacking = [name for name in current.model.columns if name not in alike]
    groups = reported_groups(transformation_of(study), study.cohorts, new.codebook)
    groups = groups if alike.issuperset(groups.columns) else Crossed()

    request = ProfileRequest(groups, tuple(_watched(current, alike, study)), study.seed)
    before = current.profile(request)
    after = new.profile(request if lacking else replace(request, models=(current.model, new.model)))
    mixes = {
        c.column: (b, a) for c, b, a in zip(request.coders, before.mix, after.mix, strict=True)
    }
    outcomes = (before.outcomes, after.outcomes)
    found = [
        _audit_change(earlier.audit_facts, stages.audit.facts),
        changes.row_change(current.rows, new.rows, limits.max_rows_lost, limits.max_rows_gained),
        *_column_changes(current, new, study, earlier.study),
        *changes.rate_changes(*outcomes, groups.names, limits.max_rate_change),
        *changes.share_changes(*outcomes, groups.names, limits.max_rows_lost),
        *changes.mix_changes(mixes, limits.max_mix_change),
        *changes.parameter_changes(
            current.estimates(groups, before.training),
            new.estimates(groups, after.training),
            limits.max_parameter_change,
        ),
    ]
    if lacking:
        return found, [
            f"The gate could not compare scores: the current model needs {listing(lacking)}, "
            "which this run does not read in the same way."
        ]
    first, second, movement = after.scores
    training, limit = (before.training, after.training), limits.max_score_change
    return found + changes.score_changes(
        (first, second), movement, training, groups.names, limit
    ), []


def _kinds(side: Side) -> dict[str, str]:
    return {name: column.kind for name, column in side.codebook.columns.items()}


def _watched(current: Side, alike: Collection[str], study: Study) -> Iterator[Coder]:
    """Both sides are cut where the current run cut. Ids and dates move on by their nature."""
    used = {*current.codebook.features, *current.model.columns, *study.mentioned_columns}
    for name, column in current.codebook.columns.items():
        comparable = name in used and name in alike and name not in study.gate.ignore
        if comparable and column.coder and column.kind != "date":
            yield column.coder


def _column_changes(
    current: Side, new: Side, study: Study, earlier: Mapping[str, Any]
) -> Iterator[Change]:
    """A column may come or go because the study was edited, but not by itself."""
    edited = _was_edited(earlier, study)
    before, after = _kinds(current), _kinds(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            limit = None if edited or name in study.gate.ignore else 0
            yield Change("column", name, float(name in before), float(name in after), 1, 0, limit)


def _was_edited(earlier: Mapping[str, Any], study: Study) -> bool:
    """Whether the study differs from the stored one in anything that shapes the model.

    The stored one lacks the keys that were added since, so it is first given their defaults.
    """
    try:
        return Study.model_validate(earlier).for_training() != study.for_training()
    except ValidationError:
        return True  # It has keys from a later release, which this study cannot have.


def _audit_change(current: AuditFacts, new: AuditFacts) -> Change:
    """For the record. It is the new run's own verdict that can hold it back."""
    before, after = current.alpha_refuted, new.alpha_refuted
    return Change("audit", "alpha_refuted", before, after, abs(after - before), 0, None)
