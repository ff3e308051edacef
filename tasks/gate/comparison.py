"""Measure drift from a stored run to a new run, or to a table of later outcomes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from betterworld.core.columns.coders import Categories, Coder
from betterworld.core.drift import changes, skill
from betterworld.core.drift.changes import Change
from betterworld.core.drift.reasons import IMPOSSIBLE
from betterworld.core.drift.skill import Measured
from betterworld.core.errors import InputError
from betterworld.core.groups import Crossed, Groups
from betterworld.core.model import Model
from betterworld.schemas.facts import AuditFacts
from betterworld.schemas.study import Study
from betterworld.schemas.study.gate import Gate
from betterworld.store.runs import StoredRun
from betterworld.store.scratch import local_workspace
from betterworld.tables.sources import Source
from betterworld.tasks.binding import TransformationSpec, reported_groups
from betterworld.tasks.gate.edits import changes_type, changes_use
from betterworld.tasks.gate.profile import ProfileRequest, RunProfile, Side
from betterworld.tasks.gate.rescoring import rescore

_Skill = dict[str, dict[str, Measured]]


def compare_models(new: Side, study: Study, source: Source, stored: StoredRun) -> list[Change]:
    """List two runs' changes in population, accuracy, parameters and scores, and any unmeasured."""
    old, limits, earlier = Side.of(new.work, stored), study.gate, _earlier_study(stored, study)
    alike, wanted = _alike(old, new), [_groups(new, study)]
    wanted += [_groups(old, earlier)] if earlier != study else []
    request = _request(old, new, study, *wanted)
    if saved := old.saved_profile:
        saved = saved if alike.issuperset(saved.groups.columns) else saved.without_groups()
        request = replace(request, groups=saved.groups)

    # Both models score the new rows: from the run's own columns, or else from the table's files.
    # If the table has lost a column too, both may still be able to score the earlier rows.
    if _can_score(old.model, alike, study):
        after = new.profile(replace(request, rival=old.model))
    else:
        rival = rescore(old.saved_model, source, study.data, new.scored_rows(study.seed))
        after = new.profile(replace(request, rival=rival))
    on_earlier_rows = len(after.scores) == 1 and _can_score(new.model, alike, earlier)
    before = saved or old.profile(replace(request, rival=new.model if on_earlier_rows else None))

    lacking = set(old.model.columns) - alike
    skills = _skill_changes(before.skill, after.skill, limits)
    if lacking and all(changes_use(earlier, study, name) for name in lacking):
        skills = _excusing_dropped_columns(skills, before.skill, after.rival_skill, limits)
    groups = request.groups
    estimates = old.estimates(groups, before.training), new.estimates(groups, after.training)
    parameters = changes.parameter_changes(*estimates, limits.max_parameter_change)
    scores = _score_changes(before, after, limits)
    compared = after.mix.keys() & before.mix
    made = {
        "groups": groups.columns or not any(each.columns for each in wanted),
        "columns": all(coder.column in compared for coder in _watched(old, new, study)),
        "skill": any(change.measure == "auc" for change in skills),
        "parameters": parameters or not estimates[0],
        "scores": scores,
    }
    return [
        *_population_changes(before, after, limits),
        *skills,
        *parameters,
        *scores,
        *(_impossible(subject, limits) for subject in IMPOSSIBLE if not made[subject]),
    ]


def compare_tables(new: Side, audit: AuditFacts, study: Study, stored: StoredRun) -> list[Change]:
    """List changes in audited error, row count and columns. Only the last run need be matched."""
    old, limits = Side.of(new.work, stored), study.gate
    before, after = stored.manifest.audit_facts.alpha_refuted, audit.alpha_refuted
    return [
        # The change in the audit's proven error is for the record, and has no limit.
        Change("audit", "alpha_refuted", before, after, abs(after - before), 0, None),
        changes.row_change(old.rows, new.rows, limits.max_rows_lost, limits.max_rows_gained),
        *_column_changes(old, new, study, _earlier_study(stored, study)),
    ]


def compare_later(later: Side, study: Study, stored: StoredRun) -> list[Change]:
    """List the drift in population, accuracy and mean score from a model's run to later rows."""
    old, limits = Side.of(later.work, stored), study.gate
    request = _request(old, later, study, _groups(later, study))
    before, after = old.profile(request), later.profile(request)
    scores = before.scores[0], after.scores[0]
    return [
        *_population_changes(before, after, limits),
        *_skill_changes(before.skill, after.skill, limits),
        *changes.mean_score_changes(*scores, request.groups.names, limits.max_score_change),
    ]


def saved_profile(stored: StoredRun) -> bytes:
    """Summarise a stored run as JSON, so that it can be compared with once its rows are deleted."""
    study = stored.manifest.settings
    study = study.model_copy(update={"gate": Gate()})  # A later study may ignore fewer columns.
    with local_workspace(None) as work:
        old = Side.of(work, stored)
        return old.profile(_request(old, old, study, _groups(old, study))).to_json()


def _impossible(subject: str, limits: Gate) -> Change:
    """Record a comparison that cannot be made, as a change of 1, so that a limit of 1 waives it."""
    limit = min(getattr(limits, key) for key in IMPOSSIBLE[subject])
    return Change("not_compared", subject, None, None, 1, 0, limit)


def _earlier_study(stored: StoredRun, study: Study) -> Study:
    """The stored run's settings or, if a later release wrote them, `study`: no edit is assumed."""
    with suppress(InputError):
        return stored.manifest.settings
    return study


def _groups(side: Side, study: Study) -> Groups:
    declared = TransformationSpec(declared=study.transformation)
    return reported_groups(declared, study.cohorts, side.codebook)


def _request(old: Side, new: Side, study: Study, *wanted: Groups) -> ProfileRequest:
    """Choose how to summarise two runs: by the first `wanted` grouping that both can form."""
    alike = _alike(old, new)
    groups = next((g for g in wanted if g.columns and alike.issuperset(g.columns)), Crossed())
    coders = (
        c for c in _watched(old, new, study) if c.column in alike or isinstance(c, Categories)
    )
    return ProfileRequest(groups, tuple(coders), study.seed)


def _population_changes(before: RunProfile, after: RunProfile, limits: Gate) -> list[Change]:
    outcomes, names = (before.outcomes, after.outcomes), after.groups.names
    mixes = {name: (before.mix[name], new) for name, new in after.mix.items() if name in before.mix}
    return [
        *changes.rate_changes(*outcomes, names, limits.max_rate_change),
        *changes.share_changes(*outcomes, names, limits.max_rows_lost),
        *changes.mix_changes(mixes, limits.max_mix_change),
    ]


def _skill_changes(before: _Skill, after: _Skill, limits: Gate) -> list[Change]:
    changed = []
    for measure, new in after.items():
        changed += skill.skill_changes(measure, before.get(measure, {}), new, limits.max_auc_change)
    return changed


def _excusing_dropped_columns(
    skills: list[Change], before: _Skill, rival: _Skill, limits: Gate
) -> list[Change]:
    """Waive the limit on lost accuracy, if the earlier model is still as accurate on new rows.

    Then the fall is the price of the columns that were dropped, and not a fault in the table.
    """
    if any(c.exceeded and not skill.improved(c) for c in _skill_changes(before, rival, limits)):
        return skills
    return [
        replace(c, limit=None) if c.measure in rival and not skill.improved(c) else c
        for c in skills
    ]


def _score_changes(before: RunProfile, after: RunProfile, limits: Gate) -> list[Change]:
    """Measure how the old and new models' scores differ, on rows that both have scored."""
    if len(after.scores) > 1:
        new, old, movement = after.scores
    elif len(before.scores) > 1:
        old, new, movement = before.scores
    else:
        return []
    training, names = (before.training, after.training), after.groups.names
    return changes.score_changes((old, new), movement, training, names, limits.max_score_change)


def _kinds(side: Side) -> dict[str, str]:
    return {name: column.kind for name, column in side.codebook.columns.items()}


def _alike(old: Side, new: Side) -> set[str]:
    """The names of the columns that both runs read, and with the same data type."""
    return {name for name, _ in _kinds(old).items() & _kinds(new).items()}


def _can_score(model: Model, columns: set[str], study: Study) -> bool:
    """Whether a run of this study, which kept these columns, holds all that the model reads."""
    given, stated = model.real.given, (study.data.score, study.data.score_scale == "points")
    return columns.issuperset(model.columns) and (
        not given or (given.column, given.points) == stated
    )


def _watched(old: Side, new: Side, study: Study) -> Iterator[Coder]:
    """Yield the old run's encoder of each column to check for drift. Times drift by nature."""
    used = {*old.codebook.features, *old.model.columns, *study.mentioned_columns}
    ignored = {*study.gate.ignore, study.data.time}
    for name, column in old.codebook.columns.items():
        comparable = name in used and name in new.codebook.columns and name not in ignored
        if comparable and column.coder and column.kind != "date":
            yield column.coder


def _column_changes(old: Side, new: Side, study: Study, earlier: Study) -> Iterator[Change]:
    """Yield columns added, removed or retyped; each is allowed if a study edit explains it."""
    before, after = _kinds(old), _kinds(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            caused = changes_type if name in before and name in after else changes_use
            limit = None if caused(earlier, study, name) or name in study.gate.ignore else 0
            yield Change("column", name, float(name in before), float(name in after), 1, 0, limit)
