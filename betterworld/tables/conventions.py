"""Resolve ambiguous formats (1.234, 01/02/2024) from other cells or settings, never by a guess."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Self

import polars as pl

from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.tables.cell_counts import ANSWERS, CellCounts, Question
from betterworld.tables.sheet import Request

_DOUBTS = {
    "decimal": "the decimal mark may be a point or a comma",
    "date_format": "the day may come first or second",
}


class Conventions:
    """Decides a table's decimal mark, and whether its dates put the day or the month first.

    Its cells are counted only if one is ambiguous. In a `plain` table, 1.234 is a decimal.
    """

    def __init__(
        self, request: Request, cell_counts: Callable[[], Mapping[str, CellCounts]], plain: bool
    ):
        self._request, self._tally, self._plain = request, cache(cell_counts), plain
        self.findings: dict[str, Finding] = {}
        """By column."""

    @classmethod
    def of(cls, cells: Mapping[str, pl.Series], request: Request) -> Self:
        """Build the resolver of decimal and date formats for columns that are already in memory."""

        def cell_counts() -> dict[str, CellCounts]:
            text = {name: column for name, column in cells.items() if column.dtype == pl.String}
            return {name: CellCounts.of(name, column, request) for name, column in text.items()}

        return cls(request, cell_counts, plain=True)

    def reading(self, question: Question, name: str, example: str) -> int:
        """How to read a column's ambiguous cells: 0 (point, day first) or 1 (the other way)."""
        stated, key = self._stated(question), self._request.key(question)
        own = self._shown(question, [self._tally()[name]])
        if len(own) == 1:
            return own.pop()
        if stated is not None and question not in self._request.remembered:
            return stated
        if len(shown := self._shown(question)) == 1:
            return shown.pop()
        if question == "decimal" and self._plain and not own and "," not in example:
            return 0
        if stated is not None and not own:
            how = ANSWERS[question][stated]
            self.findings[name] = Finding.of("read_as_in_training", name, reading=how, key=key)
            return stated
        first, second = ANSWERS[question]
        raise InputError(
            f'Column "{name}" has values such as {example}, where {_DOUBTS[question]}. '
            f'Set {key} to "{first}" or "{second}".',
            key=f"data.{question}",
            column=name,
        )

    def settled(self) -> dict[str, str]:
        """The `decimal` and `date_format` settings that the table's own values make certain."""
        shown = {question: self._shown(question) for question in ANSWERS}
        return {key: ANSWERS[key][ways.pop()] for key, ways in shown.items() if len(ways) == 1}

    def _stated(self, question: Question) -> int | None:
        stated: str | None = getattr(self._request.dialect, question)
        if (
            stated is None
            or stated.lower().startswith("%y")
            or ("%" in stated and "%d" not in stated)
        ):
            return None
        return int(stated == "," if question == "decimal" else not stated.startswith("%d"))

    def _shown(self, question: Question, all_counts: list[CellCounts] | None = None) -> set[int]:
        kind = "number" if question == "decimal" else "date"
        return {
            way
            for cell_counts in all_counts or self._tally().values()
            for way, answer in enumerate(ANSWERS[question])
            if cell_counts.cells[answer] and cell_counts.cells[kind] > cell_counts.cells["text"]
        }
