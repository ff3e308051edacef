"""One file's table, whatever its format, and the matching of requested names to its columns."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from betterworld.core.columns.values import Value
from betterworld.core.errors import InputError, suggestion
from betterworld.core.findings import Finding
from betterworld.core.templates import input_error
from betterworld.schemas.study.data import Dialect

MOST_COLUMNS = 10_000
PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
EMPTY = PADDING + "-"
"""A row of nothing else is empty. Database shells put a row of dashes under the header."""
IN_INDEX = "is in the pandas index: make it a column with reset_index()."


@dataclass(frozen=True)
class Request:
    """The options for reading a table: its format settings, and the columns that it must have."""

    dialect: Dialect
    needed: Mapping[str, str] = field(default_factory=dict)
    """Each column that must be there, with who asks for it."""
    remembered: frozenset[str] = frozenset()
    """The keys of `dialect` that describe an earlier file, and may not hold for this one."""
    scoring: bool = False
    flags: bool = False
    """Whether the dialect is set by a command's options, and not in a study."""
    listed: Collection[str] = ()
    """Other columns that the study names, which may come from the names of folders too."""

    def missing(self, column: str) -> Sequence[Value]:
        """The values that the user declared to mean "missing" in this column."""
        if isinstance(given := self.dialect.missing, dict):
            return [
                v for name in given if loose_name(name) == loose_name(column) for v in given[name]
            ]
        return given or ()

    def key(self, name: str) -> str:
        """A format setting's name for messages: `--date-format` or `data.date_format`, say."""
        return f"--{name.replace('_', '-')}" if self.flags else f"data.{name}"


@dataclass
class Sheet:
    """One opened file of any format: its column names ("" if unnamed) and a reader of its cells."""

    title: str
    columns: list[str]
    read: Callable[["Sheet", Sequence[int]], Iterator[tuple[list[pl.Series], int]]]
    """The format's reader, which is `cells` for the columns in the file itself."""
    declared: list[pl.DataType] | None = None
    """The types of the file's own columns, if the format records them."""
    in_folders: dict[int, tuple[pl.Series, pl.DataType]] = field(default_factory=dict)
    """The one cell and the type of each column that its folders' names add, by its place."""
    copies: dict[int, int] = field(default_factory=dict)
    """The place of each column that repeats an earlier one's name, and of that earlier one."""
    plain: bool = True
    """False if this kind of file often comes from places where 1.234 is over a thousand."""
    headed: bool = True
    """False if the names do not come from the file."""
    tab: str | None = None
    """Which sheet this is, if it was chosen among several in a workbook."""
    group_rows: tuple[int, ...] | None = None
    """The rows in each row group, if the format has groups at which reading can start."""
    span: range | None = None
    """The only rows to read, of a sheet that has such groups."""
    index: Sequence[str] = ()
    """The names of a pandas index whose values the file does not hold."""
    empty_rows: int = 0
    notes: list[Finding] = field(default_factory=list)

    def unname_copies(self) -> None:
        """Blank the name of each column that repeats an earlier name, as in an exported join."""
        first: dict[str, int] = {}
        # Parquet is read by name, and its writers refuse a repeated one.
        for place, name in enumerate(() if self.declared else self.columns):
            if name and first.setdefault(name, place) != place:
                self.columns[place], self.copies[place] = "", first[name]

    def type_at(self, place: int) -> pl.DataType | None:
        """A column's type, if the file or its folders' names record one."""
        if place in self.in_folders:
            return self.in_folders[place][1]
        return self.declared[place] if self.declared else None

    def cells(self, places: Sequence[int]) -> Iterator[tuple[list[pl.Series], int]]:
        """Yield batches of the columns at these positions, with row counts, skipping empty rows.

        A column is refused if it differs from another of the same name.
        """
        copies = {copy: first for copy, first in self.copies.items() if first in places}
        in_file = [place for place in (*places, *copies) if place not in self.in_folders]
        for columns, rows in self.read(self, in_file):
            found = dict(zip(in_file, columns, strict=True))
            for copy, first in copies.items():
                require_equal(self.columns[first], found[first], found[copy], self.title)
            for place, (cell, _) in self.in_folders.items():
                found[place] = cell.new_from_index(0, rows)
            yield [found[place] for place in places], rows


def require_equal(name: str, column: pl.Series, copy: pl.Series, title: str) -> None:
    """Refuse two columns of one name that differ in any row."""
    if not column.equals(copy):
        raise InputError(
            f'{title} has 2 columns named "{name}", which differ. Rename or remove all but one.',
            column=name,
        )


def matched(columns: Sequence[str], needed: Mapping[str, str], title: str) -> dict[str, int]:
    """Find each needed column's position, by exact name or else ignoring case and spacing."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        exact.setdefault(column, []).append(place)
        loose.setdefault(loose_name(column), []).append(place)
    found = {name: exact.get(name) or loose.get(loose_name(name), []) for name in needed}
    if absent := [name for name, places in found.items() if not places]:
        named = [column for column in columns if column]
        raise input_error(
            '<{title}> has no column {absent:each "«0»" (for «1:term»)}.{hint} Its columns are '
            "{columns:list 30}.",
            title=title,
            absent={name: needed[name] for name in absent},
            hint=suggestion(absent[0], set(named) - set(needed)),
            columns=named,
            key=needed[absent[0]],
            column=absent[0],
        )
    owners: dict[int, str] = {}
    for name, places in found.items():
        if len(places) > 1:
            raise InputError(
                f'{title} has {len(places)} columns named "{name}". Rename or remove all but one.',
                column=name,
            )
        if (other := owners.setdefault(places[0], name)) != name:
            raise InputError(
                f'"{other}" and "{name}" are the same column of {title}. Spell it one way.',
                column=name,
            )
    return {name: places[0] for name, places in found.items()}


@contextmanager
def with_hint(columns: Iterable[str], hint: str) -> Iterator[None]:
    """Add a hint, which follows the column's name, to an error about one of these columns."""
    try:
        yield
    except InputError as error:
        if not error.template or loose_name(error.column or "") not in map(loose_name, columns):
            raise
        raise input_error(f'{error.template[0]} "{{column}}" {hint}', **error.template[1]) from None


def loose_name(name: str) -> str:
    """A name without its case, spacing or the form of its accents, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip(PADDING).split())
