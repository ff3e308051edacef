"""Read one sheet of an Excel or OpenDocument workbook."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from betterworld.core.errors import InputError, listing
from betterworld.tables.cells import IN_DOUBT
from betterworld.tables.header import TOP_ROWS, column_names, find_header, remarks
from betterworld.tables.sheet import EMPTY, Request, Sheet, loose_name

LARGEST_WORKBOOK = 1 << 30
"""In unpacked bytes. Unlike other files, a workbook's sheet is held whole."""
_ROWS_AT_ONCE = 20_000


def open_workbook(path: Path, title: str, request: Request) -> Sheet:
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                    raise InputError(
                        f"{title} unpacks to over {LARGEST_WORKBOOK >> 30} GiB, the limit for a "
                        "workbook. Save the table as CSV or Parquet."
                    )
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            pages = [workbook.get_sheet_by_name(name) for name in _names(workbook, title, request)]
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

    tops = [[list(map(_text, row)) for row in islice(_rows(page), TOP_ROWS)] for page in pages]
    headers = [find_header(top, request) for top in tops]
    best = max(range(len(pages)), key=lambda p: (headers[p].hits, _size(pages[p])))
    header = headers[best]
    alike = [page.name for page, h in zip(pages, headers, strict=True) if h.hits == header.hits]
    if len(alike) > 1 and header.hits >= len(request.needed) > 0:
        raise InputError(
            f"Several sheets of {title} hold these columns: {listing(alike)}. "
            f"Choose one with {request.key('sheet')}."
        )
    names = column_names(header, request, title)
    notes = remarks(header, names, tops[best][header.start :], title)
    read = partial(_read, pages[best], header.start)
    tab = pages[best].name if len(pages) > 1 else None
    return Sheet(title, names, read, plain=False, headed=bool(header.names), tab=tab, notes=notes)


def _names(workbook: CalamineWorkbook, title: str, request: Request) -> list[str]:
    names = [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if (wanted := request.dialect.sheet) is None:
        return names
    found = [name for name in names if loose_name(name) == loose_name(wanted)]
    if not found and "sheet" not in request.remembered:
        raise InputError(
            f'{title} has no sheet "{wanted}". Set {request.key("sheet")} to one of '
            f"{listing(names)}."
        )
    return found or names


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
