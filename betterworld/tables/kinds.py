"""Decide each column's type from all of its cells, so that a late 0.5 is never rounded."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from betterworld.core.columns.survey import FEW_NUMBERS
from betterworld.core.columns.values import Kind, kind_of, loosely
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.templates import input_error
from betterworld.tables.cell_counts import CellCounts
from betterworld.tables.cells import MOMENT

TYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "date": MOMENT,
}
_MOST_STRAYS = 5


def decide_type(
    name: str,
    cell_counts: CellCounts,
    declared: Sequence[pl.DataType],
    codes: Collection[str] = (),
    named: Collection[str] = (),
) -> tuple[pl.DataType, Finding | None]:
    """Choose a column's type, and give a warning if numbers or dates must become categories.

    `declared` has the types that Parquet files give it. `codes` are the columns in
    data.categorical, and `named` those that the study's other sections name.
    """
    cells, is_code = cell_counts.cells, name in codes
    if declared := [dtype for dtype in declared if dtype != pl.Null]:
        return _declared(name, declared, cells["fraction"] > 0, is_code), None
    counts: Mapping[Kind, int] = {kind: cells[kind] for kind in TYPES}
    filled = sum(counts.values())
    kind = max(counts, key=lambda kind: counts[kind])
    if cells["short year"] > filled / 2 and not is_code:
        raise input_error(
            'Column "{column}" seems to hold dates with two-digit years. Save it with four'
            '<, or set data.date_format, like "%d/%m/%y">. If these are codes, list it in '
            "<data.categorical>.",
            key="data.date_format",
            column=name,
        )
    few_texts = len(cell_counts.texts) <= _MOST_STRAYS
    # Words and amounts with a unit are strays, however many. Codes such as V57 are not.
    strays = few_texts or cells["lettered"] <= cells["text"] / 2
    many_numbers = len(cell_counts.numbers) > FEW_NUMBERS
    if kind == "text" and many_numbers and (few_texts or (strays and cells["number"] > filled / 5)):
        kind = "number"  # though a word such as "unknown" fills most rows
    # 2011-12 beside 2012-13 is a school year, and a study may name a month as it is written.
    as_written = cells["month"] > filled / 2 and (cells["text"] or is_code or name in named)
    # As codes, 250.1 and 250.10 differ.
    zeros_matter = is_code and len(set(map(loosely, cell_counts.decimals))) < len(
        cell_counts.decimals
    )
    if not filled or kind == "text" or as_written or zeros_matter:
        return pl.String(), None
    # Strays among dates or many measurements are slips, which conversion will report.
    slips = (kind == "date" or (kind == "number" and many_numbers and strays)) and not is_code
    if kind == "number" and cells["code"]:
        warning = Finding.of("numbers_as_codes", name)
    elif (rows := counts[kind]) < filled and not slips:
        warning = Finding.of("mixed_column", name, kind=kind, rows=rows, others=filled - rows)
    else:
        return (pl.Int64() if kind == "number" and not cells["fraction"] else TYPES[kind]), None
    return pl.String(), None if is_code else warning


def _declared(name: str, types: list[pl.DataType], fractions: bool, is_code: bool) -> pl.DataType:
    kinds = {"number" if dtype == pl.Duration else kind_of(dtype) for dtype in types}
    if len(kinds) > 1 and not is_code:
        raise InputError(
            f'Column "{name}" holds {" in some files and ".join(sorted(kinds))} in others. Save it '
            "the same way in all, or list it in data.categorical if it holds codes.",
            column=name,
        )
    if kinds != {"number"}:
        return TYPES[kinds.pop()] if len(kinds) == 1 else pl.String()
    if any(dtype in (pl.UInt64, pl.Int128) for dtype in types):
        return pl.String() if is_code else pl.Float64()
    if not fractions and all(dtype.is_integer() for dtype in types):
        return pl.Int64()
    return pl.Float32() if not fractions and set(types) == {pl.Float32()} else pl.Float64()
