"""One spelling for each value, so that 2, 2.0 and "2" never become three groups."""

import re
import unicodedata
from typing import Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats

Kind = Literal["number", "text", "boolean", "date"]
Value = bool | int | float | str

SECONDS_A_DAY = 86_400
YES, NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype == pl.Boolean:
        return "boolean"
    if dtype.is_numeric():
        return "number"
    return "date" if dtype in (pl.Date, pl.Datetime) else "text"


def labels(column: pl.Series) -> pl.Series:
    """The values as text. A whole number has no decimals, and a missing value stays null."""
    # polars would take a name such as "^a$" for a pattern.
    column = column.alias("")
    if column.dtype == pl.Datetime:
        return column.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    has_decimals = column.dtype.is_float() or bool(getattr(column.dtype, "scale", None))
    if not has_decimals:
        return column.cast(pl.String)
    # Going through text gives a 32-bit 0.1 the label that it has in a CSV file.
    column = column if column.dtype.is_float() else column.cast(pl.Float64)
    text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return text.replace("-0", "0")


def as_text(people: pl.DataFrame) -> pl.DataFrame:
    """The frame with its Categorical columns as plain text, for a user's rules and code."""
    columns = (
        column.alias("").cast(pl.String).alias(column.name)
        if column.dtype == pl.Categorical
        else column
        for column in people
    )
    return pl.DataFrame(list(columns) or None, height=people.height)


def label(value: Value) -> str:
    """One value from the settings as text, spelled as a column's values are: 2.0 gives "2"."""
    return str(labels(pl.Series([value])).item())


def folded(text: str) -> str:
    """Normalise text for comparing: drop case, padding, Unicode variants and a final full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def loosely(text: str) -> str:
    """Normalise text for comparing: drop case, padding, and a number's redundant zeros."""
    bare = folded(text)
    number = re.fullmatch(r"(-?)0*([0-9]+)(?:(?:\.|,(?![0-9]{3}$))([0-9]*?)0*)?", bare)
    return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".") if number else bare


def numbers(column: pl.Series) -> Floats:
    """The values as floats, with dates in days from 1970. A missing value is NaN."""
    if kind_of(column.dtype) == "date":
        column = column.alias("").dt.epoch("s") / SECONDS_A_DAY
    return np.asarray(column.cast(pl.Float64).to_numpy(), np.float64)
