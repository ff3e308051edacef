"""The linear estimator of selection rates, for groups that are given as probabilities.

It regresses selection d on the probabilities b, and is right if b tells nothing of d beyond the
group g. The weighted estimator is right if d tells nothing of g beyond b. The truth lies between
the two if cov(d, g | b) and cov(d, b | g) have one sign (Chen and others, 2019).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.candidates import Candidates, OverAll

MOST_GROUPS = 64
"""In one regression. Its cost grows with the square of this."""
_MISCALIBRATED = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Regression:
    """Estimates groups' selection rates by regressing selection on the group probabilities."""

    attribute: int
    groups: int
    standing: Callable[[Candidates], tuple[Floats, Floats]]
    """How much of each row is selected, and whether it is near an estimated cut-off."""

    def columns(
        self, over_all: OverAll, reference: Ints, weighted: Floats, checked: bool, risk: float
    ) -> dict[str, np.ndarray]:
        """Estimate groups' selection rates and ratios by regression, and whether these and the
        `weighted` ratios bracket the truth. If `checked`, test that on people of known group."""
        size, eye = self.groups, np.eye(self.groups)
        moments = over_all(self._moments)
        of_b, of_g, (weight, selected, marginal) = (
            moments[:size],
            moments[size:-3],
            moments[-3, -3:],
        )
        gram, shares = of_b[:, :size], of_b[:, -3] / weight
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        rate, slope = inverse @ of_b[:, -2], ratio(inverse @ of_b[:, -1], marginal)
        within = ratio(of_g, of_g[:, -3:-2])
        influences = partial(self._influences, rate, selected / weight, shares, within)
        totals, squares = np.split(over_all(influences), [1])

        # A person moves a rate by being selected, and by pushing out somebody at the margin.
        to_rates = np.column_stack([inverse, -slope])
        covariance = to_rates @ squares[: size + 1, : size + 1] @ to_rates.T
        rate = np.where((np.diag(inverse @ gram) > 1 - 1e-6) & (reference >= 0), rate, np.nan)
        impact = ratio(rate, rate[reference], np.nan)
        lower, upper = _fieller(rate, reference, covariance, -ndtri(risk / 2))
        usable = np.abs(rate - 0.5) <= 0.5 + _ROUNDING
        weak = ~(usable & usable[reference]) | np.isnan(lower)

        def deviations(block: int, contrast: Floats) -> Floats:
            """Each contrast of one block of the known people's sums, in standard errors."""
            at = slice(block * size + 1, (block + 1) * size + 1)
            variance = np.einsum("ki,ij,kj->k", contrast, squares[at, at], contrast)
            return ratio(contrast @ totals[0, at], np.sqrt(variance.clip(0)))

        known, known_rows = of_g[:, -3].sum(), totals[0, -1]
        contrast = eye - np.nan_to_num((impact + weighted) / 2)[:, None] * eye[reference]
        sides = deviations(1, ratio(contrast, shares)), deviations(2, contrast @ inverse)
        clear = (np.abs(sides).min(axis=0) > -ndtri(risk)) & (known_rows >= FEW_PEOPLE)
        spreads = np.array([shares, np.diag(gram) / weight - shares**2])
        errors = ratio(totals[0, 3 * size + 1 : -1].reshape(2, -1), known * spreads, np.nan)
        errors *= 1 if checked and known_rows >= FEW_PEOPLE else np.nan
        sure = np.abs([deviations(3, eye), deviations(4, eye)]) > -ndtri(risk / (4 * size))
        off = np.max(sure & (np.abs(errors) > _MISCALIBRATED), axis=0)
        findings = {
            "too weak": weak,
            "assumed": np.full(size, not checked),
            "miscalibrated": off | off[reference],
            "unsure": ~clear,
            "shown": sides[0] * sides[1] > 0,
        }
        return {
            "linear_rate": rate,
            "impact_linear": impact,
            "linear_lower": lower,
            "linear_upper": upper,
            "bracket": np.select(list(findings.values()), list(findings), "refuted"),
            "proxy_level": 1 + errors[0],
            "proxy_slope": 1 + errors[1],
        }

    def _people(self, batch: Candidates) -> tuple[Floats, Floats, Floats, Floats]:
        """Per person: group probabilities, known group, weights, and (1, selected, marginal)."""
        _, first, person = np.unique(batch.source, return_index=True, return_inverse=True)
        group, (b, g) = batch.groups[self.attribute], np.zeros((2, len(first), self.groups))
        for matrix, values in (b, batch.rows), (g, np.nan_to_num(batch.truth)):
            np.add.at(matrix, (person, group), values * (group >= 0))
        weight = batch.weight / batch.rows
        weights = np.stack([weight, batch.person_rows * batch.rows * weight**2])
        standing = np.stack([np.ones(len(weight)), *self.standing(batch)])
        return b, g, weights[:, first], standing[:, first]

    def _moments(self, batch: Candidates) -> Floats:
        b, g, (weight, _), standing = self._people(batch)
        return _products(np.hstack([b, g, standing.T]), weight)

    def _influences(
        self, rate: Floats, selected: float, shares: Floats, within: Floats, batch: Candidates
    ) -> Floats:
        """A batch's totals of people's influence terms, and below them their cross-products."""
        b, g, (weight, squares), (_, d, _) = self._people(batch)
        known, residual = g.any(axis=1, keepdims=True), (d - (b * rate).sum(axis=1))[:, None]
        surprise, expected = (g - b) * known, np.einsum("ng,gk->nk", g, within)
        blocks = [
            b * residual,
            d - selected,
            surprise * residual,  # cov(d, g | b)
            (b - expected[:, : self.groups]) * (d - expected[:, -2])[:, None] * known,
            surprise,
            surprise * (b - shares),
            known / weight[:, None],
        ]
        terms = np.column_stack(blocks)
        return np.vstack([np.einsum("n,ni->i", weight, terms), _products(terms, squares)])


def _products(terms: Floats, weight: Floats) -> Floats:
    """XᵀWX. Unlike a threaded matrix product, this rounds alike on every machine's threads."""
    return np.asarray(np.einsum("ni,nj->ij", terms * weight[:, None], terms))


def _fieller(rate: Floats, other: Ints, covariance: Floats, z: float) -> tuple[Floats, Floats]:
    """Fieller's interval for each rate over its `other`. NaN where that may be 0."""
    reduced, own = np.outer(rate, rate) - z**2 * covariance, np.arange(len(rate))
    a, b, c = reduced[other, other], reduced[own, other], reduced[own, own]
    half = np.sqrt(np.maximum(b**2 - a * c, 0))
    return ratio(b - half, a, np.nan), ratio(b + half, a, np.nan)
