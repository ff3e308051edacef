"""Refuse a table that was read without fault, but whose rows do not suit the study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betterworld.core.audit.leaks import leaking_columns
from betterworld.core.columns.values import numbers
from betterworld.core.decisions.attributes import control_of
from betterworld.core.errors import InputError
from betterworld.core.score_direction import reversal_hints
from betterworld.core.templates import input_error
from betterworld.findings import refusal_of
from betterworld.schemas.handles import IngestStage, PartitionStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.data import Data
from betterworld.schemas.study.transformation import Affine
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.decisions import require_amounts
from betterworld.tasks.learnability.samples import recorded_rows
from betterworld.tasks.parts import codebook_of, parts
from betterworld.tasks.times import require_times

FEWEST_ROWS = 20
_SAMPLED_ROWS = 50_000


def require_usable_columns(
    work: Workspace, outcomes: IngestStage, study: Study, trained: bool
) -> None:
    """Refuse missing payoffs or times, an unknown control group, or a score in `model.blind`."""
    if (score := study.data.score) in study.model.blind:
        template = '<model.blind> names "{column}", which is <data.score>. Remove one.'
        raise input_error(template, key="model.blind", column=score)
    if study.decision:
        require_amounts(work, outcomes, study.decision)
        for column, value in study.decision.reference.items():
            if column not in study.cohort_columns:
                template = '{key:term} names "{column}". Add it to <cohorts.columns>.'
                raise input_error(template, key="decision.reference", column=column)
            if not trained:
                control_of(codebook_of(work, outcomes).coder(column), value)
    if study.data.time:
        require_times(work, parts(work, outcomes), study.data.time)


def require_constraints(work: Workspace, outcomes: IngestStage, study: Study) -> None:
    """Refuse an impossible monotone constraint, or a column listed under two adverse reasons."""
    for name, count in Counter(n for names in study.reasons.values() for n in names).items():
        if count > 1:
            message = f'[reasons] has "{name}" under {count} wordings. Keep it under one.'
            raise InputError(message, key="reasons", column=name)
    data, declared = study.data, study.transformation
    columns = codebook_of(work, outcomes).columns if study.model.monotone else {}
    rises = "up" if data.score_is == "favourable" else "down"
    for name, way in study.model.monotone.items():
        if name in declared.columns:
            fault = "but the correction's groups read it. Group by another column"
        elif columns[name].categorical and columns[name].kind != "boolean":
            fault = "but categories have no order. Write it as numbers, not in <data.categorical>"
        elif name == data.score and way != rises:
            fault = f'but it is the chance of the {data.score_is} outcome. Write "{rises}"'
        elif isinstance(declared, Affine) and declared.slope < 0:
            fault = "but the correction's slope reverses the scores. Make it at least 0"
        else:
            continue
        message = f'<model.monotone> has "{{column}}" going {way}, {fault}, or drop the constraint.'
        raise input_error(message, key="model.monotone", column=name)


def require_direction(
    work: Workspace, outcomes: IngestStage, study: Study, baseline: str | None
) -> None:
    """Refuse a score that ranks people the wrong way round, unless `data.score_is` is stated."""
    data = study.data
    if data.score is None or "score_is" in data.model_fields_set:
        return
    columns = [data.score, *([baseline] if baseline else [])]
    rows = recorded_rows(parts(work, outcomes), columns, _SAMPLED_ROWS, data.id, study.seed)
    for column in columns:
        score = numbers(rows.people.get_column(column))
        # A baseline that is off the scale in some rows is never compared with.
        if data.given_score(column).accepts(score).all():
            for hint in reversal_hints({column: score}, rows.outcome, rows.weight, data.score_is):
                raise refusal_of(replace(hint, code="unstated_direction"), "data.score_is", column)


def restating_columns(
    work: Workspace, outcomes: IngestStage, columns: Sequence[str], seed: int
) -> list[str]:
    """Those of these columns from which the outcome can be read almost exactly."""
    rows = recorded_rows(parts(work, outcomes), columns, _SAMPLED_ROWS, outcomes.facts.id, seed)
    return leaking_columns(rows.people, rows.outcome, np.arange(len(rows.outcome)), columns, seed)


def require_training_rows(outcomes: IngestStage, partition: PartitionStage, data: Data) -> None:
    """Refuse too few rows, people or outcome classes to train on. An audit takes any size."""
    if data.score_scale == "points" and not data.score:
        template = "{key:term} is for an existing score. Name it in <data.score>, or drop the key."
        raise input_error(template, key="data.score_scale")
    split, folds = partition.facts, data.folds or 0
    observed = outcomes.facts.rows - (unobserved := outcomes.facts.unobserved_rows)
    # The estimator holds nothing out, and like its peers takes a table of any size.
    if (split.holdout or folds) and observed < FEWEST_ROWS:
        raise input_error(
            f"The table has {{rows:count row}}{' with an outcome' * bool(unobserved)}, and "
            "learning needs at least {fewest}. Check {key:term}.",
            rows=observed,
            fewest=FEWEST_ROWS,
            key="data.outcome" if unobserved else "data.path",
        )
    if (favourable := outcomes.facts.favourable_rows) in (0, observed):
        raise InputError(
            f"The outcome is favourable in {'every' if favourable else 'no'} row. Learning needs "
            "rows with a favourable outcome and rows without.",
            key="data.outcome",
        )
    if split.people < 2 * folds:
        raise InputError(
            f"data.folds = {folds} needs {2 * folds} people, and the table has {split.people}. "
            "Lower it, bring more rows, or check that data.id names a person.",
            key="data.folds",
        )
    if split.people < 2:
        template = "All rows are one person's, and learning needs two people. Check {key:term}."
        raise input_error(template, key="data.id")
    if (split.holdout and not split.holdout_rows) or split.train_people < 2:
        raise InputError(
            f"With data.holdout = {split.holdout:g}, {split.train_people:,} of {split.people:,} "
            "people would be left for training. Change it, bring more rows, or check that data.id "
            "names a person.",
            key="data.holdout",
        )
