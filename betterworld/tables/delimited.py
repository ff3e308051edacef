"""Split CSV and its relatives into fields of text."""

import codecs
import csv
import io
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.tables.header import TOP_ROWS, Header, column_names, find_header, remarks
from betterworld.tables.sheet import EMPTY, Request, Sheet

SEPARATORS = (",", ";", "\t", "|", " ")
LONGEST_FIELD = 128 << 10
LONGEST_ROW = 2 << 20
_BLOCK_A_COLUMN = 8 << 10


def open_delimited(path: Path, title: str, request: Request, folder: Path) -> Sheet:
    """Open a CSV-like file, detecting its separator and header. Any UTF-8 copy goes in `folder`."""
    try:
        if codecs.lookup(request.dialect.encoding).name not in ("utf-8", "utf-8-sig"):
            path = _as_utf8(path, request.dialect.encoding, folder / uuid4().hex)
        with path.open(encoding="utf-8", newline="") as file:
            text = file.read(2 * LONGEST_ROW)
    except UnicodeError:
        raise _undecodable(title, request) from None
    if text.count("\0") > len(text) / 3:
        raise _undecodable(title, request)
    lines = list(islice(io.StringIO(text.removeprefix("\ufeff"), newline=""), 10 * TOP_ROWS))
    if max(map(len, lines), default=0) > LONGEST_ROW:
        raise _too_long(title)

    given = request.dialect.separator
    candidates = [given] if given else []
    if not given or "separator" in request.remembered:
        candidates += SEPARATORS
    splits = {separator: _top(lines, separator) for separator in candidates}
    if lines and not any(rows for rows, _ in splits.values()):
        raise _too_long(title)
    headers = {separator: find_header(rows, request) for separator, (rows, _) in splits.items()}
    separator = _likeliest(headers)
    header, (rows, ends) = headers[separator], splits[separator]

    names = column_names(header, request, title)
    body = [row for row in rows[header.start :] if "".join(row).strip(EMPTY)]
    extra = [row[len(names) :] for row in body]
    if header.names and extra and all(len(e) == 1 for e in extra) and any(map(any, extra)):
        raise InputError(
            f"Each row of {title} has one field more than its header has names. R's write.table "
            "does that, with a row name first: save with row.names = FALSE. Or add the lacking "
            "name to the header."
        )
    if body and not any(names[len(body[0]) :]) and not any(body[0][len(names) :]):
        # Some programs end the header, or every row but the header, with one more separator.
        names = (names + [""] * len(body[0]))[: len(body[0])]
    skipped = ends[header.start - 1] if header.start else 0
    offset = len("".join(lines[:skipped]).encode()) + 3 * text.startswith("\ufeff")
    read = partial(_read, path, offset, skipped, separator, request)
    notes = remarks(header, names, body, title)
    return Sheet(title, names, read, plain=separator == ",", headed=bool(header.names), notes=notes)


def _likeliest(headers: dict[str, Header]) -> str:
    """The separator that yields the most needed column names or, in a tie, the evenest rows."""
    evenest = max(header.even_rows for header in headers.values())

    def likelihood(separator: str) -> tuple[int, bool, bool, int]:
        header = headers[separator]
        # Spaces and commas occur inside values, so they can split rows evenly by chance.
        width = header.width + 2 * (separator != ",") if header.even_rows else 0
        return header.hits, header.even_rows >= 0.8 * evenest, separator != " ", width

    return max(headers, key=likelihood)


def _as_utf8(path: Path, encoding: str, copy: Path) -> Path:
    with (
        path.open(encoding=encoding, newline="") as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        shutil.copyfileobj(source, target)
    return copy


def _top(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Parse a file's first rows. Returns them, and the line number at which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    # An overlong field may only mean that this is the wrong separator.
    with suppress(csv.Error):
        for row in islice(reader, TOP_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _read(
    path: Path,
    offset: int,
    skipped: int,
    separator: str,
    request: Request,
    sheet: Sheet,
    places: Sequence[int],
) -> Iterator[tuple[list[pl.Series], int]]:
    names = [str(place) for place in range(len(sheet.columns) - len(sheet.in_folders))]
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(EMPTY + separator):
            ragged.append(row)
            return "error"
        sheet.empty_rows += 1
        return "skip"

    sheet.empty_rows = 0
    if path.stat().st_size <= offset:
        return
    # Each batch costs something for every column, so a wide table's must not have fewer rows.
    block = max(LONGEST_ROW, len(names) * _BLOCK_A_COLUMN)
    # polars would fill a short row with nulls, unasked.
    options = (
        arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    file = pa.OSFile(str(path))
    file.seek(offset)
    try:
        for batch in arrow_csv.open_csv(file, *options):
            _check_fields(batch, sheet, separator)
            kept = _without_empty_rows(batch)
            sheet.empty_rows += batch.num_rows - kept.num_rows
            yield [_unquoted(kept.column(place)) for place in places], kept.num_rows
    except (pa.ArrowInvalid, UnicodeError) as error:
        # The library's own messages quote the row.
        if ragged:
            raise InputError(
                f"Row {ragged[0].number + skipped:,} of {sheet.title} has "
                f"{counted(ragged[0].actual_columns, 'field')}, where the table has {len(names)}. "
                f"Remove any note or total, and put quotes around text that holds {separator!r}. "
                f"If that is not the separator, set {request.key('separator')}.",
                key="data.separator",
            ) from None
        if "straddl" in str(error):
            raise _too_long(sheet.title) from None
        if "Empty CSV" not in str(error):
            raise _undecodable(sheet.title, request) from None


def _check_fields(batch: Any, sheet: Sheet, separator: str) -> None:
    if not batch.num_rows:
        return
    sizes = np.array([pc.binary_length(column).to_numpy() for column in batch.columns])
    if sizes.max() > LONGEST_FIELD or sizes.sum(axis=0).max() > LONGEST_ROW:
        raise _too_long(sheet.title)
    for name, column in zip(sheet.columns, batch.columns, strict=False):
        if b"\n" not in bytes(column.buffers()[2] or b""):
            continue
        # A quote that is never closed swallows the rows below it, separators and all.
        text = pl.Series(column).str.strip_chars_end("\r\n")
        breaks = text.str.count_matches("\n", literal=True)
        separators = text.str.count_matches(separator, literal=True)
        swallowed = breaks.filter(separators >= breaks * (batch.num_columns - 1))
        # Two stray quotes in one column enclose whole rows exactly, as free text seldom does.
        exact = (separators == breaks * (batch.num_columns - 1)).filter(breaks > 0)
        if (swallowed >= 3).any() or (swallowed.sum() and batch.num_columns > 3 and exact.all()):
            raise InputError(
                f'A quoted field in column "{name}" of {sheet.title} holds lines that look like '
                "rows. Close or remove the stray quote.",
                column=name,
            )
        if swallowed.sum():
            sheet.notes.append(Finding.of("stray_quote", name, file=sheet.title))


def _without_empty_rows(batch: Any) -> Any:
    empty = None
    for column in batch.columns:
        blank = pc.equal(pc.binary_length(pc.utf8_trim(column, EMPTY)), 0)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return batch
    return batch.filter(pc.invert(empty))


def _unquoted(column: Any) -> pl.Series:
    """Strip the quotes that the parser keeps as text when a space follows the separator."""
    text = pl.Series(column)
    if b'"' in bytes(column.buffers()[2] or b""):
        return text.str.replace(r'^ +"([^"]*)" *$', "$1")
    return text


def _undecodable(title: str, request: Request) -> InputError:
    return InputError(
        f"{title} is not Parquet, Excel or text in {request.dialect.encoding}. Save it as UTF-8, "
        f'or set {request.key("encoding")}: Excel on Windows often writes "cp1252" or "utf-16".',
        key="data.encoding",
    )


def _too_long(title: str) -> InputError:
    return InputError(
        f"{title} has a field over {LONGEST_FIELD >> 10} KiB or a row over {LONGEST_ROW >> 20} "
        "MiB, which are the limits. Look for an unclosed quote, or remove the long column."
    )
