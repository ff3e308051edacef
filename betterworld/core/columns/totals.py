"""Recognise a row of totals by its arithmetic, however it is labelled."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import isclose, log10
from typing import Self

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.errors import InputError, listing

_RARITY = 4
"""Sums that agree by chance less than once in 10 to this power, over one row, are totals."""


@dataclass(frozen=True)
class Sum:
    """A column's sum and its value of greatest size. Those of batches add up, in their order."""

    total: float = 0
    largest: float = 0
    row: int = 0
    """Where the largest value is, from 0."""
    rows: int = 0
    positive: int = 0
    negative: int = 0

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Sum a batch of one column, which has NaN where a value is missing."""
        if not len(values):
            return cls()
        values = np.where(gaps, 0, values) if (gaps := np.isnan(values)).any() else values
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(values.sum(dtype=np.float64))
        row = int(values.argmax() if total >= 0 else values.argmin())
        signs = int(np.count_nonzero(values > 0)), int(np.count_nonzero(values < 0))
        return cls(total, float(values[row]), row, len(values), *signs)

    def __add__(self, later: "Sum") -> "Sum":
        largest, row = self.largest, self.row
        if abs(later.largest) > abs(largest):
            largest, row = later.largest, self.rows + later.row
        signs = self.positive + later.positive, self.negative + later.negative
        return Sum(self.total + later.total, largest, row, self.rows + later.rows, *signs)

    def rarity(self) -> float:
        """Evidence of a totals row: −log₁₀ of the chance that one value sums the rest; 0 if none.

        Each digit after the first is a coincidence. So is being as large as many values together,
        unless their signs can cancel.
        """
        terms = self.positive if self.largest > 0 else self.negative
        # A total counts every value twice, or three times if there are subtotals too.
        times = (2, 3) if terms >= 7 else (2,)
        if terms < 3 or not any(isclose(self.total, n * self.largest, rel_tol=1e-6) for n in times):
            return 0
        digits = f"{abs(self.largest):.5e}".partition("e")[0].replace(".", "").rstrip("0")
        return len(digits) - 1 + (0 if self.positive and self.negative else log10(terms))


def refuse_totals(sums: Mapping[str, Sum]) -> None:
    """Raise InputError if one row holds the sum of the others, given each column's `Sum`."""
    by_row: dict[int, dict[str, float]] = defaultdict(dict)
    for name, each in sums.items():
        if rarity := each.rarity():
            by_row[each.row][name] = rarity
    for row, columns in by_row.items():
        if sum(columns.values()) >= _RARITY:
            names = listing(f'"{name}"' for name in columns)
            raise InputError(
                f"Row {row + 1:,} of the data holds the sum of all the others in {names}, so it is "
                "a row of totals and not a person. Remove it, and any subtotals.",
                column=next(iter(columns)),
            )
