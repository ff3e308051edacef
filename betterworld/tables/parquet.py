"""Read a Parquet file, or any stretch of its rows, from a disk or from S3."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from betterworld.core.errors import InputError
from betterworld.store.files import AnyPath
from betterworld.tables.arrow import polars_type, to_series
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Sheet


def open_parquet(path: AnyPath, title: str) -> Sheet:
    """Read a Parquet file's schema, and return a lazy `Sheet` that can be sent to a worker."""
    with _opened(path, title) as file:
        metadata, schema = file.metadata, file.schema_arrow
    # pandas saves a frame's unnamed index as a column.
    columns = ["" if name.startswith("__index_level_") else name for name in schema.names]
    # Of an index that counts in even steps, it saves only a description.
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    return Sheet(
        title,
        columns,
        partial(_read, path, schema.names, _repetitive_text(metadata)),
        [polars_type(field.type) for field in schema],
        group_rows=_group_rows(metadata),
        index=[i["name"] for i in indexes if isinstance(i, dict) and i["name"]],
    )


def _read(
    path: AnyPath, columns: list[str], coded: list[int], sheet: Sheet, places: Sequence[int]
) -> Iterator[tuple[list[pl.Series], int]]:
    names = [columns[place] for place in places]
    with _opened(path, sheet.title, coded) as file:
        span = sheet.span or range(file.metadata.num_rows)
        bounds = pairwise(accumulate(_group_rows(file.metadata), initial=0))
        for group, (row, end) in enumerate(bounds):
            if end <= span.start or row >= span.stop:
                continue
            # A row group can only be read from its start.
            size = min(part_rows(len(names)), span.stop - row)
            for batch in file.iter_batches(size, [group], names, use_threads=False):
                kept = batch[max(span.start - row, 0) : span.stop - row]
                if kept.num_rows:
                    yield [to_series(name, kept.column(name)) for name in names], kept.num_rows
                if (row := row + batch.num_rows) >= span.stop:
                    return


@contextmanager
def _opened(path: AnyPath, title: str, coded: list[int] | None = None) -> Iterator[pq.ParquetFile]:
    local = isinstance(path, Path)
    try:
        with pa.OSFile(str(path)) if local else path.open("rb") as file:
            yield pq.ParquetFile(
                file,
                read_dictionary=coded,
                buffer_size=1 << (20 if local else 23),
                pre_buffer=False,
                # In nanoseconds, Spark's dates after the year 2262 would wrap round.
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
    except (pa.ArrowInvalid, OSError) as error:
        # A failure of the network may pass, and must not be taken for damage.
        if isinstance(error, OSError) and str(path) in str(error) and not local:
            raise
        raise InputError(
            f"{title} is a damaged or unfinished Parquet file. Export it again."
        ) from None


def _group_rows(metadata: pq.FileMetaData) -> tuple[int, ...]:
    return tuple(metadata.row_group(place).num_rows for place in range(metadata.num_row_groups))


def _repetitive_text(metadata: pq.FileMetaData) -> list[int]:
    """The positions of text columns so repetitive that they are read fastest dictionary-encoded."""
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    return [
        place
        for place in range(metadata.num_columns)
        if metadata.schema.column(place).logical_type.type == "STRING"
        and sum(g.column(place).total_uncompressed_size for g in groups) < 2 * metadata.num_rows
    ]
