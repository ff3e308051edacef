"""What scoring notices about its input: counts for each batch, which merge in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betterworld.core.columns.changes import ColumnChanges
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError, counted
from betterworld.core.model import Model
from betterworld.core.model.unseen_values import UnseenValues


@dataclass
class InputChecks:
    """The findings of one batch, or of all so far."""

    unseen: UnseenValues = field(default_factory=UnseenValues)
    changes: ColumnChanges = field(default_factory=ColumnChanges)
    improper: int = 0
    """The rows whose existing score is no probability. A batch with any cannot be scored."""

    @classmethod
    def of(
        cls, model: Model, profiles: Mapping[str, ColumnProfile], people: pl.DataFrame
    ) -> "InputChecks":
        checks = cls(UnseenValues.of(model, people), ColumnChanges.of(profiles, people))
        if score := model.real.given:
            given = numbers(people.get_column(score.column))
            checks.improper = int(np.count_nonzero(~((given >= 0) & (given <= 1))))
        return checks

    def merge(self, later: "InputChecks") -> None:
        self.unseen.merge(later.unseen)
        self.changes.merge(later.changes)
        self.improper += later.improper

    def warnings(
        self, model: Model, profiles: Mapping[str, ColumnProfile], strict: bool
    ) -> list[str]:
        """The warnings; or the error, now that its counts cover the whole table."""
        if (score := model.real.given) and self.improper:
            raise InputError(
                f'Score column "{score.column}" is missing, NaN or outside 0 to 1 in '
                f"{counted(self.improper, 'row')}. It must be a probability, as in training: "
                "divide a percentage by 100, and fill or remove rows that have none."
            )
        found = [*self.unseen.warnings(model), *self.changes.warnings(profiles, self.unseen.rows)]
        if strict and found:
            raise InputError("\n".join(["Strict scoring refuses rows unlike training's.", *found]))
        return found
