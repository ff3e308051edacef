"""Compare the rows that are being scored with the profiles of the training columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.columns.profile import FEWEST_ROWS, ColumnProfile, Rate, compare
from betterworld.core.columns.totals import Sum, totals_warnings
from betterworld.core.columns.values import numbers
from betterworld.core.errors import listing

_FEWEST_ALIKE = 10
"""A few rows may be copies of one applicant, made to try a change."""
_MOST_WARNINGS = 8
_UNITS = "Check its units, such as a percentage for a fraction, and convert it as in training."
_DATES = "Check how its dates were written, and above all their century."
_WORDS = {
    "missing": ("is missing", "Check the export or the join that fills it."),
    "zero": ("is 0", "Check whether gaps were filled with 0, and leave them empty."),
    "negative": ("is negative", "Check its sign, and list any code for no value as missing."),
    "under": ("is smaller than {:,.12g} in size", _UNITS),
    "over": ("is larger than {:,.12g} in size", _UNITS),
    "before": ("has dates over ten years before training's", _DATES),
    "after": ("has dates over ten years after training's", _DATES),
}


@dataclass
class ColumnChanges:
    """Counts of each profile's events. Those of batches merge into those of the table."""

    rows: int = 0
    counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By the column's name and the rate's place in its profile."""
    sums: dict[str, Sum] = field(default_factory=dict)

    @classmethod
    def of(cls, profiles: Mapping[str, ColumnProfile], people: pl.DataFrame) -> Self:
        """Count the events in one batch. One of a row or two costs nothing."""
        found = cls(people.height)
        for name, profile in profiles.items() if people.height >= FEWEST_ROWS else ():
            found._count(name, people.get_column(name).alias(""), profile)
        return found

    def merge(self, later: "ColumnChanges") -> None:
        self.rows += later.rows
        self.counts.update(later.counts)
        for name, part in later.sums.items():
            self.sums[name] = self.sums.get(name, Sum()) + part

    def warnings(self, profiles: Mapping[str, ColumnProfile], reported: Counter[str]) -> list[str]:
        """One for each changed column. `reported` has the rows, by column, that others cover."""
        changed: dict[str, str] = {}
        for (name, place), count in sorted(self.counts.items()):
            rate = profiles[name].rates[place]
            if name not in changed and profiles[name].is_exceeded(rate, count, self.rows):
                changed[name] = "" if count <= reported[name] else self._warning(name, rate, count)
        names = [name for name in changed if changed[name]]
        said = [changed[name] for name in names[:_MOST_WARNINGS]]
        if others := [f'"{name}"' for name in names[_MOST_WARNINGS:]]:
            said.append(f"These columns differ from training too: {listing(others, 30)}.")
        return said + totals_warnings(self.sums)

    def _count(self, name: str, column: pl.Series, profile: ColumnProfile) -> None:
        counts = [column.null_count()]
        if any(rate.event == "repeated" for rate in profile.rates):
            counts.append(len(column) * _is_constant(column))
        if comparisons := [(rate.event, rate.edge) for rate in profile.rates[len(counts) :]]:
            values = numbers(column.drop_nulls())
            counts += [int(np.count_nonzero(rows)) for rows in compare(values, comparisons)]
            if column.dtype.is_numeric():
                self.sums[name] = Sum.of(values)
        self.counts.update({(name, place): n for place, n in enumerate(counts) if n})

    def _warning(self, name: str, rate: Rate, count: int) -> str:
        rows = f"{count:,} of {self.rows:,} rows"
        if rate.event == "repeated":
            return (
                f'Column "{name}" holds one and the same value in {rows}, but varied in training. '
                "Unless the rows were chosen by it, check the export or the join that fills it."
            )
        what, cure = _WORDS[rate.event]
        before = f"{100 * rate.share:.3g}%" if rate.share else "none"
        what = what.format(rate.edge)
        return f'Column "{name}" {what} in {rows}, against {before} in training. {cure}'


def _is_constant(column: pl.Series) -> bool:
    # The first rows nearly always settle it.
    return len(column) >= _FEWEST_ALIKE and all(
        rows.n_unique() == 1 for rows in (column.head(100), column)
    )
