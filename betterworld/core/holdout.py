"""What an audit sees of the people on whom a frozen score is judged."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask

WORLDS = ("better", "real")


@dataclass(frozen=True)
class Scored:
    """A batch of audited rows. Every array has one entry for each row of `people`."""

    people: pl.DataFrame
    person: Ints
    """Rows of one person share this number."""
    person_rows: Floats
    """How many rows this person has in the whole table."""
    weight: Floats
    real_outcome: Floats
    better_label: Floats
    """The better-world sample: in [0, 1] if labels are expected, 0 or 1 if drawn."""
    score: Floats
    """The score under audit."""
    real_score: Floats
    """The model's real-world score; `score` itself when that came from elsewhere."""

    def __len__(self) -> int:
        return len(self.score)

    @property
    def repeated(self) -> bool:
        """Whether anybody has several rows."""
        return bool((self.person_rows > 1).any())

    def label(self, world: str) -> Floats:
        """What the score is held against in one of the WORLDS."""
        return self.better_label if world == "better" else self.real_outcome

    def filter(self, keep: Mask) -> Self:
        arrays = (getattr(self, field.name)[keep] for field in fields(self)[1:])
        return type(self)(self.people.filter(keep), *arrays)

    @classmethod
    def concat(cls, batches: list[Self]) -> Self:
        arrays = (np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)[1:])
        return cls(pl.concat(batch.people for batch in batches), *arrays)
