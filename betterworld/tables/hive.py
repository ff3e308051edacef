"""Columns that are kept in the names of folders, such as `year=2024`, as Hive and Spark do."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from betterworld.tables.sheet import Sheet, loose_name

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def folder_values(file: PurePath) -> dict[str, str | None]:
    """The value that a file's folders give to each column."""
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def partition_columns(files: Sequence[PurePath]) -> list[str]:
    """The columns whose values differ between these files' folders."""
    found = [folder_values(file) for file in files]
    shared = (name for name in found[0] if all(name in values for values in found))
    return [name for name in shared if len({values[name] for values in found}) > 1]


def with_folder_columns(
    sheets: Sequence[Sheet], files: Sequence[PurePath], asked: Collection[str]
) -> list[Sheet]:
    """Add each column that is asked for, and that a file lacks but its folders name."""
    wanted, found = set(map(loose_name, asked)), [folder_values(file) for file in files]
    names = {name for values in found for name in values if loose_name(name) in wanted}
    columns = {n: _typed(pl.Series([v.get(n) for v in found], dtype=pl.String)) for n in names}
    extended = []
    for place, (sheet, values) in enumerate(zip(sheets, found, strict=True)):
        own = set(map(loose_name, sheet.columns)) if columns else set()
        added = [name for name in values if name in columns and loose_name(name) not in own]
        cells = [columns[name].slice(place, 1) for name in added]
        declared = sheet.declared and [*sheet.declared, *(cell.dtype for cell in cells)]
        read = partial(_read, sheet, cells) if added else sheet.read
        columns_now = [*sheet.columns, *added]
        extended.append(replace(sheet, columns=columns_now, declared=declared, read=read))
    return extended


def _typed(text: pl.Series) -> pl.Series:
    """Numbers or dates if every folder holds one, and else text. A code keeps its zeros."""
    if not text.str.contains("^0[0-9]{2}").any():
        days = text.str.to_date("%Y-%m-%d", strict=False)
        for values in text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False), days:
            if values.null_count() == text.null_count():
                return values
    return text


def _read(
    file: Sheet, cells: list[pl.Series], sheet: Sheet, places: Sequence[int]
) -> Iterator[tuple[list[pl.Series], int]]:
    file, width = replace(file, span=sheet.span), len(file.columns)
    for columns, rows in file.read(file, [place for place in places if place < width]):
        own = iter(columns)
        yield (
            [next(own) if p < width else cells[p - width].new_from_index(0, rows) for p in places],
            rows,
        )
    sheet.empty_rows = file.empty_rows
