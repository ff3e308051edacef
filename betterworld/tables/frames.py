"""Read a data frame in memory by the same rules as a file."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from betterworld.core.columns.values import Kind
from betterworld.core.errors import InputError
from betterworld.schemas.study.data import Dialect
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter
from betterworld.tables.sheet import Request, matched


def conform(
    frame: pl.DataFrame, kinds: Mapping[str, Kind | None], dialect: Dialect | None = None
) -> pl.DataFrame:
    """What `read_batches` does, for a frame in memory."""
    request = Request(dialect or Dialect(), dict.fromkeys(kinds, "the model"), scoring=True)
    places = matched(frame.columns, request.needed, "The table")
    cells = {name: frame.to_series(place).alias("") for name, place in places.items()}
    converter = Converter(kinds, request, Conventions.of(cells, request))
    conformed = converter.convert([(cells, frame.height)])
    converter.finish()
    return conformed


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame
    try:
        return pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        # The library's own message can quote people's values.
        raise InputError(
            f"This {type(frame).__name__} is not a table with one type of value in each column. "
            "Pass a polars or pandas DataFrame, and cast any column of mixed values."
        ) from None
