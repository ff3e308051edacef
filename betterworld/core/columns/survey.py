"""Scan a table in batches for each column's values or quantiles, to decide how to encode it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from math import inf, log10

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns import doubts
from betterworld.core.columns.bands import QuantileSample
from betterworld.core.columns.codebook import MOST_CATEGORIES, Codebook, Column
from betterworld.core.columns.coders import Bands, Categories, Coder
from betterworld.core.columns.holders import FEWEST_HOLDERS, Holders, add_holders, holders_of
from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.repeats import Hashes
from betterworld.core.columns.totals import Sum
from betterworld.core.columns.values import Kind, folded, kind_of, labels, numbers
from betterworld.core.findings import Finding

FEW_NUMBERS = 12
"""A numeric column with no more values than this is grouped by value, not cut into bands."""
FEW_CODES = 20
"""Likewise a column of whole numbers that defines groups, since they may be codes."""
_MANY_CATEGORIES = 50
_MOST_COPIES = 100
"""More equal rows than this are taken for different people."""
_KEPT_CELLS = 200


@dataclass
class Survey:
    """Collects each column's values or quantiles. `add` batches in order, then call `codebook`."""

    categorical: Collection[str] = ()
    has_ids: bool = False
    """Whether people are told apart by an id, and not by the values in their rows."""
    rows: int = 0
    _columns: dict[str, "_ColumnSurvey"] = field(default_factory=dict)

    def add(self, people: pl.DataFrame) -> None:
        """Add a batch that has one row for each person."""
        self.merge(self.of(people, np.arange(len(people), dtype=np.uint64) + np.uint64(self.rows)))

    def of(self, people: pl.DataFrame, persons: Hashes, weight: Floats | None = None) -> "Survey":
        """A new survey of one batch alone, to `merge`, given each row's person. Thread-safe."""
        weights: Floats | float = 1.0
        if weight is not None and len(weight):
            weights = weight if np.ptp(weight) else float(weight[0])
        columns = {}
        for column in people:
            kind = kind_of(column.dtype)
            exact = column.name in self.categorical
            columns[column.name] = _ColumnSurvey(kind, exact or kind in ("text", "boolean"), exact)
            columns[column.name].see(column.alias("value"), persons, weights)
        return Survey(self.categorical, self.has_ids, people.height, columns)

    def merge(self, later: "Survey") -> None:
        self.rows += later.rows
        for name, seen in later._columns.items():
            if self._columns.setdefault(name, seen) is not seen:
                self._columns[name].merge(seen)

    @property
    def sums(self) -> dict[str, Sum]:
        """Each column's sum and largest value, which serve to detect a row of totals."""
        return {name: seen.sum for name, seen in self._columns.items()}

    def codebook(
        self, features: Iterable[str], grouped: Collection[str] = ()
    ) -> tuple[Codebook, list[Finding]]:
        """Decide each column's encoding, and warn of features left out or pooled, and respellings.

        It lists a rare value only for the `grouped` columns, whose values the study asks about.
        """
        rare = self._rare_values()
        columns = {n: c.column(n, n in grouped, rare[n]) for n, c in self._columns.items()}
        kept, warnings = [], []
        for name in features:
            seen = self._columns[name]
            if flaw := seen.flaw(name, self.rows, rare[name]):
                warnings.append(flaw)
                continue
            kept.append(name)
            rows = sum(rare[name].values())
            if seen.categorical and rows > max(self.rows / 20, _MANY_CATEGORIES):
                pooled = Finding.of("rare_values_pooled", name, fewest=FEWEST_HOLDERS, rows=rows)
                warnings.append(pooled)
        for name, seen in self._columns.items():
            respelled = {a: b for a, b in seen.respelled().items() if b not in rare[name]}
            if respelled and not seen.flaw(name, self.rows, rare[name]):
                shown = quotable(seen.values or {})
                # Another spelling of a code is no more private than the code.
                shown |= {odd: odd for odd, usual in respelled.items() if shown[usual] == usual}
                pairs = {shown[odd]: shown[usual] for odd, usual in list(respelled.items())[:3]}
                more = max(len(respelled) - 3, 0)
                warnings.append(Finding.of("several_spellings", name, spellings=pairs, more=more))
        return Codebook(columns, tuple(kept)), warnings

    def doubts(self, features: Collection[str], grouped: Collection[str]) -> dict[str, Finding]:
        """By column, a warning if it may be misread, as dates held as text or a row counter are."""
        found = (
            (name, seen.doubt(name, name in features, name in grouped))
            for name, seen in self._columns.items()
        )
        return {name: doubt for name, doubt in found if doubt}

    def misread(
        self, features: Collection[str], grouped: Collection[str], corrected: Collection[str]
    ) -> Iterator[Finding]:
        """Yield faults: dates or amounts read as categories, and address-like or ambiguous groups.

        `corrected` are those of the `grouped` columns that the correction names.
        """
        for name, seen in self._columns.items():
            if name in corrected and seen.is_listed(True) and not seen.is_listed(False):
                yield Finding.of("codes_or_measurement", name, values=len(seen.values or ()))
            if name in grouped and doubts.are_addresses(seen.cells):
                yield Finding.of("address_groups", name)
            many = seen.values is None or len(seen.values) > _MANY_CATEGORIES
            doubt = name in features and many and doubts.text_doubt(name, seen.cells, refused=True)
            if doubt and not (seen.exact or doubts.are_codes(name, seen.values or seen.cells)):
                yield doubt

    def _rare_values(self) -> dict[str, dict[str, int]]:
        """By column, the values that too few people hold, each with its rows.

        With no id, equal rows are one person's. But they are not if the other columns have so few
        combinations that different people are often equal.
        """
        digits = {name: seen.digits() for name, seen in self._columns.items()}
        in_all, rare = sum(digits.values()), {}
        for name, seen in self._columns.items():
            enough_rows = FEWEST_HOLDERS if in_all - digits[name] < 3 else _MOST_COPIES
            rare[name] = seen.rare(inf if self.has_ids else enough_rows)
        return rare


@dataclass
class _ColumnSurvey:
    """What one column holds, in one batch or in all so far."""

    kind: Kind
    categorical: bool
    exact: bool
    missing: bool = False
    values: Counter[str] | None = None
    """The rows that hold each value. None once there are too many values."""
    holders: Holders = field(default_factory=dict)
    sample: QuantileSample = field(default_factory=QuantileSample)
    sum: Sum = field(default_factory=Sum)
    future: int = 0
    """How many dates are still to come."""
    numbers_rows: bool = False
    """Whether it counted the rows of the first batch."""
    cells: list[str] = field(default_factory=list)
    """A sample of the text, from the first batch that has many different values."""

    def see(self, column: pl.Series, persons: Hashes, weight: Floats | float) -> None:
        if column.dtype.is_float() and column.is_nan().any():
            column = column.fill_nan(None)
        self.missing = column.has_nulls()
        present = column.drop_nulls() if self.missing else column
        if self.categorical or self._measure(column, weight) <= FEW_CODES:
            values, counts = present.value_counts()
            if len(values) <= MOST_CATEGORIES:
                self.values = Counter(dict(zip(labels(values), counts, strict=True)))
                self.holders = holders_of(column, persons, len(values))
            if self.kind == "text" and len(values) > FEW_NUMBERS:
                self.cells = labels(present[:: len(present) // _KEPT_CELLS + 1]).to_list()

    def _measure(self, column: pl.Series, weight: Floats | float) -> int:
        """Survey numbers or dates, and count the different ones."""
        # Sorting 32-bit values as they are is twice as fast.
        every = column.to_numpy() if column.dtype == pl.Float32 else numbers(column)
        measures = every[~np.isnan(every)] if self.missing else every
        if isinstance(weight, float):
            ordered = np.sort(measures)
        else:
            order = np.argsort(every)[: len(measures)]
            ordered, weight = every[order], weight[order]
        distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if self.kind == "date":
            self.future = doubts.days_to_come(ordered)
        else:
            self.sum = Sum.of(every)
            self.numbers_rows = doubts.numbers_rows(measures, ordered, distinct)
        self.sample = QuantileSample.of(ordered, weight)
        return distinct

    def merge(self, later: "_ColumnSurvey") -> None:
        self.missing |= later.missing
        self.sum += later.sum
        self.future += later.future
        self.cells = self.cells or later.cells
        self.sample.merge(later.sample)
        if self.values is not None and later.values is not None:
            self.values.update(later.values)
            add_holders(self.holders, later.holders)
        most = MOST_CATEGORIES if self.categorical else FEW_CODES
        if later.values is None or len(self.values or ()) > most:
            self.values, self.holders = None, {}

    def doubt(self, name: str, is_feature: bool, is_grouped: bool) -> Finding | None:
        if self.future:
            return doubts.future_doubt(name, self.future, float(self.sample.values.min()))
        if self.numbers_rows and is_feature:
            return Finding.of("row_counter", name)
        if self.kind == "number" and not (self.categorical or self.is_listed(False)):
            return doubts.number_doubt(name, self.sample.values, is_grouped)
        return None if self.exact else doubts.text_doubt(name, self.cells)

    def digits(self) -> float:
        """log₁₀ of the number of different values, at least."""
        return log10(MOST_CATEGORIES if self.values is None else len(self.values) or 1)

    def rare(self, enough_rows: float) -> dict[str, int]:
        """The values that too few people and rows have, with their rows. Spellings count as one."""
        usual, rows, holders = self.respelled(), Counter[str](), Holders()
        for value, count in (self.values or {}).items():
            rows[usual.get(value, value)] += count
            add_holders(holders, {usual.get(value, value): self.holders[value]})
        few = (value for value, people in holders.items() if len(people) < FEWEST_HOLDERS)
        return {value: rows[value] for value in few if rows[value] < enough_rows}

    def flaw(self, name: str, rows: int, rare: Collection[str]) -> Finding | None:
        """A warning if the column is no usable feature: empty, identifying or all rare values."""
        if self.values is not None and not self.values:
            return Finding.of("empty_column", name)
        if not self.categorical:
            return None
        if doubts.are_addresses(self.cells):
            return Finding.of("address_column", name)
        if self.values is None or len(self.values) > max(rows / 2, _MANY_CATEGORIES):
            count, over = len(self.values or ()) or MOST_CATEGORIES, self.values is None
            return Finding.of("identifying_column", name, values=count, over=over, rows=rows)
        if len(rare) + len(self.respelled()) == len(self.values):
            return Finding.of("only_rare_values", name, fewest=FEWEST_HOLDERS)
        return None

    def respelled(self) -> dict[str, str]:
        """Each rarer spelling of a value, such as "male" beside "Male", with the commonest."""
        if self.exact or self.kind != "text" or self.values is None:
            return {}
        usual: dict[str, str] = {}
        ranked = sorted(self.values.items(), key=lambda seen: (-seen[1], seen[0]))
        return {v: first for v, _ in ranked if (first := usual.setdefault(folded(v), v)) != v}

    def column(self, name: str, is_grouped: bool, rare: Collection[str]) -> Column:
        coder: Coder | None = None
        if self.values is not None and self.is_listed(is_grouped):
            values = self.values.keys() - self.respelled().keys() - set(() if is_grouped else rare)
            ordered = sorted(sorted(values), key=float if self.kind == "number" else str)
            coder = Categories(name, (*ordered, *([None] if self.missing else [])))
        elif not self.categorical:
            dates = self.kind == "date"
            coder = Bands(name, self.sample.edges(shortened=not dates), self.missing, dates)
        pooled = tuple(sorted(rare)) if is_grouped and self.categorical else ()
        return Column(self.kind, self.categorical, coder, pooled)

    def is_listed(self, is_grouped: bool) -> bool:
        """Whether the column is encoded with one code per value, rather than cut into bins."""
        if self.values is None:
            return False
        may_be_codes = is_grouped and all(value.lstrip("-").isdigit() for value in self.values)
        return self.categorical or may_be_codes or len(self.values) <= FEW_NUMBERS
