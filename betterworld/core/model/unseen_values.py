"""Count the values that a model was not trained on, so that no fallback is silent."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betterworld.core.columns.coders import UNSEEN, Coder
from betterworld.core.columns.values import labels
from betterworld.core.errors import counted, listing
from betterworld.core.groups import Crossed
from betterworld.core.model import Model
from betterworld.core.model.chords import ChordTable
from betterworld.core.model.predictor import LearnedScore

_MOST_NAMED = 1_000


@dataclass
class UnseenValues:
    """Call `add` with every batch that is scored, and then `warnings`."""

    model: Model
    _rows: Counter[str] = field(default_factory=Counter)
    _values: dict[str, Counter[str]] = field(default_factory=dict)
    _groups: Counter[str] = field(default_factory=Counter)

    def add(self, people: pl.DataFrame) -> None:
        for column, coder in self._coders().items():
            strange = coder.encode(people) == UNSEEN
            if strange.any():
                self._rows[column] += int(strange.sum())
                values = labels(people.get_column(column).alias("").filter(strange)).alias("value")
                counts = self._values.setdefault(column, Counter())
                for value, rows in values.value_counts().sort("value").iter_rows():
                    name = "a missing value" if value is None else f'"{value}"'
                    if name in counts or len(counts) < _MOST_NAMED:
                        counts[name] += rows
        table = self.model.correction
        if isinstance(table, ChordTable) and not all(table.known):
            group = table.groups.assign(people)
            rows = np.bincount(group[group != UNSEEN], minlength=len(table.known))
            for place in np.flatnonzero(rows * ~np.array(table.known)):
                self._groups[table.groups.names[place]] += int(rows[place])

    def warnings(self) -> list[str]:
        said = [
            f'Column "{column}" has values that training did not, in '
            f"{counted(self._rows[column], 'row')}: {_tallied(counts)}. {self._fallback(column)}"
            for column, counts in self._values.items()
        ]
        if self._groups:
            said.append(
                f"Training had nobody in the groups of {counted(self._groups.total(), 'row')}: "
                f"{_tallied(self._groups)}. They get the average correction."
            )
        return said

    def _coders(self) -> dict[str, Coder]:
        base = self.model.real.base
        features = base.features if isinstance(base, LearnedScore) else ()
        coders = (*(f.categories for f in features if f.categories), *self.model.cohorts.coders)
        return {coder.column: coder for coder in coders}

    def _fallback(self, column: str) -> str:
        table = self.model.correction
        if isinstance(table, ChordTable) and column in table.columns:
            correction = "the average" if isinstance(table.groups, Crossed) else "no"
            return f"They are scored from their other columns, with {correction} correction."
        return "They are scored from their other columns."


def _tallied(counts: Counter[str]) -> str:
    return listing(f"{name} ({rows:,})" for name, rows in counts.most_common())
