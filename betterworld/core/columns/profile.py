"""A summary of a training column, with nobody's value in it, for scoring to compare rows with.

A profile holds how often the column was missing, zero, negative, unusually small or large, or the
same as in the row above. New rows differ from it only if one of these events is both far commoner
than it was and too common to be chance. So a few unusual people never raise an alarm. The column is
taken to be broken only if no ordinary choice of people would explain the difference.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy.special import rel_entr

from betterworld.core.arrays import Floats, Mask
from betterworld.core.columns.codebook import Column
from betterworld.core.columns.coders import UNSEEN, Bands, Coder
from betterworld.core.columns.values import numbers

Event = Literal[
    "missing", "unseen", "repeated", "zero", "negative", "under", "over", "before", "after"
]

FEWEST_ROWS = 3
"""An event in fewer rows than this is never an alarm."""
BROKEN_SHARE = 0.2
"""The share of a column that must have changed for scoring to refuse it."""

_SELECTION = 200
"""Choosing 1% of people makes an event at most 100 times as common. This is twice that."""
_COMMON_ROWS = 10
"""An unseen value in this many rows is no rare one that training merely missed."""
_NEARLY_ALL, _MANY_ROWS = 0.95, 30
_EVIDENCE = 16
"""The log-likelihood ratio that rules out chance, which reaches it about once in 10⁸ tests."""
_ODDS, _ODDS_OF_GAPS = 10, 4
"""How many times its training odds an event must have. Populations drift by less."""
_MARGIN = 1.25
"""How far an edge lies beyond its quantile. No change of units is smaller."""
_MARGIN_OF_DAYS = 3_653
"""Ten years, since new rows have later dates as a matter of course."""
_BLOCKS = 32


@dataclass(frozen=True)
class Rate:
    """The share of training rows in which a column was blank, zero, extreme or the like."""

    event: Event
    edge: float
    """The size, or the day counted from 1970, that the event compares a value with."""
    share: float
    clumping: float
    """How many neighbouring rows count as one observation. It is about 1 in a shuffled table, and
    large where a sorted table has the event in long runs, as its batches then will."""


@dataclass(frozen=True)
class ColumnProfile:
    """How often a training column was blank, zero, extreme and so on, to check new rows against."""

    rows: int
    rates: tuple[Rate, ...]
    unseen: float = 0.0
    """The share of new rows that can be expected to hold a category unknown to the model."""
    gap_limit: float = BROKEN_SHARE
    """The share of blank or unseen values that breaks the column: γ if it defines the groups."""

    @classmethod
    def of(cls, values: pl.Series, column: Column, defines_groups: bool = False) -> Self:
        """Build the profile of a training column, from values in the table's own order.

        To score one group at a time is ordinary, so categories that define groups may be constant.
        """
        values = values.alias("")
        rates = [_rate("missing", 0, values.is_null().to_numpy())]
        if not defines_groups or isinstance(column.coder, Bands):
            rates.append(_rate("repeated", 0, values.eq_missing(values.shift())[1:].to_numpy()))
        if not column.categorical:
            measures = numbers(values)
            edges = list(dict.fromkeys(_edges(measures, column)))
            happened = compare(measures, edges)
            rates += [_rate(*edge, rows) for edge, rows in zip(edges, happened, strict=True)]
        return cls(len(values), tuple(rates))

    def is_exceeded(self, rate: Rate, count: int, rows: int) -> bool:
        """Whether `count` blanks, extremes or the like in `rows` new rows far exceed training's."""
        old, new = rate.share, count / max(rows, 1)
        odds = _ODDS_OF_GAPS if rate.event == "missing" else _ODDS
        if count < FEWEST_ROWS or new * (1 - old) <= odds * old * (1 - new):
            return False
        if not old and rate.event in ("missing", "unseen"):
            return True
        pooled = (old * self.rows + count) / (self.rows + rows)
        evidence = self.rows * _divergence(old, pooled) + rows * _divergence(new, pooled)
        return evidence > _EVIDENCE * rate.clumping

    def is_broken(self, rate: Rate, count: int, rows: int, eligible: int) -> bool:
        """Whether a surplus of blanks or extremes shows a faulty column, and not a choice of rows.

        `eligible` is how many of the rows could have shown it.
        """
        gaps = rate.event == "missing"
        surplus = (count / eligible - rate.share) / (1 - rate.share)
        if rate.event == "repeated" or surplus < (self.gap_limit if gaps else BROKEN_SHARE):
            return False
        # A batch may be just the people who have blanks, or the most extreme 1%, but it would not
        # hold more of them than all of training did.
        too_many = count > rate.share * self.rows
        throughout = count == eligible and rate.share < 0.01
        return count / rows >= _SELECTION * rate.share or (too_many and (gaps or throughout))

    def is_recoded(self, count: int, commonest: int, rows: int) -> bool:
        """Whether `count` values unknown to training, in `rows` new rows, show a recoded column.

        Where rare values are usual, as in postcodes, a batch may be the people who have them. Then
        the `commonest` must be enough alone, or there must be more than such people explain.
        """
        if not self.is_exceeded(Rate("unseen", 0, self.unseen, 1), count, rows):
            return False
        share = count / rows
        return (
            share >= max(self.gap_limit, _SELECTION * self.unseen)
            or commonest >= max(self.gap_limit * rows, _COMMON_ROWS)
            or (share >= (1 + self.unseen) / 2 and count > self.unseen * self.rows)
            or (share >= _NEARLY_ALL and count >= _MANY_ROWS)
        )


def unseen_share(people: pl.DataFrame, coder: Coder, held_out: Mask) -> float:
    """The share of new rows whose value of a column will be unknown to the model.

    It is that of the values which occur once (Good and Turing) or are too rare to be kept; or, if
    more, that of the held-out rows whose value no training row has.
    """
    values = people.get_column(coder.column).alias("").rank("dense").fill_null(0).to_numpy()
    unknown = (coder.encode(people) == UNSEEN) | (np.bincount(values)[values] == 1)
    novel = unknown[held_out] | ~np.isin(values[held_out], values[~held_out])
    return round(float(max(unknown.mean(), novel.sum() / max(len(novel), 1))), 6)


def compare(values: Floats, edges: Iterable[tuple[Event, float]]) -> Iterator[Mask]:
    """For each test, like ("over", 100) or ("zero", 0), yield a mask of the values meeting it."""
    # A change of units acts alike on both signs, and leaves a zero as it is.
    sizes, filled = np.abs(values), values != 0
    for event, edge in edges:
        match event:
            case "zero":
                yield ~filled
            case "under":
                yield (sizes < edge) & filled
            case "over":
                yield sizes > edge
            case "negative" | "before":
                yield values < edge
            case "after":
                yield values > edge


def range_edges(low: float, high: float, dates: bool) -> Iterator[tuple[Event, float]]:
    """Tests, such as ("over", 130), for values that lie well outside the range `low` to `high`."""
    if dates:
        yield "before", round(low - _MARGIN_OF_DAYS, -2)
        yield "after", round(high + _MARGIN_OF_DAYS, -2)
        return
    if low >= 0:
        yield "negative", 0
    if low > 0:
        yield from (("zero", 0), ("under", _rounded(low / _MARGIN, floor)))
    if size := max(-low, high):
        yield "over", _rounded(size * _MARGIN, ceil)


def _edges(values: Floats, column: Column) -> Iterator[tuple[Event, float]]:
    """The tests, like ("over", 130), to watch in a numeric or date column, most telling first."""
    values = values[~np.isnan(values)]
    if column.kind == "date":
        if len(values):
            early, late = np.quantile(values, [0.01, 0.99])
            yield from range_edges(early, late, dates=True)
        return
    # In a column of a few values, 0 is one like any other, if it occurs at all.
    if isinstance(column.coder, Bands) or values.all():
        yield "zero", 0
    yield "negative", 0
    if len(sizes := np.abs(values[values != 0]).clip(1e-300, 1e300)):
        for low, high in np.quantile(sizes, [[0.01, 0.99], [0.25, 0.75], [0.001, 0.999]]):
            yield "under", _rounded(low / _MARGIN, floor)
            yield "over", _rounded(high * _MARGIN, ceil)


def _rounded(size: float, direction: Callable[[float], int]) -> float:
    """Round to two significant digits."""
    exponent = floor(log10(size)) - 1
    return float(f"{direction(size / 10.0**exponent)}e{exponent}")


def _rate(event: Event, edge: float, happened: Mask) -> Rate:
    """The share of rows where an event `happened`, and its overdispersion along the table."""
    share, clumping = float(happened.mean()), 1.0
    if 0 < share < 1:
        blocks = min(_BLOCKS, len(happened))
        bounds = np.arange(blocks + 1) * len(happened) // blocks
        counts, rows = np.add.reduceat(happened, bounds[:-1], dtype=np.int64), np.diff(bounds)
        clumping = float(np.mean((counts - share * rows) ** 2 / (rows * share * (1 - share))))
    return Rate(event, float(edge), round(share, 6), round(max(clumping, 1), 1))


def _divergence(share: float, expected: float) -> float:
    return float(rel_entr(share, expected) + rel_entr(1 - share, 1 - expected))
