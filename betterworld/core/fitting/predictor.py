"""Fit a predictor from batches of training rows, and find the patches that multicalibrate it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import expit
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, Ints, Mask, distinct
from betterworld.core.cohorts import Cohorts
from betterworld.core.fitting.blend import blend
from betterworld.core.fitting.cells import Cells
from betterworld.core.fitting.effects import fit_effects, scaled, shifted_to
from betterworld.core.fitting.examples import (
    Batch,
    Examples,
    Subset,
    is_sampled,
    is_watched,
    sample,
)
from betterworld.core.fitting.given_score import with_knots, with_tails
from betterworld.core.fitting.monotone import Signs, feature_signs, fit_monotone_curves, rising
from betterworld.core.fitting.patches import BINS_A_LEVEL, confirmed, find_patches
from betterworld.core.fitting.smooth import fit_smooth
from betterworld.core.model import Model
from betterworld.core.model.effects import Effects
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.patches import Patch
from betterworld.core.model.predictor import GivenScore, LearnedScore, Predictor
from betterworld.core.model.smooth import Smooth
from betterworld.core.model.terms import Family
from betterworld.core.model.typical import typical_values

SMOOTH_ROWS = 300_000
TREE_VALUES = 60_000_000
"""The trees hold their rows, so they learn from a sample of at most this many rows × features."""
_SURE = 1e-15
_BIN_SHARES = (0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.998)


@dataclass(frozen=True)
class PredictorSpec:
    """The settings for fitting a predictor, from an existing `score`, `features`, or both."""

    cohorts: Cohorts
    features: tuple[Feature, ...]
    score: GivenScore | None
    some: Batch
    """A sample of the training rows, which must hold `score`."""
    seed: int
    exact: Family = ()
    """See `fit_effects`."""
    refine: bool = False
    """Whether to learn from `features` as well as from `score`."""
    threads: int = 1
    """How many the trees may use. It changes no result."""
    monotone: Signs = field(default_factory=dict)
    """Constraints, for the second recipe. `cohorts` must not read their columns."""


def fit_predictor(examples: Examples, spec: PredictorSpec) -> Predictor:
    """Fit a base score and cohort effects; if it learns from features, blend it with trees."""
    fitted = _blended(examples, spec, *_start(examples, spec))
    if isinstance(fitted.base, LearnedScore):
        fitted = replace(fitted, base=with_tails(fitted.base, spec.some))
    return replace(fitted, effects=rising(fitted.effects)) if spec.monotone else fitted


def _blended(
    examples: Examples, spec: PredictorSpec, start: Predictor, freedom: float
) -> Predictor:
    base = start.base
    if isinstance(base, GivenScore):
        return start
    share, cohorts, exact, seed = _tree_share(examples, base), spec.cohorts, spec.exact, spec.seed

    def prepared(batch: Batch) -> tuple[Matrix, Floats, Ints, Batch]:
        """A batch's feature matrix, base logits and cohort effects, group codes, and labels."""
        matrix, codes = base.matrix(batch.people), cohorts.encode(batch.people)
        smooth = base.smooth.logit(matrix)
        logits = np.stack([smooth, start.effects.apply(smooth, *distinct(codes)) - smooth])
        return matrix, logits, codes[list(exact)], replace(batch, people=batch.people[:0, :0])

    read, among = [*base.columns, *cohorts.columns], partial(is_sampled, share=share, seed=seed)
    matrices, starts, groups, batches = zip(*examples.map(prepared, read, among), strict=True)
    matrix, (smooth, moves), held = np.hstack(matrices), np.hstack(starts), Batch.concat(batches)
    del matrices, starts, batches
    watched, weight = is_watched(held.person, seed), held.evidence
    # A fit gains one unit of log likelihood on its own rows for each coefficient (Akaike).
    optimism = freedom * watched.sum() / examples.rows
    rows = matrix, held.label, weight, watched, smooth, moves
    mix = blend(base, *rows, optimism, spec.threads, feature_signs(base, spec.monotone))
    goal = smooth + moves
    effects = shifted_to(start.effects, exact, np.hstack(groups), mix.logits, goal, weight)
    blended = replace(base, lookups=mix.lookups, forest=mix.forest)
    return _weighted(blended, effects, mix.smooth_weight)


def patches_for(
    model: Model,
    real: Examples,
    better: Examples,
    spec: PredictorSpec,
    alpha: float,
    gamma: float,
    beta: float,
    out_of_fold: bool = False,
) -> tuple[Patch, ...]:
    """Find the patches that multicalibrate a model against the better-world labels.

    The batches of `better` must hold the model's scores. On its own training rows a well-shrunk
    fit looks too timid, and patches would undo the shrinkage. So any that are found must also help
    a second fit, on rows that it never saw, unless the real-world scores are `out_of_fold`.
    """
    own = model.correction if isinstance(model.correction, Predictor) else None
    first, seed, alike = own or model.real, spec.seed, 1.0
    if spec.some.repeated:
        some = sample(better, (), SMOOTH_ROWS, seed)
        some = some.filter(is_watched(some.person, seed))  # Trees may have learned the others.
        alike = some.correlation(np.asarray(some.better_score))

    def cells(second: Predictor | None, grown_on: float, columns: Sequence[str]) -> Cells:
        """Binned sums of the rows that no tree was trained on: validation or unsampled rows."""

        def unseen(person: Ints) -> Mask:
            return ~is_sampled(person, grown_on, seed) | is_watched(person, seed)

        summed = partial(_better_cells, model, second, alike)
        return Cells.merged(better.map(summed, columns, unseen if grown_on else None))

    limits = alpha, gamma, beta, bool(spec.monotone)
    if out_of_fold and not own:
        return find_patches(cells(None, 0, model.cohorts.columns), model.cohorts, *limits)
    blended = any(base.forest or any(one.keys for one in base.lookups) for base in first.learners)
    grown_on = _tree_share(better, first.base) if blended else 0.0
    seen = cells(None, grown_on, model.cohorts.columns)
    if not (found := find_patches(seen, model.cohorts, *limits)):
        return ()
    unwatched = Subset(better if own else real, lambda who: ~is_watched(who, seed), real.rows)
    second, _ = _start(unwatched, replace(spec, exact=()) if own else spec)
    if isinstance(second.base, LearnedScore):
        second = _weighted(second.base, second.effects, first.start_weight)
    return confirmed(found, cells(second, 1.0, model.columns), model.levels)


def _weighted(base: LearnedScore, effects: Effects, weight: float) -> Predictor:
    """A predictor whose smooth model has this weight, while its cohort effects keep their size."""
    return Predictor(base, scaled(effects, 1 / weight), weight)


def _start(examples: Examples, spec: PredictorSpec) -> tuple[Predictor, float]:
    """Fit the predictor before any trees, and give its base's effective number of coefficients."""
    score = with_knots(spec.score, spec.some) if spec.score else None
    if score and not (spec.refine and spec.features):
        return _with_effects(examples, spec, score, spec.some), 0.0
    features = spec.features
    if score:
        features = tuple(dict.fromkeys([Feature(score.column), *features]))
    blank = LearnedScore(features, Smooth(0.0, (), ()), None, given=score)
    rows = min(SMOOTH_ROWS, TREE_VALUES // max(len(features), 1))
    some = sample(examples, blank.columns, rows, spec.seed)
    measured = features[1:] if score else features
    blank = replace(blank, typical=typical_values(measured, some.people, spec.cohorts.columns))
    if signs := feature_signs(blank, spec.monotone):
        smooth, freedom = fit_monotone_curves(blank, some, signs)
    else:
        matrix = blank.matrix(some.people)
        smooth, freedom = fit_smooth(features, matrix, some.label, some.evidence, bool(score))
    return _with_effects(examples, spec, replace(blank, smooth=smooth), some), freedom


def _with_effects(
    examples: Examples, spec: PredictorSpec, base: GivenScore | LearnedScore, some: Batch
) -> Predictor:
    logits = base.logits(some.people.gather_every(max(len(some.label) // 20_000, 1)))[0]
    edges = np.unique(np.quantile(logits, _BIN_SHARES)) if len(logits) else np.zeros(0)
    read = [*base.columns, *spec.cohorts.columns]
    alike = some.correlation(expit(base.logits(some.people)[0])) if some.repeated else 1.0
    summed = partial(_logit_cells, base, spec.cohorts, edges, alike)
    cells = Cells.merged(examples.map(summed, read))
    effects = fit_effects(cells, spec.cohorts, isinstance(base, LearnedScore), spec.exact)
    return Predictor(base, effects)


def _logit_cells(
    base: GivenScore | LearnedScore, cohorts: Cohorts, edges: Floats, alike: float, batch: Batch
) -> Cells:
    logit = base.logits(batch.people)[0]
    # A value that many rows share is an edge, and gets a bin to itself.
    below = np.zeros(len(logit), np.int8)
    for edge in edges:
        # With so few edges, this is several times faster than a binary search.
        below += logit > edge
    bins = below.astype(np.int64) * 2 + (logit == np.append(edges, np.nan).take(below))
    codes = cohorts.encode(batch.people)
    return Cells.of(codes, bins, logit, batch.label, batch.weight, batch.design_effect_at(alike))


def _better_cells(model: Model, second: Predictor | None, alike: float, batch: Batch) -> Cells:
    """Sum a batch's better-world scores by cohort and bin, rescored with `second` if given."""
    codes = model.cohorts.encode(batch.people)
    score = _restarted(model, second, batch, codes) if second else batch.better_score
    assert score is not None
    bins = (score * model.levels.count * BINS_A_LEVEL).astype(np.int64)
    return Cells.of(codes, bins, score, batch.label, batch.weight, batch.design_effect_at(alike))


def _restarted(model: Model, second: Predictor, batch: Batch, codes: Ints) -> Floats:
    """Better-world scores with `second` as the base model, keeping the original's trees."""
    own = model.correction if isinstance(model.correction, Predictor) else None
    first, score = (own, batch.better_score) if own else (model.real, batch.real_score)
    assert score is not None
    atoms = distinct(codes)
    logit = second.logit(batch.people, *atoms)
    if isinstance(first.base, LearnedScore):
        # What the trees and lookups added is what the known score has beyond its start.
        start = replace(first, base=replace(first.base, forest=None, lookups=()))
        logit += logit_of(score.clip(_SURE, 1 - _SURE)) - start.logit(batch.people, *atoms)
    return np.asarray(expit(logit)) if own else model.corrected(batch.people, expit(logit))


def _tree_share(examples: Examples, base: GivenScore | LearnedScore) -> float:
    return TREE_VALUES / (max(len(base.columns), 10) * examples.rows)
