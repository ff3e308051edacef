"""Turn cells into values of a stated type, and count every one that does not fit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock

import polars as pl

from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.values import SECONDS_A_DAY, Kind, kind_of, labels
from betterworld.core.errors import counted
from betterworld.core.findings import Finding
from betterworld.core.templates import input_error
from betterworld.tables.cell_counts import Question
from betterworld.tables.cells import (
    MOMENT,
    as_numbers,
    as_truths,
    bare_numbers,
    is_marker,
    tidy,
    without,
)
from betterworld.tables.conventions import Conventions
from betterworld.tables.kinds import TYPES
from betterworld.tables.sheet import Request
from betterworld.tables.times import as_times

Piece = Sequence[tuple[Mapping[str, pl.Series], int]]
"""Stretches of cells that follow one another, each with its number of rows."""

_EXAMPLES = 20
"""Enough different cells to tell a few slips from a column of free text."""


@dataclass
class Oddities:
    """Counts, by column, of cells that were read as missing or did not fit the column's type."""

    markers: Counter[str] = field(default_factory=Counter)
    blanked: Counter[str] = field(default_factory=Counter)
    strays: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Counter[str]] = field(default_factory=dict)
    """Of the strays."""

    def merge(self, later: "Oddities") -> None:
        self.markers += later.markers
        self.blanked += later.blanked
        self.strays += later.strays
        for name, cells in later.examples.items():
            both = self.examples.get(name, Counter()) + cells
            self.examples[name] = Counter(dict(sorted(both.items())[:_EXAMPLES]))


class Converter:
    """Casts raw cells to column types. Call `convert` on each batch (any thread), then `finish`."""

    def __init__(
        self,
        types: Mapping[str, Kind | pl.DataType | None],
        request: Request,
        conventions: Conventions,
    ):
        self._types = {name: TYPES[t] if isinstance(t, str) else t for name, t in types.items()}
        self._request, self._conventions = request, conventions
        self.oddities, self._lock = Oddities(), Lock()

    def __reduce__(self) -> tuple[Callable[..., "Converter"], tuple[object, ...]]:
        # A worker's copy counts from nothing, and is only for cells that it need not parse.
        return _for_typed_cells, (self._types, self._request)

    @property
    def columns(self) -> list[str]:
        return list(self._types)

    def parses(self, declared: Mapping[str, Sequence[pl.DataType]]) -> bool:
        """Whether any column stored with these types must be parsed into numbers or dates. Their
        format is inferred from the whole table, so no worker can parse its own rows alone."""
        kinds = {name: kind_of(dtype) for name, dtype in self._types.items() if dtype}
        spelled = {name: kind for name, kind in kinds.items() if kind in ("number", "date")}
        return any(kind_of(t) != kind for name, kind in spelled.items() for t in declared[name])

    def convert(self, piece: Piece) -> pl.DataFrame:
        columns = []
        for name, dtype in self._types.items():
            stretches = [cells[name] for cells, _ in piece]
            if len({stretch.dtype for stretch in stretches}) == 1:
                stretches = [pl.concat(stretches, rechunk=True)]
            if dtype is None and (len(stretches) > 1 or stretches[0].dtype == pl.Categorical):
                stretches = [labels(stretch) for stretch in stretches]
            if dtype is not None:
                stretches = [self._column(name, stretch, dtype) for stretch in stretches]
                if len({stretch.dtype for stretch in stretches}) > 1:
                    stretches = [stretch.cast(dtype) for stretch in stretches]
            columns.append(pl.concat(stretches).alias(name))
        return pl.DataFrame(columns or None, height=sum(rows for _, rows in piece))

    def finish(self) -> list[Finding]:
        """After the last batch, raise if any cell did not fit its type, or else return warnings."""
        found = self.oddities
        if faulty := [name for name in self._types if name in found.strays][:8]:
            template = "\n".join(map(self._fault, faulty, range(8)))
            quoted = (dict.fromkeys(quotable(found.examples[name]).values()) for name in faulty)
            examples = [", ".join(map(repr, list(cells)[:3])) for cells in quoted]
            raise input_error(template, names=faulty, examples=examples, column=faulty[0])
        notes = [note for _, note in sorted(self._conventions.findings.items())]
        counts = {"missing_markers": found.markers}
        # A list that was meant for one column also blanks the others. A table by column cannot.
        if not self._request.scoring and isinstance(self._request.dialect.missing, tuple):
            counts["values_blanked"] = found.blanked
        for code, by_column in counts.items():
            if cells := {name: by_column[name] for name in self._types if by_column[name]}:
                notes.append(Finding.of(code, next(iter(cells)), cells=cells))
        return notes

    def _column(self, name: str, cells: pl.Series, dtype: pl.DataType) -> pl.Series:
        cells, kind = _simplified(name, cells, self._request.dialect.time_zone), kind_of(dtype)
        if kind == "text":
            text = cells if cells.dtype == pl.Categorical else labels(cells)
            return self._blank(name, tidy(text, coded=not self._request.missing(name)))
        if kind == "number" and cells.dtype == pl.String:
            cells = cells if (bare := bare_numbers(cells)) is None else bare
        if kind_of(cells.dtype) != kind:
            values = self._parsed(name, self._blank(name, tidy(labels(cells))), dtype)
        elif self._request.scoring and _needs_its_type(cells):
            values = cells
        elif cells.dtype == pl.Float32 and dtype == pl.Float64:
            # Through text, a 32-bit 0.7 stays 0.7, and does not become 0.699999988.
            values = cells.cast(pl.String).cast(dtype)
        else:
            values = cells.cast(dtype)
        values = self._blank(name, values)
        if values.dtype.is_float() and not values.is_finite().all():
            self._reject(name, values.filter(values.is_infinite()))
            values = values.set(~values.is_finite().fill_null(True), None)
        return values

    def _blank(self, name: str, values: pl.Series) -> pl.Series:
        kept = without(values, self._request.missing(name))
        with self._lock:
            self.oddities.blanked[name] += kept.null_count() - values.null_count()
        return kept

    def _parsed(self, name: str, text: pl.Series, dtype: pl.DataType) -> pl.Series:
        if dtype.is_numeric():
            values = text.cast(pl.Int64, strict=False)
            if values.null_count() > text.null_count() and not dtype.is_integer():
                values = self._chosen("decimal", name, text, *as_numbers(text))
                if values.null_count() > text.null_count() and self._request.scoring:
                    values = values.fill_null(as_truths(text).cast(pl.Float64))
        elif dtype == pl.Boolean:
            values = as_truths(text)
        else:
            values = self._chosen("date_format", name, text, *as_times(text, self._request.dialect))
        if values.null_count() > text.null_count():
            unread = text.filter(values.is_null()).drop_nulls()
            marked = is_marker(unread)
            self._reject(name, unread.filter(~marked))
            with self._lock:
                self.oddities.markers[name] += int(marked.sum())
        return values.cast(dtype)

    def _chosen(
        self, question: Question, name: str, text: pl.Series, *ways: pl.Series
    ) -> pl.Series:
        doubtful = text.filter((ways[0] != ways[1]).fill_null(False))
        way = 0
        if len(doubtful):
            commas = doubtful.filter(doubtful.str.contains(",", literal=True))
            way = self._conventions.reading(
                question, name, (commas if len(commas) else doubtful)[0]
            )
        return ways[way].fill_null(ways[1 - way])

    def _reject(self, name: str, strays: pl.Series) -> None:
        if len(strays):
            counts = labels(strays).alias("cell").value_counts().sort("cell").head(_EXAMPLES)
            examples = {name: Counter(dict(counts.iter_rows()))}
            with self._lock:
                self.oddities.merge(
                    Oddities(strays=Counter({name: len(strays)}), examples=examples)
                )

    def _fault(self, name: str, place: int) -> str:
        """The error template for one column's unparsable cells, as line `place` of the error."""
        kind, key = kind_of(self._types[name] or pl.String()), self._request.key
        wanted = {"number": "a finite number", "date": "a date"}.get(kind, "true or false")
        rows = counted(self.oddities.strays[name], "row")
        cures = f"Correct them, or <list them in {key('missing')}> if they stand for no value"
        if kind == "date":
            cures += f"<, or set {key('date_format')}>"
        if not (self._request.scoring or self._request.flags):
            cures += ", or list the column in <data.categorical> if it holds codes"
        return (
            f'Column "{{names[{place}]}}" needs {wanted}, but has something else in {rows}, such '
            f"as {{examples[{place}]}}. {cures}."
        )


def _for_typed_cells(types: Mapping[str, pl.DataType | None], request: Request) -> Converter:
    return Converter(types, request, Conventions.of({}, request))


def is_readable(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def _needs_its_type(cells: pl.Series) -> bool:
    """Whether a cast to Float64 could round a long integer, or push a Float32 over a bin edge."""
    if cells.dtype == pl.Int64:
        return bool(((cells >= 10**15) | (cells <= -(10**15))).any())
    return cells.dtype == pl.Float32


def _simplified(name: str, cells: pl.Series, zone: str | None) -> pl.Series:
    """The cells with durations in days, and times as a clock shows them: in this zone, or else
    in their own. Lists and bytes are refused."""
    dtype = cells.dtype
    if not is_readable(dtype):
        raise input_error(
            'Column "{column}" holds lists, records, bytes or values of mixed types. '
            "Turn it into numbers or text, or <list it in data.ignore>.",
            column=name,
        )
    if dtype == pl.Duration:
        return cells.dt.total_microseconds() / (SECONDS_A_DAY * 1e6)
    if dtype == pl.Datetime:
        local = cells.dt.convert_time_zone(zone) if zone else cells
        return local.dt.replace_time_zone(None).cast(MOMENT)
    return cells
