"""Recognise a row of totals by its arithmetic, however it is labelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isclose, log10
from typing import Self

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.errors import listing

_DIGITS = 5
"""Sums that agree in this many digits, over all columns, are no coincidence."""


@dataclass(frozen=True)
class Sum:
    """A column's sum and its largest value. Those of batches add up to that of the table."""

    total: float = 0
    largest: float = 0
    terms: int = 0
    """How many of the values are above 0."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Sum values of which none is missing."""
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(values.sum(dtype=np.float64))
        return cls(total, float(values.max(initial=0)), int(np.count_nonzero(values > 0)))

    def __add__(self, other: "Sum") -> "Sum":
        largest = max(self.largest, other.largest)
        return Sum(self.total + other.total, largest, self.terms + other.terms)

    def agreement(self) -> float:
        """In how many digits the largest value is the sum of the others; 0 if it is not.

        To be as large as many values together is itself unlikely, and counts as digits too.
        """
        if self.terms < 3 or not isclose(self.total, 2 * self.largest, rel_tol=1e-6):
            return 0
        digits = f"{self.largest:.5e}".partition("e")[0].replace(".", "").rstrip("0")
        return len(digits) + log10(self.terms)


def totals_warnings(sums: Mapping[str, Sum]) -> list[str]:
    """A warning if one row holds the sum of all the others, and else none."""
    digits = {f'"{name}"': found for name, each in sums.items() if (found := each.agreement())}
    if sum(digits.values()) < _DIGITS:
        return []
    return [
        f"1 row holds the sum of all the others in {listing(digits)}, so it seems to be a row of "
        "totals, but was read as a person. Remove it."
    ]
