"""The base of every Parquet file's schema, and validation that cannot be switched off."""

import io
from collections.abc import Callable
from functools import cache

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context

from betterworld.core.errors import BetterworldError

_RULES: dict[str, Callable[..., pl.Expr]] = {
    "greater_than": lambda column, min_value: column > min_value,
    "less_than": lambda column, max_value: column < max_value,
    "in_range": lambda column, min_value, max_value, include_min, include_max: (
        (column >= min_value if include_min else column > min_value)
        & (column <= max_value if include_max else column < max_value)
    ),
    "greater_than_or_equal_to": lambda column, min_value: column >= min_value,
    "less_than_or_equal_to": lambda column, max_value: column <= max_value,
    "isin": lambda column, allowed_values: column.is_in(list(allowed_values)),
}
"""The checks that our schemas use, as polars expressions, by pandera's names."""


class Table(pa.DataFrameModel):
    """A subclass's docstring and its fields' descriptions are the manual's data dictionary."""

    class Config:
        strict = True
        ordered = True


def validated(frame: pl.DataFrame, table: type[Table]) -> pl.DataFrame:
    """Return the frame if it fits the schema, else raise, even if pandera is switched off."""
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        try:
            table.to_schema().validate(frame)
        except (pa.errors.SchemaError, pa.errors.SchemaErrors) as error:
            # pandera's own message quotes the failing rows.
            column = getattr(getattr(error, "schema", None), "name", None)
            raise BetterworldError(
                f"The table {table.__name__} broke its schema at {column} "
                f"({getattr(error, 'check', 'layout')}). This is a fault in betterworld."
            ) from None
    return frame


def plainly_valid(frame: pl.DataFrame, table: type[Table]) -> bool:
    """Whether one query shows that a frame keeps every rule of its schema.

    pandera takes milliseconds for each column, which was two-fifths of a small run. It still
    judges any frame that fails here, and any table with a rule of another kind.
    """
    if not (found := _as_one_query(table)):
        return False
    types, rules = found
    return frame.schema == types and bool(frame.select(rules).item())


@cache
def _as_one_query(table: type[Table]) -> tuple[pl.Schema, pl.Expr] | None:
    schema, rules = table.to_schema(), [pl.lit(True)]
    if schema.checks or schema.unique:
        return None
    for name, column in schema.columns.items():
        if column.unique or any(check.name not in _RULES for check in column.checks):
            return None
        rules += [_RULES[check.name](pl.col(name), **check.statistics) for check in column.checks]
        if not column.nullable:
            rules.append(pl.col(name).is_not_null())
            if column.dtype.type.is_float():
                rules.append(pl.col(name).is_not_nan())
    types = pl.Schema({name: column.dtype.type for name, column in schema.columns.items()})
    return types, pl.all_horizontal(rule.all() for rule in rules)


def parquet(frame: pl.DataFrame, table: type[Table]) -> bytes:
    """Validate a frame against its schema in full, and return it as Parquet bytes."""
    if not plainly_valid(frame, table):
        validated(frame, table)
    frame.rechunk().write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
    return buffer.getvalue()
