"""Coders turn a column into small whole numbers, and can say in words what each one means."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints
from betterworld.core.columns.coded import by_value
from betterworld.core.columns.values import folded, labels, loosely, numbers

UNSEEN = -1
"""The code of a value that training did not hold."""
_FEW_ROWS = 100
_NO_ANSWER = re.compile(
    r"[?.–-]*|#?n/?a|nan|null|<na>|missing|(unk|unknown|declined|refused|unspecified)(\W.*)?"
    r"|not[ _](given|known|provided|recorded|reported|specified|stated)|prefer not to \w+"
    r"|un(disclosed|recorded|reported|stated)|no[ _](answer|response)"
    r"|(\w+ )?not (available|disclosed|provided)\b.*"
)


@dataclass(frozen=True)
class Categories:
    """Encodes a column with one integer per value. `None`, for missing, is last if present."""

    column: str
    values: tuple[str | None, ...]
    apart: tuple[str, ...] = ()
    """Values that look like respellings of these, but that training held to be different."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(condition(self.column, value) for value in self.values)

    def encode(self, people: pl.DataFrame) -> Ints:
        column = people.get_column(self.column)
        if len(column) <= _FEW_ROWS and (known := self._codes_by_value(column.dtype)):
            with suppress(KeyError):
                return np.array([known[value] for value in column.to_list()], np.int64)
        if column.dtype != pl.Categorical:
            return self._encoded(labels(column))
        known = self._codes_by_value(pl.String())
        return by_value(
            column,
            lambda values: np.array(
                [known[v] if v in known else self._respelling(str(v)) for v in values], np.int64
            ),
        )

    def _codes_by_value(self, dtype: pl.DataType) -> dict[object, int]:
        """The code of each known value of this type, worked out once and kept for small batches."""
        if type(dtype) not in self._remembered:
            values = pl.Series([*self.values, None], dtype=pl.String)
            if dtype == pl.Boolean:
                values = pl.Series([True, False, None])
            elif dtype.is_float():
                values = values.cast(dtype, strict=False).fill_nan(None)
            elif dtype != pl.String:
                values = values.clear()
            codes = self._encoded(labels(values)).tolist()
            self._remembered[type(dtype)] = dict(zip(values.to_list(), codes, strict=True))
        return self._remembered[type(dtype)]

    @cached_property
    def _remembered(self) -> dict[type, dict[object, int]]:
        return {}

    def _encoded(self, text: pl.Series) -> Ints:
        known = [value for value in self.values if value is not None]
        codes = text.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)
        if codes.null_count() > text.null_count():
            codes = codes.fill_null(self._respelled(text, codes))
        return codes.fill_null(len(known) if None in self.values else UNSEEN).to_numpy()

    def only(self, codes: Collection[int]) -> "Categories":
        """A copy that keeps only the values with these codes, and encodes the rest as UNSEEN."""
        known = [value for value in self.values if value is not None]
        kept = tuple(value for code, value in enumerate(known) if code in codes)
        alike = set(map(loosely, kept))
        apart = tuple(value for value in known if value not in kept and loosely(value) in alike)
        return Categories(self.column, kept, apart)

    def _respelled(self, text: pl.Series, codes: pl.Series) -> pl.Series:
        unseen = text.filter(codes.is_null()).drop_nulls().unique().to_list()
        found = list(map(self._respelling, unseen))
        return text.replace_strict(unseen, found, default=None, return_dtype=pl.Int64)

    def _respelling(self, unknown: str) -> int:
        """The code of an unknown value, if it can only be another spelling of one known value."""
        if unknown in self.apart:
            return UNSEEN
        close, loose = self._close_and_loose
        return close.get(folded(unknown), loose.get(loosely(unknown), UNSEEN))

    @cached_property
    def _close_and_loose(self) -> tuple[dict[str, int], dict[str, int]]:
        return self._spellings(folded), self._spellings(loosely)

    def _spellings(self, spell: Callable[[str], str]) -> dict[str, int]:
        codes: dict[str, int] = {}
        for code, value in enumerate(self.values):
            if value is not None:
                codes[spell(value)] = UNSEEN if spell(value) in codes else code
        return codes


@dataclass(frozen=True)
class Bands:
    """Encodes numbers or dates by their bin between `edges`, with a last code for blanks if any."""

    column: str
    edges: tuple[float, ...]
    missing: bool = False
    dates: bool = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        name, edges = _quoted(self.column), [self._spelled(edge) for edge in self.edges]
        return (
            f"{name} < {edges[0]}",
            *(f"{low} <= {name} < {high}" for low, high in pairwise(edges)),
            f"{name} >= {edges[-1]}",
            *([condition(self.column, None)] if self.missing else []),
        )

    def encode(self, people: pl.DataFrame) -> Ints:
        column = people.get_column(self.column)
        values = numbers(column)
        codes = np.zeros(len(values), np.int64)
        for edge in self.edges:
            # A 32-bit 0.7 is a little under 0.7, but belongs in the band that starts there.
            codes += values >= (np.float32(edge) if column.dtype == pl.Float32 else edge)
        codes[np.isnan(values)] = len(self.edges) + 1 if self.missing else UNSEEN
        return codes

    def _spelled(self, edge: float) -> str:
        if not self.dates:
            return f"{edge:.15g}"
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days=edge)
        return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


Coder = Categories | Bands


def condition(column: str, value: str | None) -> str:
    """Name a column's value, as in `sex = Female`. No two columns or values get the same name."""
    name = _quoted(column)
    return f"{name} is missing" if value is None else f"{name} = {_quoted(value)}"


def unrecorded(coder: Coder) -> list[bool]:
    """For each code, whether it is the missing value, or text that stands for one, such as "?"."""
    if isinstance(coder, Categories):
        return [
            value is None or bool(_NO_ANSWER.fullmatch(folded(value))) for value in coder.values
        ]
    return blank_codes(coder)


def blank_codes(coder: Coder) -> list[bool]:
    """For each code, whether it is the missing value itself."""
    return [name == condition(coder.column, None) for name in coder.names]


def combine(coders: tuple[Coder, ...], codes: list[Ints], rows: int) -> Ints:
    """One code for each combination of several columns' codes, in `itertools.product` order."""
    combined, unseen = np.zeros(rows, np.int64), np.zeros(rows, np.bool_)
    for coder, code in zip(coders, codes, strict=True):
        combined *= len(coder.names)
        combined += code
        unseen |= code == UNSEEN
    combined[unseen] = UNSEEN
    return combined


def _quoted(text: str) -> str:
    plain = text and text == text.strip() and text.isprintable() and not re.search('["&=|]', text)
    return text if plain else json.dumps(text, ensure_ascii=False)
