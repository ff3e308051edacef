"""Check the rows being scored for unseen values, changed columns and invalid input scores."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betterworld.core.columns.changes import ColumnChanges
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.totals import refuse_totals
from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.core.model import Model
from betterworld.core.model.unseen_values import UnseenValues

_MOST_MESSAGES = 8


@dataclass
class InputChecks:
    """Counts of unseen values, column changes and invalid scores, mergeable across batches."""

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
            checks.improper = int(np.count_nonzero(~score.accepts(given)))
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
    ) -> list[Finding]:
        """Report how the scored columns differ from training's, once every batch is counted.

        If `strict` every change is a failure, but none is in an `allowed` column. Raises
        InputError if some rows cannot be scored at all.
        """
        allowed = [allowed] if isinstance(allowed, str) else allowed
        refuse_totals({name: s for name, s in self.changes.sums.items() if name not in allowed})
        if (score := model.real.given) and self.improper:
            scale = "in points" if score.points else "a probability"
            raise InputError(
                f'Score column "{score.column}" is missing, NaN or '
                f"{'infinite' if score.points else 'outside 0 to 1'} in "
                f"{counted(self.improper, 'row')}. It must be {scale}, as in training: "
                f"{'' if score.points else 'divide a percentage by 100, and '}fill or remove rows "
                "that have none.",
                column=score.column,
            )
        found = list(self.unseen.found(model, profiles, self.changes.rows))
        recoded = {change.subject for change in found if change.severity == "failure"}
        for change in self.changes.found(profiles):
            if change.code == "column_missing" and change.severity != "failure":
                if None in self.unseen.values.get(str(change.subject), ()):
                    continue
                change.figures["typical"] = change.subject in dict(model.typical)
            if change.subject not in recoded:
                found.append(change)
        return [
            c.at("warning") if c.subject in allowed else c.at("failure") if strict else c
            for c in found
        ]


def first_few(changes: list[Finding]) -> list[Finding]:
    """Shorten a list of column changes to a few warnings, and one that names the other columns."""
    others = [change.subject for change in changes[_MOST_MESSAGES:]]
    rest = [Finding.of("more_changed_columns", columns=others)] if others else []
    return [change.at("warning") for change in changes[:_MOST_MESSAGES]] + rest


def refused_columns(changes: list[Finding]) -> list[Finding]:
    """A list of one failure naming all columns too changed to score; empty if there are none."""
    if not (names := [change.subject for change in changes if change.severity == "failure"]):
        return []
    literal = json.dumps(names[0], ensure_ascii=False)
    return [Finding.of("columns_refused", names[0], columns=names, literal=literal).at("failure")]
