"""Conditions, like `age < 30`, for the subgroup search. None names a rare or an exact value."""

from dataclasses import dataclass
from math import floor, log10

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.arrays import Floats, Mask, sums_by
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.columns.codebook import Column
from betterworld.core.columns.coders import Bands, Categories, Coder, condition
from betterworld.core.columns.values import numbers
from betterworld.core.holdout import Scored

_CUTS = np.arange(1, 20) / 20
_LEEWAY = 0.01
_MOST_VALUES = 60


@dataclass(frozen=True)
class Conditions:
    """One column's candidate conditions, like `age < 30`. `meets` is a condition-by-code mask."""

    coder: Coder
    names: tuple[str, ...]
    meets: Mask

    @classmethod
    def of(
        cls, name: str, column: Column, sample: Scored, cuts: Floats = _CUTS
    ) -> "Conditions | None":
        if not column.categorical:
            return _thresholds(name, column, sample, cuts)
        return _values(column.coder, sample) if isinstance(column.coder, Categories) else None

    def encode(self, people: pl.DataFrame) -> NDArray[np.uint8]:
        """Each row's value as an index into a line of `meets`. An unknown value gets the last."""
        return np.asarray(self.coder.encode(people) % self.meets.shape[1], np.uint8)


def _values(coder: Categories, sample: Scored) -> Conditions | None:
    people = sums_by(coder.encode(sample.people) + 1, 1 / sample.person_rows, len(coder.values) + 1)
    commonest = np.argsort(-people[1:], kind="stable")[:_MOST_VALUES]
    common = tuple(
        coder.values[code] for code in sorted(commonest) if people[code + 1] >= FEW_PEOPLE
    )
    if not common:
        return None
    kept = Categories(coder.column, common)
    equals = np.eye(len(common), len(common) + 1, dtype=np.bool_)
    names = (*kept.names, *(_negated(coder.column, value) for value in common))
    return Conditions(kept, names, np.vstack([equals, ~equals]))


def _negated(column: str, value: str | None) -> str:
    name = condition(column, None).removesuffix(" is missing")
    rest = condition(column, value).removeprefix(f"{name} ")
    return f"{name} is not missing" if value is None else f"{name} !{rest}"


def _thresholds(name: str, column: Column, sample: Scored, cuts: Floats) -> Conditions | None:
    values = numbers(sample.people.get_column(name))
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return None
    low, high = ((len(ordered) * (cuts + side)).astype(np.int64) for side in (-_LEEWAY, _LEEWAY))
    # Within a run of ties, the cut goes just above the run.
    high = np.maximum(high, np.searchsorted(ordered, ordered[low], side="right"))
    inside = high < len(ordered)
    edges = sorted(set(map(_roundest, ordered[low[inside]], ordered[high[inside]])))
    codes = np.arange(len(edges) + 2)
    missing = codes == len(edges) + 1
    names, meets = [condition(name, None)], [missing]
    for place, edge in enumerate(edges):
        names += Bands(name, (edge,), dates=column.kind == "date").names
        meets += [codes <= place, (codes > place) & ~missing]
    return Conditions(Bands(name, tuple(edges), missing=True), tuple(names), np.array(meets))


def _roundest(above: float, at_most: float) -> float:
    """The number with the fewest digits in (above, at_most]."""
    top = floor(log10(max(abs(above), abs(at_most))))
    for power in range(top + 1, top - 15, -1):
        for nearest in (round(float(at_most), -power), round(float(above + at_most) / 2, -power)):
            if above < nearest <= at_most:
                return nearest + 0.0
    return float(at_most)
