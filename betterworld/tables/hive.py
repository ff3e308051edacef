"""Columns that are kept in the names of folders, such as `year=2024`, as Hive and Spark do."""

from collections.abc import Collection, Sequence
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from betterworld.store.files import AnyPath
from betterworld.tables.delta import COMMIT
from betterworld.tables.sheet import Sheet, loose_name

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def folder_values(file: AnyPath | str) -> dict[str, str | None]:
    """The column values in a file's Hive-style folder names: `year=2024/` gives year "2024"."""
    pairs = (folder.split("=", 1) for folder in PurePath(str(file)).parent.parts if "=" in folder)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def partition_columns(files: Sequence[AnyPath]) -> list[str]:
    """The Hive partition columns (`key=value` folders) whose values differ among these files."""
    found = [folder_values(file) for file in files if not COMMIT.fullmatch(str(file))] or [{}]
    shared = (name for name in found[0] if all(name in values for values in found))
    return [name for name in shared if len({values[name] for values in found}) > 1]


def add_folder_columns(
    sheets: Sequence[Sheet], files: Sequence[AnyPath], asked: Collection[str]
) -> None:
    """Give each file's table the requested columns that it has only as `key=value` folder names."""
    wanted, found = set(map(loose_name, asked)), [folder_values(file) for file in files]
    names = {name for values in found for name in values if loose_name(name) in wanted}
    texts = {name: pl.Series([v.get(name) for v in found], dtype=pl.String) for name in names}
    typed = {name: typed_values(text) for name, text in texts.items()}
    # A type that would lose a spelling, such as 1.10, is left to conversion: it may be a label.
    columns = {n: v if v.cast(pl.String).equals(texts[n]) else texts[n] for n, v in typed.items()}
    for row, (sheet, values) in enumerate(zip(sheets, found, strict=True)):
        own = set(map(loose_name, sheet.columns)) if columns else set()
        for name in values:
            if name in columns and loose_name(name) not in own:
                cell = columns[name].slice(row, 1)
                sheet.in_folders[len(sheet.columns)] = cell, typed[name].dtype
                sheet.columns = [*sheet.columns, name]


def typed_values(text: pl.Series) -> pl.Series:
    """Cast a partition column's values to numbers or dates if all parse, and else keep the text.

    Codes are text too: those such as 007, and any that would merge as numbers, as 01 and 1 do.
    """
    if not text.str.contains("^0[0-9]{2}").any():
        days = text.str.to_date("%Y-%m-%d", strict=False)
        for values in text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False), days:
            if values.null_count() == text.null_count() and values.n_unique() == text.n_unique():
                return values
    return text
