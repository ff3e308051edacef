"""Count the values that a model was not trained on, so that no fallback is silent."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.columns.coders import UNSEEN, Coder
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.values import labels
from betterworld.core.findings import Finding
from betterworld.core.groups import Crossed
from betterworld.core.model import Model
from betterworld.core.model.chords import ByGroup

_MOST_NAMED = 1_000


@dataclass
class UnseenValues:
    """Counts of the values and groups that training never saw, mergeable across batches."""

    rows: Counter[str] = field(default_factory=Counter)
    """By column."""
    values: dict[str, Counter[str | None]] = field(default_factory=dict)
    groups: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, model: Model, people: pl.DataFrame) -> Self:
        """Count the values and groups in one batch that the model was not trained on."""
        found = cls()
        for column, coder in coders_of(model).items():
            unseen = coder.encode(people) == UNSEEN
            if unseen.any():
                found.rows[column] = int(unseen.sum())
                values = labels(people.get_column(column).alias("").filter(unseen)).alias("value")
                counts = values.value_counts().sort("count", "value", descending=[True, False])
                found.values[column] = Counter(dict(counts.head(_MOST_NAMED).iter_rows()))
        table = model.correction
        if isinstance(table, ByGroup) and not all(table.known):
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

    def found(
        self, model: Model, profiles: Mapping[str, ColumnProfile], rows: int
    ) -> Iterator[Finding]:
        """Yield a warning or failure per column with unseen values, and one for unseen groups."""
        for column, values in self.values.items():
            count, profile = self.rows[column], profiles.get(column)
            rare = bool(profile and profile.unseen)
            figures = {"rows": count, "values": _named(values), "rare": rare}
            if profile and profile.is_recoded(count, max(values.values()), rows):
                yield Finding.of("column_recoded", column, **figures).at("failure")
            else:
                fallback = _fallback(model, column, values)
                yield Finding.of("unseen_values", column, **figures, **fallback)
        if self.groups:
            figures = {"rows": self.groups.total(), "groups": _tallied(self.groups)}
            yield Finding.of("unseen_groups", model.group_columns[0], **figures)


def coders_of(model: Model) -> dict[str, Coder]:
    """The encoder of each column that the model reads as categories or as numeric bins."""
    features = (feature for learner in model.learners for feature in learner.features)
    coders = (*(f.categories for f in features if f.categories), *model.cohorts.coders)
    return {coder.column: coder for coder in coders}


def _fallback(model: Model, column: str, values: Counter[str | None]) -> dict[str, bool]:
    """Flags for how the model treats a column's unseen values: imputed, averaged or uncorrected."""
    table, typical = model.correction, None in values and column in dict(model.typical)
    groups = table.groups if isinstance(table, ByGroup) and column in table.columns else None
    return {
        "typical": typical,
        "only_typical": typical and len(values) == 1,
        "averaged": isinstance(groups, Crossed),
        "uncorrected": groups is not None and not isinstance(groups, Crossed),
    }


def _named(values: Counter[str | None]) -> list[str]:
    shown = quotable({value: rows for value, rows in values.items() if value is not None})
    named: Counter[str] = Counter()
    for value, rows in values.items():
        if value is None:
            named["a missing value"] = rows
        else:
            named[f'"{value}"' if shown[value] == value else f'some like "{shown[value]}"'] += rows
    return _tallied(named)


def _tallied(counts: Counter[str]) -> list[str]:
    return [f"{name} ({rows:,})" for name, rows in counts.most_common()]
