"""Whether a few ids or weights swamp the table, as measured by Kish's effective size."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.errors import InputError

_TOO_FEW = 400
"""Effective people. With fewer, groups fall under the size at which their rates are estimated."""
_ID_LOSS = 5
_WEIGHT_LOSS = 20


@dataclass(frozen=True)
class Concentration:
    """Sums over the rows of positive weight."""

    rows: int
    people: float
    person_rows: float
    """Each row counts its person's rows."""
    most_rows: float
    weight: float
    squares: float
    heaviest: float

    @classmethod
    def of(cls, weight: Floats, person_rows: Floats) -> "Concentration":
        rows = person_rows[weight > 0]
        by_id = (1 / rows).sum(), rows.sum(), rows.max(initial=0)
        return cls(len(rows), *by_id, weight.sum(), np.square(weight).sum(), weight.max(initial=0))

    def __add__(self, other: "Concentration") -> "Concentration":
        return Concentration(
            self.rows + other.rows,
            self.people + other.people,
            self.person_rows + other.person_rows,
            max(self.most_rows, other.most_rows),
            self.weight + other.weight,
            self.squares + other.squares,
            max(self.heaviest, other.heaviest),
        )

    def check_ids(self, column: str | None) -> list[str]:
        """A warning if a few ids hold many of the rows, or InputError if too little is left."""
        effective = self.rows**2 / self.person_rows
        if effective * _ID_LOSS >= self.people:
            return []
        message = (
            f'One value of the id column "{column}" has {self.most_rows:,.0f} of the {self.rows:,} '
            f"rows. Rows that share an id count as one person, so {self.people:,.0f} people carry "
            f"the evidence of {effective:,.0f}. If that value stands for an unknown id, leave it "
            "empty or list it in data.missing; otherwise keep fewer of its rows."
        )
        if effective < _TOO_FEW:
            raise InputError(message)
        return [message]

    def check_weights(self, column: str | None) -> tuple[list[str], bool]:
        """A warning if a few rows hold most of the weight, and whether too little is left."""
        effective = self.weight**2 / self.squares
        if effective * _WEIGHT_LOSS >= self.rows:
            return [], False
        message = (
            f'The weights in "{column}" are so uneven that {self.rows:,} rows carry the evidence '
            f"of {effective:,.0f}, and one row has {self.heaviest / self.weight:.1%} of all the "
            "weight. Cap the largest weights, or remove data.weight."
        )
        return [message], bool(effective < _TOO_FEW)
