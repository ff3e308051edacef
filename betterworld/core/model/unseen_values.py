"""Count the values that a model was not trained on, so that no fallback is silent."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.columns.coders import UNSEEN, Coder
from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.values import labels
from betterworld.core.errors import counted, listing
from betterworld.core.groups import Crossed
from betterworld.core.model import Model
from betterworld.core.model.chords import ChordTable
from betterworld.core.model.predictor import LearnedScore

_MOST_NAMED = 1_000


@dataclass
class UnseenValues:
    """Counts of unseen values and groups. Those of batches merge into those of the table."""

    rows: Counter[str] = field(default_factory=Counter)
    """By column."""
    values: dict[str, Counter[str | None]] = field(default_factory=dict)
    groups: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, model: Model, people: pl.DataFrame) -> Self:
        """Count them in one batch."""
        found = cls()
        for column, coder in _coders(model).items():
            unseen = coder.encode(people) == UNSEEN
            if unseen.any():
                found.rows[column] = int(unseen.sum())
                values = labels(people.get_column(column).alias("").filter(unseen)).alias("value")
                counts = values.value_counts().sort("count", "value", descending=[True, False])
                found.values[column] = Counter(dict(counts.head(_MOST_NAMED).iter_rows()))
        table = model.correction
        if isinstance(table, ChordTable) and not all(table.known):
            group = table.groups.assign(people)
            rows = np.bincount(group[group != UNSEEN], minlength=len(table.known))
            for place in np.flatnonzero(rows * ~np.array(table.known)):
                found.groups[table.groups.names[place]] = int(rows[place])
        return found

    def merge(self, later: "UnseenValues") -> None:
        self.rows.update(later.rows)
        self.groups.update(later.groups)
        for column, values in later.values.items():
            both = self.values.get(column, Counter()) + values
            self.values[column] = Counter(dict(both.most_common(_MOST_NAMED)))

    def warnings(self, model: Model) -> list[str]:
        said = [
            f'Column "{column}" has values that training did not, in '
            f"{counted(self.rows[column], 'row')}: {_named(values)}. {_fallback(model, column)}"
            for column, values in self.values.items()
        ]
        if self.groups:
            said.append(
                f"Training had nobody in the groups of {counted(self.groups.total(), 'row')}: "
                f"{_tallied(self.groups)}. They get the average correction."
            )
        return said


def _coders(model: Model) -> dict[str, Coder]:
    base = model.real.base
    features = base.features if isinstance(base, LearnedScore) else ()
    coders = (*(f.categories for f in features if f.categories), *model.cohorts.coders)
    return {coder.column: coder for coder in coders}


def _fallback(model: Model, column: str) -> str:
    table = model.correction
    if isinstance(table, ChordTable) and column in table.columns:
        correction = "the average" if isinstance(table.groups, Crossed) else "no"
        return f"They are scored from their other columns, with {correction} correction."
    return "They are scored from their other columns."


def _named(values: Counter[str | None]) -> str:
    shown = quotable({value: rows for value, rows in values.items() if value is not None})
    named: Counter[str] = Counter()
    for value, rows in values.items():
        if value is None:
            named["a missing value"] = rows
        else:
            named[f'"{value}"' if shown[value] == value else f'some like "{shown[value]}"'] += rows
    return _tallied(named)


def _tallied(counts: Counter[str]) -> str:
    return listing(f"{name} ({rows:,})" for name, rows in counts.most_common())
