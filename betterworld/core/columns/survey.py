"""The survey that makes a codebook: each column's values or quantiles, a batch at a time."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns import doubts
from betterworld.core.columns.codebook import MOST_CATEGORIES, Codebook, Column
from betterworld.core.columns.coders import Bands, Categories, Coder
from betterworld.core.columns.doubts import Doubt
from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.totals import Sum, totals_warnings
from betterworld.core.columns.values import Kind, folded, kind_of, labels, numbers
from betterworld.core.errors import listing

FEW_NUMBERS = 12
"""A numeric column with no more values than this is grouped by value, not cut into bands."""
QUANTILES = (0.25, 0.5, 0.75)
_KEPT_A_BATCH = 4_000
_KEPT_BATCHES = 32
_KEPT_CELLS = 200


@dataclass
class Survey:
    """What the columns hold. Call `add` with each batch of people in order, then `codebook`."""

    categorical: Collection[str] = ()
    rows: int = 0
    _columns: dict[str, "_ColumnSurvey"] = field(default_factory=dict)

    def add(self, people: pl.DataFrame) -> None:
        self.merge(self.of(people))

    def of(self, people: pl.DataFrame) -> "Survey":
        """The survey of one batch alone, for `merge`. Any thread may call this."""
        columns = {}
        for column in people:
            kind = kind_of(column.dtype)
            exact = column.name in self.categorical
            columns[column.name] = _ColumnSurvey(kind, exact or kind in ("text", "boolean"), exact)
            columns[column.name].see(column.alias("value"))
        return Survey(self.categorical, people.height, columns)

    def merge(self, later: "Survey") -> None:
        self.rows += later.rows
        for name, seen in later._columns.items():
            if self._columns.setdefault(name, seen) is not seen:
                self._columns[name].merge(seen)

    def codebook(self, features: Iterable[str]) -> tuple[Codebook, list[str]]:
        """The codebook, with warnings of features left out, respellings and a row of totals."""
        columns = {name: seen.column(name) for name, seen in self._columns.items()}
        kept, warnings = [], []
        for name in features:
            seen = self._columns[name]
            if seen.values is not None and not seen.values:
                warnings.append(f'Column "{name}" has no values, so the model leaves it out.')
            elif seen.categorical and seen.names_people(self.rows):
                # Its values would say who was in the table, and could not generalise.
                count = f"over {MOST_CATEGORIES:,}" if seen.values is None else len(seen.values)
                warnings.append(
                    f'Column "{name}" has {count} different values in {self.rows:,} rows, like a '
                    "name or an id, so the model leaves it out. Add it to data.ignore, or merge "
                    "its values."
                )
            else:
                kept.append(name)
        for name, seen in self._columns.items():
            if not seen.names_people(self.rows) and (respelled := seen.respelled()):
                shown = quotable(seen.values or {})
                # Another spelling of a code is no more private than the code.
                shown |= {rare: rare for rare, usual in respelled.items() if shown[usual] == usual}
                pairs = listing((f"{shown[a]!r} as {shown[b]!r}" for a, b in respelled.items()), 3)
                warnings.append(
                    f'Column "{name}" spells some values in several ways, so it is read with '
                    f"{pairs}. To keep them apart, list it in data.categorical."
                )
        warnings += totals_warnings({name: seen.sum for name, seen in self._columns.items()})
        return Codebook(columns, tuple(kept)), warnings

    def doubts(self, features: Collection[str], grouped: Collection[str]) -> dict[str, Doubt]:
        """The columns that may be misread, given which are features and which define groups."""
        found = (
            (name, seen.doubt(name, name in features, name in grouped))
            for name, seen in self._columns.items()
        )
        return {name: doubt for name, doubt in found if doubt}


@dataclass
class _ColumnSurvey:
    """What one column holds, in one batch or in all so far."""

    kind: Kind
    categorical: bool
    exact: bool
    missing: bool = False
    values: Counter[str] | None = None
    """None once there are too many. Only the counts of categories are true."""
    sample: list[tuple[Floats, float]] = field(default_factory=list)
    sum: Sum = field(default_factory=Sum)
    future: int = 0
    """How many dates are still to come."""
    numbers_rows: bool = False
    """Whether it counted the rows of the first batch."""
    cells: list[str] = field(default_factory=list)
    """A sample of the text, from the first batch that has many different values."""

    def see(self, column: pl.Series) -> None:
        present = column.drop_nulls() if column.has_nulls() else column
        if column.dtype.is_float() and np.isnan(present.to_numpy()).any():
            present = present.drop_nans()
        self.missing = len(present) < len(column)
        if self.categorical:
            values, counts = present.value_counts()
            if len(values) <= MOST_CATEGORIES:
                self.values = Counter(dict(zip(labels(values), counts, strict=True)))
            if self.kind == "text" and len(values) > FEW_NUMBERS:
                self.cells = labels(present[:: len(present) // _KEPT_CELLS + 1]).to_list()
            return
        # Sorting 32-bit values as they are is twice as fast.
        measures = present.to_numpy() if present.dtype == pl.Float32 else numbers(present)
        ordered = np.sort(measures)
        distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
        if distinct <= FEW_NUMBERS:
            self.values = Counter(labels(present.unique()))
        if self.kind == "date":
            self.future = doubts.days_to_come(ordered)
        else:
            self.sum = Sum.of(ordered)
            self.numbers_rows = doubts.numbers_rows(measures, ordered, int(distinct))
        if len(ordered):
            # Evenly spaced order statistics stand for the batch, whatever the order of its rows.
            kept = min(len(ordered), _KEPT_A_BATCH)
            picks = ((np.arange(kept) + 0.5) * len(ordered) / kept).astype(np.int64)
            self.sample.append((ordered[picks].astype(np.float64), len(ordered) / kept))

    def merge(self, later: "_ColumnSurvey") -> None:
        self.missing |= later.missing
        self.sum += later.sum
        self.future += later.future
        self.cells = self.cells or later.cells
        if self.values is not None and later.values is not None:
            self.values.update(later.values)
        most = MOST_CATEGORIES if self.categorical else FEW_NUMBERS
        if later.values is None or len(self.values or ()) > most:
            self.values = None
        self.sample += later.sample
        if len(self.sample) > _KEPT_BATCHES:
            rows = sum(len(kept) * weight for kept, weight in self.sample)
            shares = (np.arange(_KEPT_A_BATCH) + 0.5) / _KEPT_A_BATCH
            self.sample = [(self._quantiles(shares), rows / _KEPT_A_BATCH)]

    def doubt(self, name: str, is_feature: bool, is_grouped: bool) -> Doubt | None:
        if self.future:
            return doubts.future_doubt(name, self.future)
        if self.numbers_rows and is_feature:
            return doubts.counter_doubt(name)
        if self.kind == "number" and self.sample and self.values is None:
            return doubts.number_doubt(name, np.hstack([s for s, _ in self.sample]), is_grouped)
        return None if self.exact else doubts.text_doubt(name, self.cells)

    def names_people(self, rows: int) -> bool:
        """Whether it has so many categories that they may be names or ids."""
        return self.values is None or len(self.values) > max(rows / 2, 50)

    def respelled(self) -> dict[str, str]:
        """Each rarer spelling of a value, such as "male" beside "Male", with the commonest."""
        if self.exact or self.kind != "text" or self.values is None:
            return {}
        usual: dict[str, str] = {}
        ranked = sorted(self.values.items(), key=lambda seen: (-seen[1], seen[0]))
        return {v: first for v, _ in ranked if (first := usual.setdefault(folded(v), v)) != v}

    def column(self, name: str) -> Column:
        coder: Coder | None = None
        if self.values is not None:
            values = self.values.keys() - self.respelled().keys()
            ordered = sorted(sorted(values), key=float if self.kind == "number" else str)
            coder = Categories(name, (*ordered, *([None] if self.missing else [])))
        elif not self.categorical:
            coder = Bands(name, self._edges(), self.missing, dates=self.kind == "date")
        return Column(self.kind, self.categorical, coder)

    def _quantiles(self, shares: Floats) -> Floats:
        values = np.concatenate([kept for kept, _ in self.sample])
        weights = np.concatenate([np.full(len(kept), weight) for kept, weight in self.sample])
        return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))

    def _edges(self) -> tuple[float, ...]:
        values = np.concatenate([kept for kept, _ in self.sample])
        cuts = self._quantiles(np.array(QUANTILES))
        # A column that is mostly its least value is cut just above it, so that no band is empty.
        above = values[values > values.min()]
        cuts = np.unique(np.maximum(cuts, above.min()) if len(above) else cuts)
        if self.kind == "date":
            return tuple(cuts.tolist())
        # Short edges read well, and do not quote anybody's exact value.
        for digits in range(3, 16):
            short = [float(f"{cut:.{digits}g}") for cut in cuts]
            moved = np.abs(np.array(short) - cuts).max()
            if len(set(short)) == len(cuts) and min(short) > values.min():
                spread = np.ptp(cuts) if len(cuts) > 1 else abs(cuts[0] - values.min())
                if moved <= 0.01 * spread:
                    return tuple(short)
        return tuple(cuts.tolist())
