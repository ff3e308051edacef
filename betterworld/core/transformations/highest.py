"""Find the group with the highest outcome rate, allowing for chance. Arrays are strata × groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from betterworld.core.arrays import Floats, Mask, ratio
from betterworld.core.transformations.groupwise import Moments

LARGE_GROUP = 400
"""Rows that hold a rate's standard error to 0.025."""
_SMALL_GROUP_ERRORS = 2.5
_RIVAL_ERRORS = 4.0
"""Standard errors of a difference: about the widest chance gap among many equal groups."""
_FEWEST_TIED = 4
"""Among fewer equal groups, chance adds less than one standard error to the highest rate."""
_FALSE_STANDOUT = 0.005


@dataclass(frozen=True)
class Ranking:
    """Which groups may set the parity target, and which top rates are statistically tied."""

    contenders: Mask
    tied_rows: Floats
    """Each tied group's effective rows, and 0 for the others."""
    shrinkage: Floats
    """How far each group's rate is drawn toward the tied groups' pooled rate, from 0 to 1."""

    @classmethod
    def of(cls, whole: Moments) -> "Ranking":
        """Rank the groups on all training rows, so that every data split uses one ranking."""
        contenders = _contenders(whole)
        rivals = _Pool(whole.rate, whole.effective_rows * _rivals(whole, contenders))
        tied = rivals.rows * ~rivals.standouts()
        tied *= _total(tied > 0) >= _FEWEST_TIED
        return cls(contenders, tied, _Pool(whole.rate, tied).shrinkage())

    def highest(self, rate: Floats) -> Floats:
        """Each stratum's top group rate less its selection bias, or 0 if none is eligible."""
        return np.asarray(self._claims(rate).max(axis=1, keepdims=True))

    def leaders(self, rate: Floats) -> Mask:
        """Mark the group whose rate is each stratum's target; among ties, the highest observed."""
        return _first_highest(
            rate, self.contenders & (self._claims(rate) >= self.highest(rate) - 1e-12)
        )

    def _claims(self, rate: Floats) -> Floats:
        steadied = rate + self.shrinkage * (_Pool(rate, self.tied_rows).rate - rate)
        return np.where(self.contenders, steadied, 0)


@dataclass(frozen=True)
class _Pool:
    """Groups' rates, treated as samples of one common rate. Groups with no `rows` are left out."""

    rates: Floats
    rows: Floats

    @property
    def rate(self) -> Floats:
        return ratio(_total(self.rows * self.rates), _total(self.rows))

    @property
    def squared_errors(self) -> Floats:
        """Each group's term of Pearson's χ²."""
        return ratio(self.rows * (self.rates - self.rate) ** 2, self.rate * (1 - self.rate))

    def standouts(self) -> Mask:
        """Mark groups whose rate differs significantly from the rest, allowing for their number."""
        limit = ndtri(_FALSE_STANDOUT / np.maximum(_total(self.rows > 0), 1)) ** 2
        return np.asarray(self.squared_errors > limit * (1 - ratio(self.rows, _total(self.rows))))

    def shrinkage(self) -> Floats:
        """How far to shrink each rate to the pooled one: empirical Bayes (DerSimonian and Laird).

        Chance is allowed James and Stein's k − 3 of χ², and two standard deviations more.
        """
        freedom = np.maximum(_total(self.rows > 0) - 3, 0)
        beyond = np.maximum(_total(self.squared_errors) - freedom - 2 * np.sqrt(2 * freedom), 0)
        spread = ratio(beyond, _total(self.rows) - ratio(_total(self.rows**2), _total(self.rows)))
        return np.asarray((self.rows > 0) / (1 + self.rows * spread))


def _contenders(whole: Moments) -> Mask:
    """Mark the groups that may set the target rate: every large group, and a small one if it still
    leads when each small group's rate is taken at the low end of its Wilson interval."""
    rows, rate = whole.effective_rows, whole.rate
    doubt = _SMALL_GROUP_ERRORS**2 / np.maximum(rows, 1)
    low = (rate + doubt / 2 - np.sqrt(doubt * rate * (1 - rate) + doubt**2 / 4)) / (1 + doubt)
    large = rows >= LARGE_GROUP
    claim = np.where(whole.exemplary, np.where(large, rate, low), 0)
    return np.asarray(whole.exemplary & (large | (claim == claim.max(axis=1, keepdims=True))))


def _rivals(whole: Moments, contenders: Mask) -> Mask:
    """Mark groups whose rate is within chance of the top one; small ones only if that is small."""
    rows, rate = np.maximum(whole.effective_rows, 1), whole.rate
    leader = _first_highest(rate, contenders)
    best, best_rows = _total(leader * rate), np.maximum(_total(leader * rows), 1)
    middle = (rate + best) / 2
    near = (best - rate) ** 2 <= _RIVAL_ERRORS**2 * middle * (1 - middle) * (
        1 / rows + 1 / best_rows
    )
    return np.asarray(near & (contenders | (whole.exemplary & (best_rows < LARGE_GROUP))))


def _first_highest(rate: Floats, among: Mask) -> Mask:
    place = np.where(among, rate, -1).argmax(axis=1, keepdims=True)
    return np.asarray(among & (np.arange(rate.shape[1]) == place))


def _total(values: Floats | Mask) -> Floats:
    return np.asarray(values.sum(axis=1, keepdims=True), np.float64)
