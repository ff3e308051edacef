"""Whether a few ids or weights swamp the table, as measured by Kish's effective size."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.findings import Finding

_TOO_FEW = 400
"""Effective people. With fewer, groups fall under the size at which their rates are estimated."""
_ID_LOSS = 5
_WEIGHT_LOSS = 20


@dataclass(frozen=True)
class Concentration:
    """Sums and maxima of weights and rows per person, to tell whether a few swamp the table."""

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

    def check_ids(self, column: str | None) -> list[Finding]:
        """Warn if a few ids hold many rows; a failure if the effective size is under 400."""
        effective = self.rows**2 / self.person_rows
        if effective * _ID_LOSS >= self.people:
            return []
        figures = {"most": self.most_rows, "people": self.people}
        return [self._finding("crowded_id", column, effective, figures)]

    def check_weights(self, column: str | None) -> list[Finding]:
        """Warn if a few rows hold most weight; a failure if the effective size is under 400."""
        effective = self.weight**2 / self.squares
        if effective * _WEIGHT_LOSS >= self.rows:
            return []
        figures = {"heaviest": round(self.heaviest / self.weight, 3)}
        return [self._finding("uneven_weights", column, effective, figures)]

    def _finding(
        self, code: str, column: str | None, effective: float, figures: dict[str, float]
    ) -> Finding:
        finding = Finding.of(code, column, rows=self.rows, effective=effective, **figures)
        return finding.at("failure" if effective < _TOO_FEW else "warning")
