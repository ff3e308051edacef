"""Open a file by what it holds, whatever its name says."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from betterworld.core.errors import InputError
from betterworld.tables.delimited import open_delimited
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Request, Sheet
from betterworld.tables.workbook import open_workbook

FREELY_UNPACKED = 256 << 20
MOST_EXPANSION = 200
"""Past FREELY_UNPACKED bytes, a gzipped file may grow to this many times its size."""


def open_sheet(path: Path, request: Request, folder: Path) -> Sheet:
    """`folder` takes any unpacked copy, and must outlive the sheet."""
    title = path.name
    if _start(path).startswith(b"\x1f\x8b"):
        path = _unpacked(path, folder / uuid4().hex)
    start = _start(path)
    if start.startswith(b"PAR1"):
        return _open_parquet(path, title)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(path, title, request)
    return open_delimited(path, title, request, folder)


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _unpacked(path: Path, copy: Path) -> Path:
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, copy.open("wb") as target:
            while block := source.read(1 << 22):
                target.write(block)
                if target.tell() > max(FREELY_UNPACKED, MOST_EXPANSION * packed.tell()):
                    raise InputError(
                        f"{path.name} unpacks to over {MOST_EXPANSION} times its size, which is "
                        "the limit. If it is a real table, unpack it first."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is damaged or cut short. Export it again.") from None
    return copy


def _open_parquet(path: Path, title: str) -> Sheet:
    def damaged() -> InputError:
        return InputError(f"{title} is a damaged or unfinished Parquet file. Export it again.")

    try:
        metadata = pq.read_metadata(path)
        schema = metadata.schema.to_arrow_schema()
    except (pa.ArrowInvalid, OSError):
        raise damaged() from None

    def read(_: Sheet, places: Sequence[int]) -> Iterator[tuple[list[pl.Series], int]]:
        names = [schema.names[place] for place in places]
        rows, coded = part_rows(len(names)), _repetitive_text(metadata)
        try:
            with pq.ParquetFile(
                path, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False
            ) as file:
                for batch in file.iter_batches(rows, columns=names, use_threads=False):
                    yield [pl.Series(batch.column(name)) for name in names], batch.num_rows
        except (pa.ArrowInvalid, OSError):
            raise damaged() from None

    # pandas saves a frame's unnamed index as a column.
    columns = ["" if name.startswith("__index_level_") else name for name in schema.names]
    return Sheet(title, columns, read, [_declared(field.type) for field in schema])


def _declared(arrow_type: Any) -> pl.DataType:
    if isinstance(arrow_type, pa.BaseExtensionType):
        arrow_type = arrow_type.storage_type
    return (
        pl.Object() if pa.types.is_nested(arrow_type) else pl.Series(pa.nulls(0, arrow_type)).dtype
    )


def _repetitive_text(metadata: pq.FileMetaData) -> list[int]:
    """Columns stored in a few bytes a row, which are read fastest as codes into a dictionary."""
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    return [
        place
        for place in range(metadata.num_columns)
        if metadata.schema.column(place).logical_type.type == "STRING"
        and sum(g.column(place).total_uncompressed_size for g in groups) < 2 * metadata.num_rows
    ]
