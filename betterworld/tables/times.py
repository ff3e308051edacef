"""Parse time columns that have zone offsets, quarters or months as well as plain dates."""

from collections.abc import Collection
from datetime import date

import polars as pl

from betterworld.core.columns.values import labels
from betterworld.schemas.study.data import Dialect
from betterworld.tables.cells import as_dates

_OFFSET = r"(:[0-9]{2}(?:\.[0-9]+)?) ?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)$"
_YEAR = "((?:19|20)[0-9]{2})"
_MONTH_FIRST = rf"^(0?[1-9]|1[0-2])[-/. ]?{_YEAR}$"
_PERIODS = {
    _MONTH_FIRST: "$2 $1 1",
    rf"^{_YEAR}[/.m](0?[1-9]|1[0-2])$": "$1 $2 1",
    **{rf"^{_YEAR}[-/. ]?q{q + 1}$": f"$1 {3 * q + 1} 1" for q in range(4)},
    **{rf"^(?:q{q + 1}|{q + 1}q)[-/. ]?{_YEAR}$": f"$1 {3 * q + 1} 1" for q in range(4)},
}
"""07.2023, 2023m7, 2023Q1 and Q1 2023, each with how to write its first day."""


def as_times(text: pl.Series, dialect: Dialect) -> tuple[pl.Series, pl.Series]:
    """Parse a time column twice: day first and month first. A month or quarter is its first day."""
    if not dialect.time_zone:
        text = text.str.replace(_OFFSET, "$1")
    text = _with_zeros(text, dialect.date_format)
    first, second = as_dates(text, dialect.date_format)
    left = text.set(first.is_not_null() | second.is_not_null(), None).str.to_lowercase()
    if left.null_count() == len(left):
        return first, second
    for period, first_day in _PERIODS.items():
        left = left.str.replace(period, first_day)
    starts = as_dates(left, None)[0]
    return first.fill_null(starts), second.fill_null(starts)


def are_dates(numbers: Collection[float], form: str | None) -> bool:
    """Whether these numbers from a time column fit the date format, or are months like 7.2023."""
    text = labels(pl.Series(list(numbers), dtype=pl.Float64)).drop_nulls()
    if form and len(text) and not as_dates(_with_zeros(text, form), form)[0].has_nulls():
        return True
    months = _with_zeros(text, None).str.extract(_MONTH_FIRST)
    return not months.has_nulls() and months.n_unique() > 1


def _with_zeros(text: pl.Series, form: str | None) -> pl.Series:
    """Put back the zeros that a date loses as a number, like those of 01022024 and 10.2020."""
    example = date(2000, 1, 1).strftime(form or "")
    if example.isdigit():
        return text.str.zfill(len(example))
    october = r"|[0-9]{4}\.1" if example == "2000.01" else ""
    return text.str.replace(rf"^([0-9]{{1,2}}\.(?:19|20)[0-9]{october})$", "${1}0")
