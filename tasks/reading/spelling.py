"""What a whole column of cells shows: its kind, and how its numbers and dates are written."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, Self

import polars as pl

from betterworld.core.columns.values import kind_of
from betterworld.core.errors import InputError
from betterworld.schemas.study.data import Dialect
from betterworld.tasks.reading.cells import (
    as_dates,
    as_numbers,
    bare_numbers,
    is_marker,
    shows_point,
    tidy,
)
from betterworld.tasks.reading.sheet import Request

Question = Literal["decimal", "date_format"]
ANSWERS: dict[Question, tuple[str, str]] = {
    "decimal": (".", ","),
    "date_format": ("%d/%m/%Y", "%m/%d/%Y"),
}
"""In the order of the two readings in `cells`."""
ENOUGH = 20
"""Different values are kept only until there are this many."""


@dataclass
class Tally:
    """Counts of one column's cells. Tallies of batches add up to the tally of the table."""

    cells: Counter[str] = field(default_factory=Counter)
    """By what they hold: number, date, boolean or text; and by the one convention that reads them.
    Of the numbers, `fraction` counts those not written as integers, and `code` those that would
    lose a leading zero or a digit."""
    numbers: set[float] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, column: pl.Series, dialect: Dialect) -> Self:
        tally = cls()
        if column.dtype == pl.String and (bare := bare_numbers(column)) is not None:
            whole = bare.dtype == pl.Int64
            if whole or shows_point(column):
                padded = column.filter(column.str.starts_with("0")).str.contains("^0[0-9]+$")
                tally.cells.update({"code": int(padded.sum()), ".": int(not whole)})
                column = bare
        if kind_of(column.dtype) != "text":
            present = column.drop_nulls()
            tally.cells[kind_of(column.dtype)] = len(present)
            tally.cells["fraction"] = len(present) * column.dtype.is_float()
            few = present.head(1_000).unique()
            tally.numbers.update((few if len(few) >= ENOUGH else present.unique()).head(ENOUGH))
            return tally
        text, counts = column.alias("value").cast(pl.String).value_counts()
        text = tidy(text, dialect.missing)

        def take(name: str, among: pl.Series, remove: bool = True) -> None:
            nonlocal text, counts
            among = among.fill_null(False)
            tally.cells[name] += int(counts.filter(among).sum())
            if remove:
                text, counts = text.filter(~among), counts.filter(~among)

        def read(question: Question, first: pl.Series, second: pl.Series) -> pl.Series:
            take(ANSWERS[question][0], first.is_not_null() & second.is_null(), remove=False)
            take(ANSWERS[question][1], first.is_null() & second.is_not_null(), remove=False)
            return first.fill_null(second)

        take("missing", text.is_null())
        take("marker", is_marker(text))
        take("boolean", text.str.to_lowercase().is_in(("true", "false")))
        if dialect.date_format and text.str.contains("^[0-9]{8}$").all():
            take("date", as_dates(text, dialect.date_format)[0].is_not_null())
        if text.str.contains(r"(?i)\d|inf").any():
            values = read("decimal", *as_numbers(text))
            wide = text.cast(pl.Int64, strict=False).is_null()
            take(
                "code",
                text.str.contains("^0[0-9]+$") | (text.str.contains("^[0-9]+$") & wide),
                False,
            )
            take("fraction", values.is_not_null() & wide, remove=False)
            tally.numbers.update(values.drop_nulls().unique().head(ENOUGH))
            take("number", values.is_not_null())
        if len(text) and text.str.contains("[0-9]").any():
            take("date", read("date_format", *as_dates(text, dialect.date_format)).is_not_null())
            short = r"^[0-9]{1,2}(/[0-9]{1,2}/|-[0-9A-Za-z]{2,3}-|\.[0-9]{2}\.)[0-9]{2}( |$)"
            take("short year", text.str.contains(short), remove=False)
        tally.cells["text"] = int(counts.sum())
        tally.texts.update(text.unique().head(ENOUGH))
        return tally

    def add(self, other: "Tally") -> None:
        self.cells.update(other.cells)
        if len(self.numbers) < ENOUGH:
            self.numbers |= other.numbers
        if len(self.texts) < ENOUGH:
            self.texts |= other.texts


class Conventions:
    """Settles 1.234 and 01/02/2024 by what the table shows or the user said, never by a guess."""

    def __init__(self, request: Request, tally: Callable[[], Mapping[str, Tally]], plain: bool):
        self._request, self._tally, self._plain = request, cache(tally), plain
        self.warnings: set[str] = set()

    @classmethod
    def of(cls, cells: Mapping[str, pl.Series], request: Request) -> Self:
        def tally() -> dict[str, Tally]:
            text = {name: column for name, column in cells.items() if column.dtype == pl.String}
            return {name: Tally.of(column, request.dialect) for name, column in text.items()}

        return cls(request, tally, plain=True)

    def reading(self, question: Question, name: str, example: str) -> int:
        """Which of the two readings holds for a column's ambiguous cells."""
        told, key = self._told(question), self._request.key(question)
        own = self._shown(question, [self._tally()[name]])
        if len(own) == 1:
            return own.pop()
        if told is not None and question not in self._request.remembered:
            return told
        if len(shown := self._shown(question)) == 1:
            return shown.pop()
        if question == "decimal" and self._plain and not own and "," not in example:
            return 0
        if told is not None and not own:
            self.warnings.add(
                f'Column "{name}" can be read in two ways, and was read as in training, with '
                f'"{ANSWERS[question][told]}". If that is wrong, set {key}.'
            )
            return told
        first, second = ANSWERS[question]
        doubt = "mark may be a point or a comma" if question == "decimal" else ""
        raise InputError(
            f'Column "{name}" has values such as {example}, where the '
            f"{f'decimal {doubt}' if doubt else 'day may come first or second'}. "
            f'Set {key} to "{first}" or "{second}".'
        )

    def settled(self) -> dict[str, str]:
        """The keys that the table's own values settle."""
        shown = {question: self._shown(question) for question in ANSWERS}
        return {key: ANSWERS[key][ways.pop()] for key, ways in shown.items() if len(ways) == 1}

    def _told(self, question: Question) -> int | None:
        told: str | None = getattr(self._request.dialect, question)
        if told is None or told.lower().startswith("%y"):
            return None
        return int(told == "," if question == "decimal" else not told.startswith("%d"))

    def _shown(self, question: Question, tallies: list[Tally] | None = None) -> set[int]:
        kind = "number" if question == "decimal" else "date"
        return {
            way
            for tally in tallies or self._tally().values()
            for way, answer in enumerate(ANSWERS[question])
            if tally.cells[answer] and tally.cells[kind] > tally.cells["text"]
        }
