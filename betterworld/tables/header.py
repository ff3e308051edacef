"""Find which of a file's first rows names its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.tables.sheet import MOST_COLUMNS, PADDING, Request, loose_name

TOP_ROWS = 100
"""The header must be among this many rows."""

_FIGURE = re.compile(r"[-+$€£]?[\d.,][\d.,/:\sTZe+%-]*")


@dataclass(frozen=True)
class Header:
    """A file's detected header row, with measures of fit for choosing a separator or a sheet."""

    names: list[str]
    """Empty if the table starts with its data."""
    start: int
    """The place of the first row after the header."""
    above: int
    """How many rows with text in them come before the table."""
    hits: int
    """How many of the expected names it holds; -1 for an empty file."""
    even_rows: int
    """How many rows have the usual number of fields, if the header has too and that is over 1."""
    width: int


def find_header(top: Sequence[Sequence[str]], request: Request) -> Header:
    """Find the header: the row with most needed column names, or else one that looks like it."""
    rows = [[cell.strip(PADDING) for cell in row] for row in top]
    filled = [len(set(row) - {""}) for row in rows]
    widths = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells)
    width, agreeing = max(widths.items(), key=lambda seen: (seen[1], seen[0]), default=(0, 0))

    def at(place: int, hits: int, named: bool = True) -> Header:
        above, fields = sum(map(bool, filled[:place])), len(rows[place])
        even = agreeing if min(width, fields) > 1 and abs(fields - width) <= 1 else 0
        return Header(rows[place] if named else [], place + named, above, hits, even, fields)

    if not widths:
        return Header([], len(rows), 0, -1, 0, 0)
    given = request.dialect.column_names
    known = {loose_name(name) for name in (*request.needed, *(given or ()))}
    hits = [len(known.intersection(map(loose_name, row))) for row in rows]
    if given:
        # A value such as "y" may also be a column's name, so one match does not make a header.
        enough = max(len(request.needed), 3)
        hits = [
            n if n > cells / 2 or n >= enough else 0 for n, cells in zip(hits, filled, strict=True)
        ]
    if most := max(hits):
        tied = [place for place, count in enumerate(hits) if count == most]
        fullest = max(filled[place] for place in tied)
        return at(next(place for place in tied if filled[place] > fullest * 2 / 3), most)
    if given:
        # Only a lone title is passed over, so that a short first row is reported as one.
        fewest = min(2, max(sum(map(bool, row)) for row in rows))
        first = next(place for place, row in enumerate(rows) if sum(map(bool, row)) >= fewest)
        return at(first, 0, named=False)
    place, named = _by_looks(rows, filled, width)
    return at(place, 0, named)


def column_names(header: Header, request: Request, title: str) -> list[str]:
    """A file's column names: its header's, else the user's, else (if none is needed) numbered."""
    given, key = request.dialect.column_names, request.key("column_names")
    if not header.width:
        raise InputError(f"{title} is empty. Export the table again.")
    if header.width > MOST_COLUMNS:
        raise InputError(
            f"{title} has {header.width:,} columns; the limit is {MOST_COLUMNS:,}. Remove some."
        )
    if header.names:
        return list(header.names)
    if given and len(given) != header.width:
        raise InputError(
            f"{title} has no header and {counted(header.width, 'column')}, but "
            f"{counted(len(given), 'name')} were given for them. Add a header, or set {key}.",
            key="data.column_names",
        )
    if not given and request.needed:
        raise InputError(
            f"{title} seems to have no header: none of its first {TOP_ROWS} rows names a column "
            f'such as "{next(iter(request.needed))}". Add a header, or set {key}.',
            key="data.column_names",
        )
    return list(given or (f"column_{place + 1}" for place in range(header.width)))


def remarks(
    header: Header, names: list[str], body: Sequence[Sequence[str]], title: str
) -> list[Finding]:
    """Warnings that count the rows skipped above the table, and the unnamed columns beside it."""
    notes = []
    if header.above:
        notes.append(Finding.of("rows_above_skipped", title, rows=header.above))
    cells = (pair for row in body for pair in enumerate(row[: len(names)]))
    if unnamed := {place for place, cell in cells if cell.strip(PADDING) and not names[place]}:
        notes.append(Finding.of("unnamed_columns_skipped", title, columns=len(unnamed)))
    return notes


def _by_looks(rows: list[list[str]], filled: list[int], width: int) -> tuple[int, bool]:
    """Guess where a table starts: a row's index, and whether that row is a header and not data."""
    body = [place for place, row in enumerate(rows) if filled[place] and len(row) >= width - 1]
    sizes = {place: sum(map(bool, rows[place])) for place in body}
    usual = sorted(sizes.values())[len(sizes) // 2]
    body = [place for place in body if sizes[place] > usual / 2]
    figures = {p: {c for c, cell in enumerate(rows[p]) if _FIGURE.fullmatch(cell)} for p in body}
    counts = Counter(column for place in body[1:] for column in figures[place])
    numeric = {column for column, count in counts.items() if count >= len(body[1:]) / 2}
    if not numeric:
        first = rows[body[0]]
        again = sum(a == b != "" for p in body[1:] for a, b in zip(first, rows[p], strict=False))
        return body[0], again < max(len(body) / 4, 2)
    data = next(place for place in body if len(figures[place] & numeric) >= len(numeric) / 2)
    above = [p for p in body if p < data and not set(rows[p]) <= set().union(*rows[data:])]
    if not above:
        return body[0], False
    return max(reversed(above), key=lambda place: filled[place]), True
