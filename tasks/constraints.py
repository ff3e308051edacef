"""A study's `model.monotone`: refuse what cannot be guaranteed, and measure what it costs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Examples, sample
from betterworld.core.fitting.monotone import opposed
from betterworld.core.fitting.predictor import PredictorSpec
from betterworld.core.model.predictor import logit
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import Affine
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part, codebook_of

if TYPE_CHECKING:
    from betterworld.tasks.predictor import RealWorld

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
    spec: PredictorSpec,
    fitted: "RealWorld",
    unconstrained: Callable[[Examples], "RealWorld"],
) -> Iterator[Finding]:
    """Name the columns whose data oppose their constraints, and give the cost on held-out rows."""
    if not spec.monotone:
        return
    some = sample(real, fitted.columns, _TESTED_ROWS, spec.seed)
    signs = {name: sign for name, sign in spec.monotone.signs.items() if name in fitted.columns}
    yield from opposed(signs, some, fitted.predict(some.people))
    if any(part.held_out().any() for part in table):
        work.progress("Fitting without the constraints, to measure their cost")
        sums = work.map(partial(_losses, (fitted, unconstrained(real))), table)
        weight, loss, extra, squares = np.sum(list(sums), axis=0)
        figures = {
            "loss": loss / weight,
            "cost": extra / weight,
            "margin": 1.96 * squares**0.5 / weight,
        }
        yield Finding.of("constraint_cost", **figures).at("note")


def _losses(both: Sequence["RealWorld"], part: Part) -> Floats:
    """Sums over held-out rows: the weight, the first's log loss, its excess over the second's, and
    a bound on the variance of that excess."""
    held = part.held_out()
    weight, outcome, rows = (part.floats(n)[held] for n in ("weight", "outcome", "person_rows"))
    logits = (logit(f.predict(part.people(f.columns, coded=True).filter(held))) for f in both)
    own, other = (weight * (np.logaddexp(0, z) - outcome * z) for z in logits)
    return np.array(
        [terms.sum() for terms in (weight, own, own - other, rows * (own - other) ** 2)]
    )
