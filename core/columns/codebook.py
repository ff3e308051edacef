"""What training learns about each column, gathered a batch at a time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns.coders import Bands, Categories, Coder
from betterworld.core.columns.values import Kind, kind_of, labels, numbers
from betterworld.core.errors import InputError

MOST_CATEGORIES = 10_000
FEW_NUMBERS = 12
"""A numeric column with no more values than this is grouped by value, not cut into bands."""
QUANTILES = (0.25, 0.5, 0.75)
_KEPT_A_BATCH = 4_000


@dataclass(frozen=True)
class Column:
    """`categorical` tells a learner that the values have no order. `coder` is None for text
    with more than MOST_CATEGORIES values."""

    kind: Kind
    categorical: bool
    coder: Coder | None


@dataclass(frozen=True)
class Codebook:
    """The user's columns that a study reads, and which of them a model may learn from."""

    columns: dict[str, Column]
    features: tuple[str, ...]

    def coder(self, name: str) -> Coder:
        coder = self.columns[name].coder
        if coder is None:
            raise InputError(
                f'Column "{name}" has more than {MOST_CATEGORIES:,} different values, too many to '
                "group people by. Merge its values, or use a coarser column."
            )
        return coder

    def coders(self, names: Iterable[str]) -> tuple[Coder, ...]:
        return tuple(self.coder(name) for name in names)


@dataclass
class Survey:
    """Call `add` with every batch of people, in order, and then `codebook`."""

    categorical: Collection[str] = ()
    rows: int = 0
    _columns: dict[str, "_Seen"] = field(default_factory=dict)

    def add(self, people: pl.DataFrame) -> None:
        self.rows += people.height
        for column in people:
            kind = kind_of(column.dtype)
            unordered = kind in ("text", "boolean") or column.name in self.categorical
            self._columns.setdefault(column.name, _Seen(kind, unordered)).add(column)

    def codebook(self, features: Iterable[str]) -> tuple[Codebook, list[str]]:
        """The codebook, and a warning for each feature that it leaves out."""
        columns = {name: seen.column(name) for name, seen in self._columns.items()}
        kept, warnings = [], []
        for name in features:
            seen = self._columns[name]
            if not seen.categorical:
                kept.append(name)
            elif seen.values is None or len(seen.values) > max(self.rows / 2, 50):
                # Its values would say who was in the table, and could not generalise.
                count = f"over {MOST_CATEGORIES:,}" if seen.values is None else len(seen.values)
                warnings.append(
                    f'Column "{name}" has {count} different values in {self.rows:,} rows, like a '
                    "name or an id, so the model leaves it out. Add it to data.ignore, or merge "
                    "its values."
                )
            else:
                kept.append(name)
        return Codebook(columns, tuple(kept)), warnings


@dataclass
class _Seen:
    kind: Kind
    categorical: bool
    missing: bool = False
    values: set[str] | None = field(default_factory=set)
    sample: list[tuple[Floats, float]] = field(default_factory=list)

    def add(self, column: pl.Series) -> None:
        present = (column.drop_nans() if column.dtype.is_float() else column).drop_nulls()
        self.missing |= len(present) < len(column)
        if self.values is not None:
            self.values.update(labels(present.unique().head(MOST_CATEGORIES + 1)))
            if len(self.values) > (MOST_CATEGORIES if self.categorical else FEW_NUMBERS):
                self.values = None
        if not self.categorical and len(present):
            # Evenly spaced order statistics stand for the batch, whatever the order of its rows.
            ordered = np.sort(numbers(present))
            kept = min(len(ordered), _KEPT_A_BATCH)
            picks = ((np.arange(kept) + 0.5) * len(ordered) / kept).astype(np.int64)
            self.sample.append((ordered[picks], len(ordered) / kept))

    def column(self, name: str) -> Column:
        coder: Coder | None = None
        if self.values is not None:
            ordered = sorted(self.values, key=float if self.kind == "number" else str)
            coder = Categories(name, (*ordered, *([None] if self.missing else [])))
        elif not self.categorical:
            coder = Bands(name, self._edges(), self.missing, dates=self.kind == "date")
        return Column(self.kind, self.categorical, coder)

    def _edges(self) -> tuple[float, ...]:
        values = np.concatenate([kept for kept, _ in self.sample])
        weights = np.concatenate([np.full(len(kept), weight) for kept, weight in self.sample])
        cuts = np.quantile(values, QUANTILES, weights=weights, method="inverted_cdf")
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
