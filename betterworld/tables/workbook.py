"""Read one sheet of an Excel or OpenDocument workbook."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from betterworld.core.errors import InputError, listing
from betterworld.core.findings import Finding
from betterworld.findings import refusal_of
from betterworld.tables.cells import IN_DOUBT
from betterworld.tables.header import TOP_ROWS, column_names, find_header, remarks
from betterworld.tables.sheet import EMPTY, Request, Sheet, loose_name, matched

LARGEST_WORKBOOK = 1 << 30
"""In unpacked bytes. Unlike other files, a workbook's sheet is held whole."""
_ROWS_AT_ONCE = 20_000


def open_workbook(path: Path, title: str, request: Request) -> Sheet:
    """Open the sheet that is asked for, or else the visible one that holds the needed columns."""
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                    raise InputError(
                        f"{title} unpacks to over {LARGEST_WORKBOOK >> 30} GiB, the limit for a "
                        "workbook. Save the table as CSV or Parquet."
                    )
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            offered, hidden = _names(workbook, title, request)
            pages = [workbook.get_sheet_by_name(name) for name in offered]
    except (CalamineError, BadZipFile) as error:
        if "Cell limit" in str(error):
            raise InputError(
                f"A sheet of {title} spans over 100 million cells, which is the limit. Delete any "
                "stray cell far from the table, or save the table as CSV."
            ) from None
        raise InputError(
            f"{title} is damaged, is locked with a password, or is an archive and not a workbook. "
            "Save the table again as .xlsx or CSV."
        ) from None

    unread = (
        f"The hidden sheets {listing(hidden)} are read only if {request.key('sheet')} names one."
    )
    if not pages:
        raise InputError(f"{title} has no visible sheet. {unread}", key="data.sheet")
    tops = [[list(map(_text, row)) for row in islice(_rows(page), TOP_ROWS)] for page in pages]
    headers = [find_header(top, request) for top in tops]
    best = max(range(len(pages)), key=lambda p: (headers[p].hits, _size(pages[p])))
    header = headers[best]
    alike = [page.name for page, h in zip(pages, headers, strict=True) if h.hits == header.hits]
    if len(alike) > 1 and header.hits >= len(request.needed) > 0:
        raise InputError(
            f"Several sheets of {title} hold these columns: {listing(alike)}. "
            f"Choose one with {request.key('sheet')}.",
            key="data.sheet",
        )
    try:
        names = column_names(header, request, title)
        matched(list(dict.fromkeys(names)), request.needed, title)
    except InputError as error:
        raise InputError(
            f"{error} {unread}" if hidden else str(error), key=error.key, column=error.column
        ) from None
    notes = remarks(header, names, tops[best][header.start :], title)
    notes += _merges(path, pages[best], header.start, names, title, request.needed)
    read = partial(_read, pages[best], header.start)
    tab = pages[best].name if len(pages) > 1 else None
    return Sheet(title, names, read, plain=False, headed=bool(header.names), tab=tab, notes=notes)


def _names(workbook: CalamineWorkbook, title: str, request: Request) -> tuple[list[str], list[str]]:
    """The names of the workbook's candidate sheets, and of the hidden sheets that were skipped."""
    sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names, wanted = [sheet.name for sheet in sheets], request.dialect.sheet
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    found = [name for name in names if wanted and loose_name(name) == loose_name(wanted)]
    if "sheet" in request.remembered:
        # The sheet that training read may since have been hidden, as out of date.
        found = [name for name in found if name not in hidden]
    elif wanted is not None and not found:
        raise InputError(
            f'{title} has no sheet "{wanted}". Set {request.key("sheet")} to one of '
            f"{listing(names)}.",
            key="data.sheet",
        )
    return (found, []) if found else ([name for name in names if name not in hidden], hidden)


def _merges(
    path: Path,
    page: CalamineSheet,
    start: int,
    names: list[str],
    title: str,
    needed: Collection[str],
) -> list[Finding]:
    """Warn if merged cells leave blanks in the table; raise if they do so in a needed column."""
    ranges = page.merged_cell_ranges
    if ranges is None:
        return [Finding.of("merged_cells", title, gaps={})] if _spans_rows(path) else []
    # The library skips the empty columns before a sheet's cells, but not the rows above them.
    left = page.start[1] if page.start else 0
    gaps: Counter[str] = Counter()
    for (top, first), (bottom, last) in ranges:
        for column in range(max(first, left), min(last + 1, left + len(names))):
            rows = range(max(top + (column == first), start), bottom + 1)
            gaps[names[column - left]] += len(rows)
    emptied = {name: rows for name, rows in gaps.items() if name and rows}
    merged = Finding.of("merged_cells", title, gaps=emptied)
    for name in emptied:
        if loose_name(name) in map(loose_name, needed):
            raise refusal_of(merged, column=name)
    return [merged] if emptied else []


def _spans_rows(path: Path) -> bool:
    """Whether any sheet of an OpenDocument file has merged rows, which the library does not say."""
    with suppress(BadZipFile, KeyError), ZipFile(path) as archive:
        return bool(re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")))
    return False


def _size(page: CalamineSheet) -> int:
    return page.height * page.width


def _rows(page: CalamineSheet) -> Iterator[Sequence[object]]:
    return page.iter_rows() if page.height else iter(())


def _read(
    page: CalamineSheet, start: int, sheet: Sheet, places: Sequence[int]
) -> Iterator[tuple[list[pl.Series], int]]:
    sheet.empty_rows = 0
    rows = islice(_rows(page), start, None)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        kept = [row for row in batch if any(str(cell).strip(EMPTY) for cell in row)]
        sheet.empty_rows += len(batch) - len(kept)
        yield [_column([row[place] for row in kept]) for place in places], len(kept)


def _column(cells: list[object]) -> pl.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        values = pl.Series([None if cell == "" else cell for cell in cells], dtype=pl.Float64)
        whole = ((values == values.round()) & (values.abs() < 2**53)).all()
        return values.cast(pl.Int64) if whole else values
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        # A fourth decimal shows that the point of 1.234 does not group thousands.
        return repr(cell).removesuffix(".0") + "0" * bool(re.match(IN_DOUBT, repr(cell)))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
