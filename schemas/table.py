"""The base of every Parquet file's schema, and validation that cannot be switched off."""

import io

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context

from betterworld.core.errors import BetterworldError


class Table(pa.DataFrameModel):
    """A subclass's docstring and its fields' descriptions are the manual's data dictionary."""

    class Config:
        strict = True
        ordered = True


def validated(frame: pl.DataFrame, table: type[Table]) -> pl.DataFrame:
    """Check names, types and every value, whatever pandera's environment variables say."""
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


def parquet(frame: pl.DataFrame, table: type[Table]) -> bytes:
    """Validate a frame in full, and only then turn it into a Parquet file."""
    buffer = io.BytesIO()
    validated(frame, table).rechunk().write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()
