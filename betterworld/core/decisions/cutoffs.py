"""Find the exact score cut-off that selects a given share of people, in bounded memory.

Each pass over the rows narrows the search to one bin of a histogram, until a bin is one score.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.audit.sums import Sums
from betterworld.core.decisions.candidates import Candidates, OverAll
from betterworld.core.decisions.rule import Rule

MOST_BINS = 16_384
_ROUNDING = 1e-12
"""Sums of weights that differ by less than this share of all the weight are equal."""
_Range = tuple[str, int, int]
"""The name of a score, and the first and last of a range of positions."""


@dataclass(frozen=True)
class Cutoff:
    """A selection cut-off: rows ranked before `position` are taken, and a `fraction` of ties."""

    position: int
    fraction: float
    margin: tuple[int, int] | None = None
    """The first and last positions of the people near a cut-off that was estimated. They stand
    for those who would cross it in another sample."""


def find_cutoffs(over_all: OverAll, scores: Iterable[str], rule: Rule) -> dict[str, Cutoff]:
    """Find each named score's selection cut-off, from the rule's threshold or share of people."""
    if rule.threshold is not None:
        position = int(rule.positions(np.array([rule.threshold]))[0])
        return dict.fromkeys(scores, Cutoff(position, 1.0))

    everything = [(name, -(2**62), 2**62) for name in scores]
    seen = _scan(over_all, rule, everything)
    weight, observed, favourable, squares = seen.totals
    share = favourable / (observed or 1) if rule.share is None else rule.share
    # The width that balances bias and noise in the slope of a quantile falls as n^(−1/3).
    width = (weight**2 / squares) ** (-1 / 3) * np.sqrt(share * (1 - share))
    targets = np.clip([share - width, share, share + width], 0, 1) * weight
    searches = [_Search(whole, target) for whole in everything for target in targets]
    while True:
        searches = [search.narrowed(seen, _ROUNDING * weight) for search in searches]
        if not (unsettled := [search.range for search in searches if not search.is_done]):
            break
        seen = _scan(over_all, rule, unsettled)
    return {
        cut.range[0]: Cutoff(cut.range[1], cut.fraction, (before.range[1], after.range[1]))
        for before, cut, after in zip(searches[::3], searches[1::3], searches[2::3], strict=True)
    }


@dataclass(frozen=True)
class _Histogram:
    """Weight by position, in bins of 2^`shift` positions. It coarsens to stay within MOST_BINS."""

    bins: Sums
    shift: int

    @classmethod
    def of(cls, position: Ints, weight: Floats) -> "_Histogram":
        shift = _shift_to_fit(position)
        return cls(Sums.of(position >> shift, {"weight": weight}), shift)

    def __add__(self, other: "_Histogram") -> "_Histogram":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([h.bins.keys >> (shift - h.shift) for h in (self, other)])
        merged = _Histogram.of(keys, np.concatenate([h.bins["weight"] for h in (self, other)]))
        return replace(merged, shift=shift + merged.shift)


def _shift_to_fit(keys: Ints) -> int:
    if len(keys) <= MOST_BINS:
        return 0
    return (int(keys.max() - keys.min()) // (MOST_BINS // 2)).bit_length()


@dataclass(frozen=True)
class _Scan:
    """What one pass saw: the totals of all, observed, favourable and squared weights, and a
    histogram of each range, counted from the range's first position."""

    totals: Floats
    histograms: dict[_Range, _Histogram]

    @classmethod
    def of(cls, rule: Rule, ranges: Iterable[_Range], batch: Candidates) -> "_Scan":
        positions = {name: rule.positions(score) for name, score in batch.scores.items()}
        weight, histograms = batch.weight, {}
        for name, first, last in ranges:
            inside = (positions[name] >= first) & (positions[name] <= last)
            offset = positions[name][inside] - first
            histograms[name, first, last] = _Histogram.of(offset, weight[inside])
        factors = 1, batch.observed, batch.favourable, batch.person_rows * weight
        return cls(np.array([(weight * factor).sum() for factor in factors]), histograms)

    def __add__(self, other: "_Scan") -> "_Scan":
        merged = {key: mine + other.histograms[key] for key, mine in self.histograms.items()}
        return _Scan(self.totals + other.totals, merged)


def _scan(over_all: OverAll, rule: Rule, ranges: list[_Range]) -> _Scan:
    return over_all(partial(_Scan.of, rule, list(dict.fromkeys(ranges))))


@dataclass(frozen=True)
class _Search:
    """The search for the position at which the running total of weight reaches a target."""

    range: _Range
    wanted: float
    """The target, less all the weight before the range."""
    fraction: float = 1.0
    """`wanted` as a share of the weight in the range."""

    @property
    def is_done(self) -> bool:
        return self.range[1] == self.range[2]

    def narrowed(self, seen: _Scan, rounding: float) -> "_Search":
        if self.is_done:
            return self
        histogram = seen.histograms[self.range]
        weights = histogram.bins["weight"]
        running = np.cumsum(weights)
        place = min(int(np.searchsorted(running, self.wanted - rounding)), len(weights) - 1)
        wanted = max(self.wanted - (running[place - 1] if place else 0), 0)
        fraction = 1.0 if wanted >= weights[place] - rounding else wanted / weights[place]
        name, first, last = self.range
        first += int(histogram.bins.keys[place]) << histogram.shift
        return _Search((name, first, min(first + 2**histogram.shift - 1, last)), wanted, fraction)
