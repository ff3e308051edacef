"""Read a data frame in memory by the same rules as a file."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import timezone
from typing import Any

import numpy as np
import polars as pl

from betterworld.core.columns.values import Kind
from betterworld.core.errors import InputError
from betterworld.schemas.study.data import Dialect
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter, is_readable
from betterworld.tables.sheet import IN_INDEX, Request, matched, require_equal, with_hint

_TITLE = "The table"


def conform(
    frame: Any, kinds: Mapping[str, Kind | None], dialect: Dialect | None = None
) -> pl.DataFrame:
    """Select the columns in `kinds` from a frame, by loose name, and convert each to its type."""
    request = Request(dialect or Dialect(), dict.fromkeys(kinds, "the model"), scoring=True)
    frame = as_frame(frame)
    columns = list(_places(frame).items())
    with index_named(frame):
        found = matched([name for name, _ in columns], request.needed, _TITLE)
    cells = {name: _column(frame, *columns[place]) for name, place in found.items()}
    converter = Converter(kinds, request, Conventions.of(cells, request))
    conformed = converter.convert([(cells, len(frame))])
    converter.finish()
    return conformed


def storable(frame: Any) -> pl.DataFrame:
    """Convert a whole data frame to a polars frame that can be saved as Parquet.

    A column that cannot be read becomes one of bytes, which the reader refuses only if it is used.
    """
    frame, stored = as_frame(frame), []
    for name, places in _places(frame).items():
        try:
            column = _column(frame, name, places)
        except InputError:
            column = None
        if column is None or not is_readable(column.dtype):
            column = pl.Series(dtype=pl.Binary).clear(len(frame))
        stored.append(column.alias(name))
    return pl.DataFrame(stored)


def as_frame(table: Any) -> Any:
    """A pandas frame as it is, and anything else that holds a table as a polars frame."""
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame) or (hasattr(table, "iloc") and table.ndim == 2):
        return table
    try:
        return pl.DataFrame(table)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        # The library's own message can quote people's values.
        raise InputError(
            f"This {type(table).__name__} is not a table with one type of value in each column. "
            "Pass a polars or pandas DataFrame, and cast any column of mixed values."
        ) from None


def index_named(frame: Any) -> AbstractContextManager[None]:
    """A context that adds a hint to a missing-column error if the column is the pandas index."""
    levels = frame.index.names if hasattr(frame, "iloc") else ()
    return with_hint([str(n) for n in levels if n is not None and n not in frame], IN_INDEX)


def _places(frame: Any) -> dict[str, list[int]]:
    """The positions of each column name in a frame. pandas allows numeric and repeated names."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(frame.columns):
        places.setdefault(str(name), []).append(place)
    return places


def _column(frame: Any, name: str, places: list[int]) -> pl.Series:
    if isinstance(frame, pl.DataFrame):
        return frame.to_series(places[0]).alias("")
    column, *copies = (_from_pandas(name, frame.iloc[:, place]) for place in places)
    for copy in copies:
        require_equal(name, column, copy, _TITLE)
    return column


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Convert a pandas column to polars. Intervals become text, and periods their start time."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if str(column.dtype).startswith("Sparse"):
        column = column.sparse.to_dense()
    elif column.dtype == object:
        column = column.infer_objects()
    values = getattr(column.dtype, "categories", column)
    if str(values.dtype).startswith("interval"):
        column = column.astype("category").cat.rename_categories(str)
    elif str(values.dtype).startswith("period"):
        column = column.astype(values.dtype).dt.to_timestamp()
    elif isinstance(getattr(column.dtype, "tz", None), timezone):
        column = column.dt.tz_localize(None)  # polars has no zone for an offset such as +05:30.
    elif str(column.dtype).startswith("decimal256"):
        raise InputError(
            f'Column "{name}" is a decimal256. Cast it, as with astype(float).', column=name
        )
    try:
        return pl.Series("", column.rename(""))
    except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError):
        raise InputError(
            f'Column "{name}" does not have one type of value, such as numbers, text or dates. '
            "Cast it, for example with astype(str).",
            column=name,
        ) from None
