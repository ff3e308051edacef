"""Hand an Arrow column to polars, which lacks some of Arrow's types."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from betterworld.core.errors import InputError
from betterworld.core.templates import input_error


def to_series(name: str, column: Any) -> pl.Series:
    """Convert an Arrow column to polars. Times with a fixed UTC offset become local clock times."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    if pa.types.is_decimal256(column.type):
        numbers = pl.Series(column.cast(pa.string())).cast(pl.Float64)
        if not (numbers.abs() >= 2**53).any():
            return numbers
    elif re.fullmatch(r"[+-]\d\d:?\d\d", zone := getattr(column.type, "tz", None) or ""):
        offset = pa.scalar(datetime.strptime(zone, "%z").utcoffset(), pa.duration("s"))
        return pl.Series(pc.add(column.cast(pa.timestamp(column.type.unit)), offset))
    elif not pa.types.is_nested(column.type):
        with suppress(pl.exceptions.PolarsError):
            return pl.Series(column)
    raise input_error(
        'Column "{column}" holds lists, records, overlong numbers or times in an unknown zone. '
        "Turn it into numbers or text, or <list it in data.ignore>.",
        column=name,
    )


def polars_type(arrow_type: Any) -> pl.DataType:
    """The polars type for an Arrow type, or Object if unsupported, as an unused column may be."""
    try:
        return to_series("", pa.nulls(0, arrow_type)).dtype
    except InputError:
        return pl.Object()
