"""A fast path for reading a single row to score.

Full conversion costs nearly as much for one row as for thousands. So a row in which no value
needs cleaning or parsing is passed on as it stands, and any other row is converted in full.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from math import isnan
from typing import Any
from unicodedata import is_normalized

import numpy as np
import polars as pl

from betterworld.core.columns.values import Kind, Value, label
from betterworld.schemas.study.data import Dialect
from betterworld.tables.frames import conform
from betterworld.tables.kinds import TYPES
from betterworld.tables.sheet import Request

_LONGEST_EXACT = 10**15
_ID_TYPES: dict[type, pl.DataType] = {int: pl.Int64(), str: pl.String()}
_PYTHON_TYPES = {"number": (int, float), "boolean": (bool,), "date": (date,), "text": ()}
_OTHER = object()
"""Stands for a cell whose Python value would not say all that the reader needs to know."""


class FrameReader:
    """Converts a data frame, or one person's dict, to the columns and types that a model needs."""

    def __init__(self, kinds: Mapping[str, Kind | None], dialect: Dialect) -> None:
        self._kinds, self._dialect, request = kinds, dialect, Request(dialect)
        self._missing = {name: _spellings(request.missing(name)) for name in kinds}

    def read(self, frame: Any) -> pl.DataFrame:
        if hasattr(frame, "iloc") and frame.ndim == 1:
            frame = frame.to_dict()
        if isinstance(frame, Mapping) and self._is_one_person(frame):
            cells = {name: _plain(frame.get(name, _OTHER)) for name in self._kinds}
            if (row := self._as_it_stands(cells)) is not None:
                return row
            frame = pl.DataFrame([_column(str(name), value) for name, value in frame.items()])
        elif (row := self._as_it_stands(self._only_row(frame))) is not None:
            return row
        return conform(frame, self._kinds, self._dialect)

    def _is_one_person(self, values: Mapping[Any, Any]) -> bool:
        """Whether a mapping holds one row's scalar values, and not whole columns."""
        used = [values[name] for name in self._kinds if name in values] or values.values()
        return all(isinstance(value, str) or not hasattr(value, "__len__") for value in used)

    def _only_row(self, frame: Any) -> dict[str, Any]:
        """The cells of a polars or pandas frame of one row, and none for anything else."""
        if isinstance(frame, pl.DataFrame) and frame.height == 1:
            used = (column for column in frame if column.name in self._kinds)
            return {c.name: self._cell(c.name, c[0], str(c.dtype.base_type())) for c in used}
        if hasattr(frame, "iloc") and len(frame) == 1 and frame.columns.is_unique:
            row, types = frame.to_numpy(object)[0], frame.dtypes.tolist()
            cells = zip(frame.columns.tolist(), row, types, strict=True)
            return {n: self._cell(n, value, _named(t)) for n, value, t in cells if n in self._kinds}
        return {}

    def _cell(self, name: str, value: Any, type_name: str) -> Any:
        """A one-row frame's value in Python, or `_OTHER` if its dtype calls for full conversion."""
        value, type_name = _plain(value), type_name.lower()
        if self._kinds[name] is None:
            return value if type_name in ("int64", "str", "string") else _OTHER
        if isinstance(value, float) and type_name not in ("float64", "object"):
            return np.float32(value) if type_name == "float32" else _OTHER
        return value

    def _as_it_stands(self, cells: Mapping[str, Any]) -> pl.DataFrame | None:
        """The values as a one-row frame, or None if any is absent or needs cleaning or parsing."""
        columns = []
        for name, kind in self._kinds.items():
            value = cells.get(name, _OTHER)
            if kind == "text" and type(value) is int and abs(value) < _LONGEST_EXACT:
                value = str(value)
            dtype, missing = _type_as_it_stands(value, kind), self._missing[name]
            if dtype is None or (missing and (kind == "date" or value in missing)):
                return None
            if kind == "date" and type(value) is date:
                value = datetime(value.year, value.month, value.day)
            elif kind == "number" and value is not None:
                value = float(value)
            columns.append(pl.Series(name, [value], dtype))
        return pl.DataFrame(columns) if columns else None


def _type_as_it_stands(value: Any, kind: Kind | None) -> pl.DataType | None:
    """The polars type for a value that needs no cleaning or parsing; None for any other value."""
    if isinstance(value, int | float | np.float32) and not -_LONGEST_EXACT < value < _LONGEST_EXACT:
        return None
    if kind is None:
        return _ID_TYPES.get(type(value))
    if kind == "number" and isinstance(value, np.float32):
        return pl.Float32()
    if kind == "text" and type(value) is str:
        fits = value.isprintable() and value == value.strip() != "" and is_normalized("NFC", value)
    elif kind == "date" and type(value) is datetime:
        fits = value.tzinfo is None
    else:
        fits = value is None or type(value) in _PYTHON_TYPES[kind]
    return TYPES[kind] if fits else None


def _plain(value: Any) -> Any:
    """Convert a numpy or pandas scalar to a plain Python value, and NaN, NA or NaT to None."""
    if isinstance(value, np.float64 | np.integer | np.bool_ | np.str_):
        value = value.item()
    name = type(value).__name__
    if name in ("NAType", "NaTType") or (isinstance(value, float | np.floating) and isnan(value)):
        return None
    return value.to_pydatetime(warn=False) if name == "Timestamp" else value


def _named(pandas_type: Any) -> str:
    """The name of a pandas type. numpy's own `name` is slow to work out."""
    if isinstance(pandas_type, np.dtype):
        return str(pandas_type.type.__name__).removesuffix("_")
    return str(pandas_type.name)


def _column(name: str, value: Any) -> pl.Series:
    """Wrap one value in a Series. An unsupported one becomes Binary, refused only if it is used."""
    value = _plain(value)
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return pl.Series(name, np.array([value]) if isinstance(value, np.generic) else [value])
    return pl.Series(name, [None], pl.Binary)


def _spellings(missing: Sequence[Value]) -> set[str | float]:
    """The user's missing-value codes in each form that a cell may have: text, Float32, Float64."""
    text = pl.Series([label(value).strip() for value in missing], dtype=pl.String)
    numbers = (text.cast(dtype, strict=False).drop_nulls() for dtype in (pl.Float32, pl.Float64))
    return {*text, *(number for column in numbers for number in column)}
