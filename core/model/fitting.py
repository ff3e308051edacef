"""Fit a predictor, and patch a model, from batches of training rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats, Mask
from betterworld.core.cohorts import Cohorts
from betterworld.core.model import Model
from betterworld.core.model.cells import Cells, distinct
from betterworld.core.model.effects import Effects, fit_effects
from betterworld.core.model.examples import Batch, Examples, luck, sample
from betterworld.core.model.features import Feature, Matrix, matrix_of
from betterworld.core.model.patches import BINS_A_LEVEL, find_patches
from betterworld.core.model.predictor import GivenScore, LearnedScore, Predictor
from betterworld.core.model.smooth import fit_smooth
from betterworld.core.model.terms import Family
from betterworld.core.model.trees import boost
from betterworld.core.randomness import uniform

SMOOTH_ROWS = 300_000
TREE_VALUES = 60_000_000
"""The trees hold their rows, so they learn from a sample of at most this many rows × features."""
_WATCHED = 0.15
_BIN_SHARES = (0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.998)


@dataclass(frozen=True)
class Plan:
    """A predictor starts from `score` if there is one, and from `features` otherwise."""

    cohorts: Cohorts
    features: tuple[Feature, ...]
    score: str | None
    some: Batch
    """A sample of the training rows, which must hold `score`."""
    seed: int


def fit_predictor(examples: Examples, plan: Plan, exact: Family = ()) -> Predictor:
    """See `fit_effects` for `exact`."""
    if plan.score is not None:
        given = GivenScore(plan.score)
        return Predictor(given, _effects(examples, plan, given, plan.some, exact))
    columns = [feature.column for feature in plan.features]
    rows = min(SMOOTH_ROWS, TREE_VALUES // max(len(columns), 1))
    some = sample(examples, columns, rows, plan.seed)
    smooth = fit_smooth(
        plan.features, matrix_of(plan.features, some.people), some.label, some.evidence
    )
    base = LearnedScore(plan.features, smooth, None)
    start = Predictor(base, _effects(examples, plan, base, some, exact))

    read = [*columns, *plan.cohorts.columns]
    share = _tree_share(examples, plan)
    matrices, starts, batches = zip(
        *examples.map(partial(_for_trees, start, plan, share), read), strict=True
    )
    matrix, held = np.hstack(matrices), Batch.concat(batches)
    del matrices, batches
    watched = _is_watched(held, plan.seed)
    forest = boost(plan.features, matrix, held.label, held.evidence, np.hstack(starts), watched)
    return replace(start, base=replace(base, forest=forest))


def patched(
    model: Model, examples: Examples, plan: Plan, alpha: float, gamma: float, beta: float
) -> Model:
    """Multicalibrate against the better-world labels in `examples`."""
    last = model.correction if isinstance(model.correction, Predictor) else model.real
    has_trees = isinstance(last.base, LearnedScore) and last.base.forest is not None
    # Trees look better calibrated, and too timid, on the rows that they were grown on.
    grown_on = _tree_share(examples, plan) if has_trees else 0.0
    cells = examples.map(partial(_better_cells, model, grown_on, plan.seed), model.columns)
    found = find_patches(Cells.merged(cells), model.cohorts, alpha, gamma, beta)
    return replace(model, patches=found)


def _effects(
    examples: Examples, plan: Plan, base: GivenScore | LearnedScore, some: Batch, exact: Family
) -> Effects:
    logits = base.logits(some.people.gather_every(max(len(some.label) // 20_000, 1)))[0]
    edges = np.unique(np.quantile(logits, _BIN_SHARES)) if len(logits) else np.zeros(0)
    read = [*base.columns, *plan.cohorts.columns]
    cells = Cells.merged(examples.map(partial(_logit_cells, base, plan.cohorts, edges), read))
    return fit_effects(cells, plan.cohorts, isinstance(base, LearnedScore), exact)


def _logit_cells(
    base: GivenScore | LearnedScore, cohorts: Cohorts, edges: Floats, batch: Batch
) -> Cells:
    logit = base.logits(batch.people)[0]
    # A value that many rows share is an edge, and gets a bin to itself.
    bins = np.searchsorted(edges, logit) * 2
    bins += logit == np.append(edges, np.nan)[bins // 2]
    codes = cohorts.encode(batch.people)
    return Cells.of(codes, bins, logit, batch.label, batch.weight, batch.person_rows)


def _for_trees(
    start: Predictor, plan: Plan, share: float, batch: Batch
) -> tuple[Matrix, Floats, Batch]:
    batch = batch.filter(luck(batch, plan.seed) < share)
    logit = start.logit(batch.people, *distinct(plan.cohorts.encode(batch.people)))
    return (
        matrix_of(plan.features, batch.people),
        logit,
        replace(batch, people=batch.people[:0, :0]),
    )


def _better_cells(model: Model, grown_on: float, seed: int, batch: Batch) -> Cells:
    if grown_on:
        batch = batch.filter((luck(batch, seed) >= grown_on) | _is_watched(batch, seed))
    codes = model.cohorts.encode(batch.people)
    score = model.before_patches(batch.people, *distinct(codes)).better
    bins = (score * model.levels.count * BINS_A_LEVEL).astype(np.int64)
    return Cells.of(codes, bins, score, batch.label, batch.weight, batch.person_rows)


def _tree_share(examples: Examples, plan: Plan) -> float:
    return TREE_VALUES / (max(len(plan.features), 10) * examples.rows)


def _is_watched(batch: Batch, seed: int) -> Mask:
    return uniform(batch.person, seed, "early stopping") < _WATCHED
