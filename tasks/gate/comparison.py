"""Compare a new run, or later outcomes, with a stored run."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from betterworld.core.columns.coders import Coder
from betterworld.core.drift import changes, skill
from betterworld.core.drift.changes import Change
from betterworld.core.errors import listing
from betterworld.core.groups import Crossed
from betterworld.schemas.facts import AuditFacts
from betterworld.schemas.study import Study
from betterworld.schemas.study.gate import Gate
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, reported_groups
from betterworld.tasks.gate.profile import ProfileRequest, RunProfile, Side


def compare_models(new: Side, study: Study, stored: StoredRun) -> tuple[list[Change], list[str]]:
    """Compare two runs' people, skill, parameters and scores. Warns if the scores cannot be."""
    old, limits = Side.of(new.work, stored), study.gate
    request, alike = _request(old, new, study), _alike(old, new)
    lacking = [name for name in old.model.columns if name not in alike]
    before = old.saved_profile or old.profile(request)
    if not alike.issuperset(before.groups.columns):
        return [], []  # A pruned anchor is summed up by groups that this run does not read.
    request = replace(request, groups=before.groups)
    after = new.profile(request if lacking else replace(request, rival=old.model))

    skills = _skill_changes(before, after, limits)
    if lacking and _was_edited(stored.manifest.study, study):
        # Skill is the expected price of a column that was dropped on purpose.
        skills = [c if skill.improved(c) else replace(c, limit=None) for c in skills]
    groups, training = request.groups, (before.training, after.training)
    estimates = old.estimates(groups, before.training), new.estimates(groups, after.training)
    found = [
        *_population_changes(before, after, limits),
        *skills,
        *changes.parameter_changes(*estimates, limits.max_parameter_change),
    ]
    if lacking:
        return found, [
            f"The gate could not compare scores: the current model needs {listing(lacking)}, "
            "which this run does not read in the same way."
        ]
    ours, theirs, movement = after.scores
    limit = limits.max_score_change
    return found + changes.score_changes(
        (theirs, ours), movement, training, groups.names, limit
    ), []


def compare_tables(new: Side, audit: AuditFacts, study: Study, stored: StoredRun) -> list[Change]:
    """Compare two runs' audits, sizes and columns, which only have to be like the last run's."""
    old, limits = Side.of(new.work, stored), study.gate
    return [
        _audit_change(stored.manifest.audit_facts, audit),
        changes.row_change(old.rows, new.rows, limits.max_rows_lost, limits.max_rows_gained),
        *_column_changes(old, new, study, stored.manifest.study),
    ]


def compare_later(later: Side, study: Study, stored: StoredRun) -> list[Change]:
    """Compare later people, and one model's skill and scores on them, with that model's run."""
    old, limits = Side.of(later.work, stored), study.gate
    request = _request(old, later, study)
    before, after = old.profile(request), later.profile(request)
    scores = before.scores[0], after.scores[0]
    return [
        *_population_changes(before, after, limits),
        *_skill_changes(before, after, limits),
        *changes.mean_score_changes(*scores, request.groups.names, limits.max_score_change),
    ]


def saved_profile(stored: StoredRun) -> bytes:
    """Sum up a stored run by its own groups and columns, for comparisons after it is pruned."""
    study = stored.manifest.settings
    with TemporaryDirectory(prefix="betterworld-") as empty:
        old = Side.of(Workspace(Path(empty)), stored)
        return old.profile(_request(old, old, study)).to_json()


def _request(old: Side, new: Side, study: Study) -> ProfileRequest:
    alike, declared = _alike(old, new), TransformationSpec(declared=study.transformation)
    groups = reported_groups(declared, study.cohorts, new.codebook)
    groups = groups if alike.issuperset(groups.columns) else Crossed()
    return ProfileRequest(groups, tuple(_watched(old, alike, study)), study.seed)


def _population_changes(before: RunProfile, after: RunProfile, limits: Gate) -> list[Change]:
    outcomes, names = (before.outcomes, after.outcomes), after.groups.names
    mixes = {name: (before.mix[name], new) for name, new in after.mix.items() if name in before.mix}
    return [
        *changes.rate_changes(*outcomes, names, limits.max_rate_change),
        *changes.share_changes(*outcomes, names, limits.max_rows_lost),
        *changes.mix_changes(mixes, limits.max_mix_change),
    ]


def _skill_changes(before: RunProfile, after: RunProfile, limits: Gate) -> list[Change]:
    return [
        change
        for measure, new in after.skill.items()
        for change in skill.skill_changes(
            measure, before.skill.get(measure, {}), new, limits.max_auc_change
        )
    ]


def _kinds(side: Side) -> dict[str, str]:
    return {name: column.kind for name, column in side.codebook.columns.items()}


def _alike(old: Side, new: Side) -> set[str]:
    """The columns that both runs read, and as the same kind."""
    return {name for name, _ in _kinds(old).items() & _kinds(new).items()}


def _watched(old: Side, alike: Collection[str], study: Study) -> Iterator[Coder]:
    """The stored run's coders for the columns whose mix is compared. Times move on by nature."""
    used = {*old.codebook.features, *old.model.columns, *study.mentioned_columns}
    ignored = {*study.gate.ignore, study.data.time}
    for name, column in old.codebook.columns.items():
        comparable = name in used and name in alike and name not in ignored
        if comparable and column.coder and column.kind != "date":
            yield column.coder


def _column_changes(
    old: Side, new: Side, study: Study, earlier: Mapping[str, Any]
) -> Iterator[Change]:
    """Columns that came, went or changed kind, which only an edit to the study may excuse."""
    edited = _was_edited(earlier, study)
    before, after = _kinds(old), _kinds(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            limit = None if edited or name in study.gate.ignore else 0
            yield Change("column", name, float(name in before), float(name in after), 1, 0, limit)


def _was_edited(earlier: Mapping[str, Any], study: Study) -> bool:
    """Whether the study differs from the stored one in anything that shapes the model.

    The stored one lacks the keys that were added since, so it is first given their defaults.
    Stating which way the outcome or the score runs explains no change in the columns.
    """
    directions = {"data": {"favourable", "score_is"}}
    try:
        both = Study.model_validate(earlier), study
        before, after = (one.for_training().model_dump(exclude=directions) for one in both)
        return before != after
    except ValidationError:
        return True  # It has keys from a later release, which this study cannot have.


def _audit_change(current: AuditFacts, new: AuditFacts) -> Change:
    """The change in the audit's proven error, for the record: it has no limit."""
    before, after = current.alpha_refuted, new.alpha_refuted
    return Change("audit", "alpha_refuted", before, after, abs(after - before), 0, None)
