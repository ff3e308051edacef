"""Compare the rows that are being scored with the profiles of the training columns."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.columns.profile import ColumnProfile, compare
from betterworld.core.columns.totals import Sum
from betterworld.core.columns.values import numbers
from betterworld.core.findings import Finding

_FEWEST_ALIKE = 10
"""A few rows may be copies of one applicant, made to try a change."""


@dataclass
class ColumnChanges:
    """Counts of blank, zero, extreme or constant values in new rows, to compare with training."""

    rows: int = 0
    counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By the column's name and the rate's place in its profile."""
    sums: dict[str, Sum] = field(default_factory=dict)

    @classmethod
    def of(cls, profiles: Mapping[str, ColumnProfile], people: pl.DataFrame) -> Self:
        """Count, in one batch, the blanks, extremes and so on that each column's profile tracks."""
        found = cls(people.height)
        for name, profile in profiles.items():
            found._count(name, people.get_column(name).alias(""), profile)
        return found

    def merge(self, later: "ColumnChanges") -> None:
        self.rows += later.rows
        self.counts.update(later.counts)
        for name, part in later.sums.items():
            self.sums[name] = self.sums.get(name, Sum()) + part

    def found(self, profiles: Mapping[str, ColumnProfile]) -> Iterator[Finding]:
        """Yield one warning per column that differs from training, or a failure if it is broken."""
        for name, profile in sorted(profiles.items()):
            counts = {rate: self.counts[name, place] for place, rate in enumerate(profile.rates)}
            exceeded = [r for r, n in counts.items() if profile.is_exceeded(r, n, self.rows)]
            # A change of units shows only in the values that are neither blank nor 0.
            sized = self.sums.get(name, Sum())
            eligible = dict.fromkeys(("under", "over", "negative"), sized.positive + sized.negative)
            broken = [
                r
                for r in exceeded
                if profile.is_broken(r, counts[r], self.rows, eligible.get(r.event) or self.rows)
            ]
            for rate in (broken or exceeded)[:1]:
                percent = 100 * rate.share
                figures = {"count": counts[rate], "rows": self.rows, "percent": percent}
                code = f"column_{rate.event}"
                change = Finding.of(code, name, **figures, edge=rate.edge, typical=False)
                yield change.at("failure" if broken else "warning")

    def _count(self, name: str, column: pl.Series, profile: ColumnProfile) -> None:
        comparisons = {}
        for place, rate in enumerate(profile.rates):
            if rate.event == "missing":
                self.counts[name, place] = column.null_count()
            elif rate.event == "repeated":
                self.counts[name, place] = len(column) * _is_constant(column)
            else:
                comparisons[place] = rate.event, rate.edge
        if comparisons:
            values = numbers(column)
            for place, rows in zip(comparisons, compare(values, comparisons.values()), strict=True):
                self.counts[name, place] = int(np.count_nonzero(rows))
            if column.dtype.is_numeric():
                self.sums[name] = Sum.of(values)


def _is_constant(column: pl.Series) -> bool:
    # The first rows nearly always settle it.
    return len(column) >= _FEWEST_ALIKE and all(
        rows.n_unique() == 1 for rows in (column.head(100), column)
    )
