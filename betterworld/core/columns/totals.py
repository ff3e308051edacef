"""Recognise a row of totals by its arithmetic, however it is labelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isclose, log10
from typing import Self

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.errors import listing

_RARITY = 4
"""Sums that agree by chance less than once in 10 to this power, over all columns, are totals."""


@dataclass(frozen=True)
class Sum:
    """A column's sum and its largest value. Those of batches add up to that of the table."""

    total: float = 0
    largest: float = 0
    terms: int = 0
    """How many of the values are above 0."""
    signed: bool = False

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Sum values of which none is missing."""
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(values.sum(dtype=np.float64))
        terms, signed = int(np.count_nonzero(values > 0)), bool(values.min(initial=0) < 0)
        return cls(total, float(values.max(initial=0)), terms, signed)

    def __add__(self, other: "Sum") -> "Sum":
        largest, signed = max(self.largest, other.largest), self.signed or other.signed
        return Sum(self.total + other.total, largest, self.terms + other.terms, signed)

    def rarity(self) -> float:
        """0 unless the largest value is the sum of the others; then −log₁₀ of the chance of that.

        Each digit after the first is a coincidence. So is being as large as many values together,
        unless their signs can cancel.
        """
        if self.terms < 3 or not isclose(self.total, 2 * self.largest, rel_tol=1e-6):
            return 0
        digits = f"{self.largest:.5e}".partition("e")[0].replace(".", "").rstrip("0")
        return len(digits) - 1 + (0 if self.signed else log10(self.terms))


def totals_warnings(sums: Mapping[str, Sum]) -> list[str]:
    """A warning if one row holds the sum of all the others, and else none."""
    rarity = {f'"{name}"': found for name, each in sums.items() if (found := each.rarity())}
    if sum(rarity.values()) < _RARITY:
        return []
    return [
        f"1 row holds the sum of all the others in {listing(rarity)}, so it seems to be a row of "
        "totals, but was read as a person. Remove it."
    ]
