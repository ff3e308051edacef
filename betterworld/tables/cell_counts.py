"""Tally what a column's cells hold, to infer its type and its number and date formats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import polars as pl

from betterworld.core.columns.codebook import MOST_CATEGORIES
from betterworld.core.columns.doubts import CURRENCY
from betterworld.core.columns.values import Value, kind_of
from betterworld.tables.cells import (
    MONTHS,
    as_dates,
    as_numbers,
    bare_numbers,
    is_marker,
    tidy,
    without,
)
from betterworld.tables.sheet import Request, loose_name

Question = Literal["decimal", "date_format"]
ANSWERS: dict[Question, tuple[str, str]] = {
    "decimal": (".", ","),
    "date_format": ("%d/%m/%Y", "%m/%d/%Y"),
}
"""In the order of the two readings in `cells`."""

_ENOUGH = 20
_AMOUNT = rf"{CURRENCY}|^[<>~≤≥]|\p{{Ll}}{{3}}|^[-0-9.,]+( \pL+|[kKmM+*])$"
"""Signs that text with a digit in it is an amount, like `41000 USD` or `about 40`, and no code."""
_SHORT_YEAR = r"^[0-9]{1,2}(/[0-9]{1,2}/|-[0-9A-Za-z]{2,3}-|\.[0-9]{2}\.)[0-9]{2}( |$)"


@dataclass
class CellCounts:
    """A tally of one column's cells by content (number, date, text...), summed over batches."""

    cells: Counter[str] = field(default_factory=Counter)
    """By what they hold: number, date, boolean, marker or text. Some count again: under the one
    convention that can read them; as a `fraction` if not written as an integer; as a `code` if a
    number would lose a leading zero or a digit; as a `month` with no day; as a `short year`; and as
    `lettered` if text is a code like V57."""
    numbers: set[float] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    """Like `numbers`, only enough different values to tell a few from many."""
    decimals: set[str] = field(default_factory=set)
    """The cells with a decimal mark, as they are written, if the study may list them as codes."""

    @classmethod
    def of(cls, name: str, column: pl.Series, request: Request) -> Self:
        """Tally how many cells in one batch of a column hold numbers, dates, text and so on."""
        form = request.dialect.date_format
        cell_counts = cls()
        if kind_of(column.dtype) != "text":
            cell_counts._count_typed(column)
            return cell_counts
        column = column.alias("value").cast(pl.String)
        if loose_name(name) in map(loose_name, request.listed):
            written = tidy(column.unique())
            decimals = written.filter(written.str.contains("^[0-9]+[.,][0-9]+$"))
            cell_counts.decimals.update(decimals.sort().head(MOST_CATEGORIES))
        # A format with no separators, such as %Y%m%d, writes dates that look like numbers.
        compact = (form or "").replace("%", "").isalpha()
        if not compact and (bare := bare_numbers(column)) is not None:
            padded = column.filter(column.str.starts_with("0")).str.contains("^0[0-9]+$")
            cell_counts.cells.update({"code": int(padded.sum()), ".": bare.dtype.is_float()})
            cell_counts._count_typed(bare)
        else:
            cell_counts._count_text(column, request.missing(name), form, compact)
        return cell_counts

    def add(self, other: "CellCounts") -> None:
        self.cells.update(other.cells)
        if len(self.numbers) < _ENOUGH:
            self.numbers |= other.numbers
        if len(self.texts) < _ENOUGH:
            self.texts |= other.texts
        if len(self.decimals) < MOST_CATEGORIES:
            self.decimals |= other.decimals

    def _count_typed(self, column: pl.Series) -> None:
        present = column.drop_nulls()
        self.cells[kind_of(column.dtype)] = len(present)
        self.cells["fraction"] = len(present) * column.dtype.is_float()
        few = present.head(1_000).unique()
        self.numbers.update((few if len(few) >= _ENOUGH else present.unique()).head(_ENOUGH))

    def _count_text(
        self, column: pl.Series, missing: Sequence[Value], form: str | None, compact: bool
    ) -> None:
        text, rows = column.value_counts()
        text = without(tidy(text), missing)

        def count(name: str, among: pl.Series) -> None:
            self.cells[name] += int(rows.filter(among).sum())

        def take(name: str, among: pl.Series) -> None:
            nonlocal text, rows
            count(name, among)
            left = ~among.fill_null(False)
            text, rows = text.filter(left), rows.filter(left)

        def either(question: Question, first: pl.Series, second: pl.Series) -> pl.Series:
            count(ANSWERS[question][0], first.is_not_null() & second.is_null())
            count(ANSWERS[question][1], first.is_null() & second.is_not_null())
            return first.fill_null(second)

        take("empty", text.is_null())
        take("marker", is_marker(text))
        take("boolean", text.str.to_lowercase().is_in(("true", "false")))
        if compact and text.str.contains("^[0-9]{8}$").all():
            dates = as_dates(text, form)[0].is_not_null()
            take("date", dates & dates.all())
        if text.str.contains(r"(?i)\d|inf").any():
            values = either("decimal", *as_numbers(text))
            unfit = text.cast(pl.Int64, strict=False).is_null()
            count("code", text.str.contains("^0[0-9]+$") | (text.str.contains("^[0-9]+$") & unfit))
            count("fraction", values.is_not_null() & unfit)
            self.numbers.update(values.drop_nulls().unique().head(_ENOUGH))
            take("number", values.is_not_null())
        if text.str.contains("[0-9]").any():
            dates = either("date_format", *as_dates(text, form)).is_not_null()
            count("month", dates & text.str.contains("|".join(MONTHS)))
            take("date", dates)
            count("short year", text.str.contains(_SHORT_YEAR))
            count("lettered", text.str.contains(r"\pL.*\d|\d.*\pL") & ~text.str.contains(_AMOUNT))
        self.cells["text"] = int(rows.sum())
        self.texts.update(text.unique().head(_ENOUGH))
