"""What scoring notices about its input: counts for each batch, which merge in order."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from betterworld.core.columns.changes import Change, ColumnChanges
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.totals import refuse_totals
from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError, counted, listing
from betterworld.core.model import Model
from betterworld.core.model.unseen_values import AS_TYPICAL, UnseenValues

_MOST_MESSAGES = 8
_ROUNDING = 1e-6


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
            checks.improper = int(
                np.count_nonzero(~((given >= -_ROUNDING) & (given <= 1 + _ROUNDING)))
            )
        return checks

    def merge(self, later: "InputChecks") -> None:
        self.unseen.merge(later.unseen)
        self.changes.merge(later.changes)
        self.improper += later.improper

    def changes_in(
        self,
        model: Model,
        profiles: Mapping[str, ColumnProfile],
        allowed: Collection[str],
        strict: bool = False,
    ) -> list[Change]:
        """How the columns differ from training's, now that the counts cover the whole table.

        If `strict` every change counts as broken, but none does in an `allowed` column. Raises
        InputError if some rows cannot be scored at all.
        """
        allowed = [allowed] if isinstance(allowed, str) else allowed
        refuse_totals({name: s for name, s in self.changes.sums.items() if name not in allowed})
        if (score := model.real.given) and self.improper:
            raise InputError(
                f'Score column "{score.column}" is missing, NaN or outside 0 to 1 in '
                f"{counted(self.improper, 'row')}. It must be a probability, as in training: "
                "divide a percentage by 100, and fill or remove rows that have none.",
                column=score.column,
            )
        found = list(self.unseen.found(model, profiles, self.changes.rows))
        recoded = {change.column for change in found if change.broken}
        for rate, change in self.changes.found(profiles):
            if rate.event == "missing" and not change.broken:
                if None in self.unseen.values.get(change.column, ()):
                    continue
                if change.column in dict(model.typical):
                    change = replace(change, message=f"{change.message} {AS_TYPICAL}")
            if change.column not in recoded:
                found.append(change)
        return [replace(c, broken=(c.broken or strict) and c.column not in allowed) for c in found]

    def warnings(
        self,
        model: Model,
        profiles: Mapping[str, ColumnProfile],
        allowed: Collection[str],
        strict: bool,
    ) -> list[str]:
        """The warnings for scores that may be handed out, or else an InputError."""
        found = self.changes_in(model, profiles, allowed, strict)
        if refused := [change for change in found if change.broken]:
            lines = [
                f"{'Strict scoring' if strict else 'Scoring'} refuses columns unlike training's.",
                *messages(refused),
                allowing(refused),
            ]
            raise InputError("\n".join(lines), column=refused[0].column)
        return messages(found)


def messages(changes: list[Change]) -> list[str]:
    """The changes in words, of which only the first few are given in full."""
    others = [f'"{change.column}"' for change in changes[_MOST_MESSAGES:]]
    rest = [f"These columns differ from training too: {listing(others, 30)}."] if others else []
    return [change.message for change in changes[:_MOST_MESSAGES]] + rest


def allowing(changes: list[Change]) -> str:
    """The sentence that says how to accept these changes."""
    name = json.dumps(changes[0].column, ensure_ascii=False)
    return (
        f"If a change is real, retrain, or accept it with --allow-changed {name} (in Python, "
        f"allow_changed=[{name}])."
    )
