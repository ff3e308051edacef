"""Reduce training rows to weighted sums by cohort membership and score bin, for calibration."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, distinct, sums_by
from betterworld.core.templates import input_error

MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Cells:
    """Weighted sums of scores and labels for each cell, sorted by atom and then score bin.

    An atom is one combination of cohort columns' values; a cell is one atom in one score bin.
    """

    atoms: Ints
    """A line for each cohort column or rule, and an entry on it for each atom."""
    atom: Ints
    bin: Ints
    sums: Floats
    """Σw, Σw·score, Σw·label, and Σw² times each row's design effect."""

    @classmethod
    def of(
        cls,
        codes: Ints,
        bin_: Ints,
        score: Floats,
        label: Floats,
        weight: Floats,
        design_effect: Floats,
    ) -> "Cells":
        terms = (weight, weight * score, weight * label, design_effect * weight**2)
        return cls._summed(*distinct(codes), bin_, terms)

    @classmethod
    def merged(cls, parts: Iterable["Cells"]) -> "Cells":
        """Add up the sums of several batches, in the order given so that rounding repeats."""
        held: list[Cells] = []
        for part in parts:
            held.append(part)
            if sum(len(cells.atom) for cells in held[1:]) > max(len(held[0].atom), 250_000):
                held = [cls._joined(held)]
        return cls._joined(held)

    @property
    def weight(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def score(self) -> Floats:
        return np.asarray(self.sums[1] / self.sums[0])

    @property
    def label(self) -> Floats:
        return np.asarray(self.sums[2] / self.sums[0])

    @property
    def evidence(self) -> Floats:
        """Each cell's weight, scaled so that all add up to the effective sample size."""
        return np.asarray(self.sums[0] * self.sums[0].sum() / self.sums[3].sum())

    def by_atom(self, values: Floats) -> Floats:
        return sums_by(self.atom, values, self.atoms.shape[1])

    @classmethod
    def _joined(cls, parts: list["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        atoms, renumbered = distinct(np.hstack([part.atoms for part in parts]))
        starts = np.cumsum([0, *(part.atoms.shape[1] for part in parts)])
        atom = np.concatenate([p.atom + start for p, start in zip(parts, starts, strict=False)])
        bins, sums = np.concatenate([p.bin for p in parts]), np.hstack([p.sums for p in parts])
        return cls._summed(atoms, renumbered[atom], bins, sums)

    @classmethod
    def _summed(cls, atoms: Ints, atom: Ints, bin_: Ints, terms: Iterable[Floats]) -> "Cells":
        (cell_atom, cell_bin), cell = distinct(np.stack([atom, bin_]))
        if len(cell_atom) > MOST_CELLS:
            raise input_error(
                "The cohort columns and score bins make more than {most:,} different combinations. "
                "List fewer or coarser {key:term}.",
                most=MOST_CELLS,
                key="cohorts.columns",
            )
        sums = np.stack([sums_by(cell, term, len(cell_atom)) for term in terms])
        weighed = sums[0] > 0
        return cls(atoms, cell_atom[weighed], cell_bin[weighed], sums[:, weighed])
