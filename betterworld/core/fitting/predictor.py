"""Fit a predictor, and patch a model, from batches of training rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats, distinct
from betterworld.core.cohorts import Cohorts
from betterworld.core.fitting.cells import Cells
from betterworld.core.fitting.effects import fit_effects
from betterworld.core.fitting.examples import Batch, Examples, Unwatched, is_watched, luck, sample
from betterworld.core.fitting.patches import BINS_A_LEVEL, confirmed, find_patches
from betterworld.core.fitting.smooth import fit_smooth
from betterworld.core.fitting.trees import boost
from betterworld.core.model import Model
from betterworld.core.model.effects import Effects
from betterworld.core.model.features import Feature, Matrix, matrix_of
from betterworld.core.model.predictor import GivenScore, LearnedScore, Predictor
from betterworld.core.model.terms import Family

SMOOTH_ROWS = 300_000
TREE_VALUES = 60_000_000
"""The trees hold their rows, so they learn from a sample of at most this many rows × features."""
_BIN_SHARES = (0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.998)


@dataclass(frozen=True)
class PredictorSpec:
    """A predictor starts from `score` if there is one, and from `features` otherwise."""

    cohorts: Cohorts
    features: tuple[Feature, ...]
    score: GivenScore | None
    some: Batch
    """A sample of the training rows, which must hold `score`."""
    seed: int
    exact: Family = ()
    """See `fit_effects`."""


def fit_predictor(examples: Examples, spec: PredictorSpec) -> Predictor:
    start = _without_trees(examples, spec)
    if isinstance(start.base, GivenScore):
        return start
    read, share = [*start.base.columns, *spec.cohorts.columns], _tree_share(examples, spec)
    prepared = examples.map(partial(_for_trees, start, share, spec.cohorts, spec.seed), read)
    matrices, starts, batches = zip(*prepared, strict=True)
    matrix, held = np.hstack(matrices), Batch.concat(batches)
    del matrices, batches
    watched = is_watched(held, spec.seed)
    forest = boost(spec.features, matrix, held.label, held.evidence, np.hstack(starts), watched)
    return replace(start, base=replace(start.base, forest=forest))


def patched(
    model: Model,
    real: Examples,
    better: Examples,
    spec: PredictorSpec,
    alpha: float,
    gamma: float,
    beta: float,
) -> Model:
    """Multicalibrate against the better-world labels.

    On its own training rows a well-shrunk fit looks too timid, and patches would undo the
    shrinkage. So any that are found must also help a second fit, on rows that it never saw.
    """

    def cells(scored_by: Model, grown_on: float) -> Cells:
        summed = partial(_better_cells, scored_by, grown_on, spec.seed)
        return Cells.merged(better.map(summed, model.columns))

    def unwatched(examples: Examples, first: Predictor, spec: PredictorSpec) -> Predictor:
        second = _without_trees(Unwatched(examples, spec.seed), spec)
        if isinstance(first.base, GivenScore) or isinstance(second.base, GivenScore):
            return second
        return replace(second, base=replace(second.base, forest=first.base.forest))

    last = model.correction if isinstance(model.correction, Predictor) else model.real
    has_trees = isinstance(last.base, LearnedScore) and last.base.forest is not None
    grown_on = _tree_share(better, spec) if has_trees else 0.0
    found = find_patches(cells(model, grown_on), model.cohorts, alpha, gamma, beta)
    if not found:
        return model
    if isinstance(model.correction, Predictor):
        second = replace(model, correction=unwatched(better, last, replace(spec, exact=())))
    else:
        second = replace(model, real=unwatched(real, last, spec))
    return replace(model, patches=confirmed(found, cells(second, 1.0), model.levels))


def _without_trees(examples: Examples, spec: PredictorSpec) -> Predictor:
    if spec.score is not None:
        return Predictor(spec.score, _effects(examples, spec, spec.score, spec.some))
    columns = [feature.column for feature in spec.features]
    some = sample(
        examples, columns, min(SMOOTH_ROWS, TREE_VALUES // max(len(columns), 1)), spec.seed
    )
    matrix = matrix_of(spec.features, some.people)
    base = LearnedScore(
        spec.features, fit_smooth(spec.features, matrix, some.label, some.evidence), None
    )
    return Predictor(base, _effects(examples, spec, base, some))


def _effects(
    examples: Examples, spec: PredictorSpec, base: GivenScore | LearnedScore, some: Batch
) -> Effects:
    logits = base.logits(some.people.gather_every(max(len(some.label) // 20_000, 1)))[0]
    edges = np.unique(np.quantile(logits, _BIN_SHARES)) if len(logits) else np.zeros(0)
    read = [*base.columns, *spec.cohorts.columns]
    cells = Cells.merged(examples.map(partial(_logit_cells, base, spec.cohorts, edges), read))
    return fit_effects(cells, spec.cohorts, isinstance(base, LearnedScore), spec.exact)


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
    start: Predictor, share: float, cohorts: Cohorts, seed: int, batch: Batch
) -> tuple[Matrix, Floats, Batch]:
    assert isinstance(start.base, LearnedScore)
    batch = batch.filter(luck(batch, seed) < share)
    matrix = matrix_of(start.base.features, batch.people)
    atoms = distinct(cohorts.encode(batch.people))
    logit = start.effects.apply(start.base.smooth.logit(matrix), *atoms)
    return matrix, logit, replace(batch, people=batch.people[:0, :0])


def _better_cells(model: Model, grown_on: float, seed: int, batch: Batch) -> Cells:
    """Leaves out the luckiest share `grown_on` of people, but for the watched among them."""
    if grown_on:
        batch = batch.filter((luck(batch, seed) >= grown_on) | is_watched(batch, seed))
    codes = model.cohorts.encode(batch.people)
    score = model.before_patches(batch.people, *distinct(codes)).better
    bins = (score * model.levels.count * BINS_A_LEVEL).astype(np.int64)
    return Cells.of(codes, bins, score, batch.label, batch.weight, batch.person_rows)


def _tree_share(examples: Examples, spec: PredictorSpec) -> float:
    return TREE_VALUES / (max(len(spec.features), 10) * examples.rows)
