"""A study's `model.monotone`: refuse what cannot be guaranteed, and measure what it costs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats, distinct
from betterworld.core.cohorts import Cohorts
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Examples, sample
from betterworld.core.fitting.monotone import opposed
from betterworld.core.fitting.predictor import PredictorSpec, fit_predictor
from betterworld.core.model.predictor import LearnedScore, Predictor
from betterworld.core.model.typical import filled
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import Affine
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part, codebook_of

_TESTED_ROWS = 50_000


def require_constraints(work: Workspace, outcomes: IngestStage, study: Study) -> None:
    """Refuse a constraint that cannot be kept, and a column that has two reasons."""
    for name, count in Counter(n for names in study.reasons.values() for n in names).items():
        if count > 1:
            message = f'[reasons] has "{name}" under {count} wordings. Keep it under one.'
            raise InputError(message, key="reasons", column=name)
    data, declared = study.data, study.transformation
    columns = codebook_of(work, outcomes).columns if study.model.monotone else {}
    rises = "up" if data.score_is == "favourable" else "down"
    for name, way in study.model.monotone.items():
        if name in declared.columns:
            fault = (
                "which the correction's groups read, so the score jumps between them. Take it out "
                "of model.monotone, or group by another column"
            )
        elif columns[name].categorical and columns[name].kind != "boolean":
            fault = (
                "which holds categories, and they have no order. Take it out of model.monotone, or "
                "write it as numbers and leave it out of data.categorical"
            )
        elif name == data.score and way != rises:
            fault = f'but it is the chance of the {data.score_is} outcome. Write "{rises}"'
        elif isinstance(declared, Affine) and declared.slope < 0:
            fault = (
                "but a negative transformation.slope reverses the order of scores. Use a slope of "
                "at least 0, or remove model.monotone"
            )
        else:
            continue
        message = f'model.monotone has "{name}" going {way}, {fault}.'
        raise InputError(message, key="model.monotone", column=name)


def constraint_findings(
    work: Workspace,
    table: Sequence[Part],
    real: Examples,
    fitted: Predictor,
    spec: PredictorSpec,
    free: PredictorSpec,
) -> Iterator[Finding]:
    """Name the columns whose data oppose their constraints, and compare the predictor on held-out
    rows with one that is fitted to `free`."""
    if not spec.monotone:
        return
    some = sample(real, [*fitted.base.columns, *spec.cohorts.columns], _TESTED_ROWS, spec.seed)
    signs = {name: sign for name, sign in spec.monotone.signs.items() if name in some.people}
    yield from opposed(signs, some, expit(_logits(fitted, spec.cohorts, some.people)))
    if any(part.held_out().any() for part in table):
        work.progress("Fitting without the constraints, to measure their cost")
        both = (fitted, spec.cohorts), (fit_predictor(real, free), free.cohorts)
        weight, loss, extra, squares = np.sum(list(work.map(partial(_losses, both), table)), axis=0)
        figures = {"loss": loss, "cost": extra, "margin": 1.96 * np.sqrt(squares)}
        yield Finding.of("constraint_cost", **{k: v / weight for k, v in figures.items()}).at(
            "note"
        )


def _losses(both: Sequence[tuple[Predictor, Cohorts]], part: Part) -> Floats:
    """Sums over held-out rows: weight, the first's log loss, its excess, and a bound on the
    excess's variance."""
    held, losses = part.held_out(), []
    for predictor, cohorts in both:
        people = part.people([*predictor.base.columns, *cohorts.columns], coded=True)
        logits = _logits(predictor, cohorts, people.filter(held))
        losses.append(np.logaddexp(0, logits) - part.floats("outcome")[held] * logits)
    weight = part.floats("weight")[held]
    extra = weight * (losses[0] - losses[1])
    squares = part.floats("person_rows")[held] * extra**2
    return np.array([terms.sum() for terms in (weight, weight * losses[0], extra, squares)])


def _logits(predictor: Predictor, cohorts: Cohorts, people: pl.DataFrame) -> Floats:
    if isinstance(predictor.base, LearnedScore):
        people = filled(people, predictor.base.typical)
    return predictor.logit(people, *distinct(cohorts.encode(people)))
