"""The same stretch of rows across the row-level stages: the unit of streaming and of Dask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.randomness import uniform
from betterworld.schemas.stages import PREFIX, Outcomes, Partition, Samples
from betterworld.tasks.workspace import Stage, Workspace, in_threads

CODEBOOK = TypeAdapter(Codebook)
_TABLES = {"outcomes.parquet": Outcomes, "partition.parquet": Partition, "samples.parquet": Samples}
_HOME = {
    column: name for name, table in reversed(_TABLES.items()) for column in table.__annotations__
}


def part_rows(columns: int) -> int:
    """Wide tables get shorter parts, so that a part's memory stays about the same."""
    return min(250_000, 4_000_000 // max(columns, 1))


@dataclass(frozen=True)
class Part:
    sources: dict[str, Path | bytes]

    def __reduce__(self) -> tuple[type["Part"], tuple[dict[str, bytes]]]:
        # A part carries its bytes to a worker, which therefore needs no access to the store.
        carried = {n: s.read_bytes() if isinstance(s, Path) else s for n, s in self.sources.items()}
        return Part, (carried,)

    def people(self, columns: Iterable[str], *, coded: bool = False) -> pl.DataFrame:
        """The user's columns, under their own names.

        If `coded`, repetitive text comes as Categorical, which coders take several times faster.
        """
        names = list(dict.fromkeys(columns))
        if not names:
            return pl.DataFrame(height=len(self._numbers("real_outcome")))
        read = self._read("outcomes.parquet", [PREFIX + name for name in names], coded)
        return pl.DataFrame(
            [pl.Series(name, column) for name, column in zip(names, read, strict=True)]
        )

    def floats(self, column: str) -> Floats:
        """One of our own columns, from whichever stage wrote it."""
        return self._numbers(column).astype(np.float64, copy=False)

    def ints(self, column: str) -> Ints:
        """A null, which marks the holdout in `instantiation`, becomes -1."""
        (values,) = self._read(_HOME[column], [column])
        return np.asarray(values.cast(pa.int64(), safe=False).fill_null(-1).to_numpy())

    def held_out(self) -> Mask:
        (values,) = self._read("partition.parquet", ["instantiation"])
        return np.asarray(values.is_null().to_numpy())

    def _numbers(self, column: str) -> NDArray[Any]:
        return np.asarray(self._read(_HOME[column], [column])[0].to_numpy())

    def _read(self, table: str, columns: list[str], coded: bool = False) -> list[pa.ChunkedArray]:
        # For one column of one part, polars spends longer waking its threads than reading.
        source = self.sources[table]
        with (
            pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source)) as file
        ):
            metadata = pq.read_metadata(file)
            dictionaries = repetitive_text(metadata) if coded else None
            reader = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=dictionaries, pre_buffer=False
            )
            read = reader.read(columns, use_threads=False)
        return [read.column(name) for name in columns]


def repetitive_text(metadata: pq.FileMetaData) -> list[int]:
    """Columns stored in a few bytes a row, which are read fastest as codes into a dictionary."""
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    return [
        place
        for place in range(metadata.num_columns)
        if metadata.schema.column(place).logical_type.type == "STRING"
        and sum(g.column(place).total_uncompressed_size for g in groups) < 2 * metadata.num_rows
    ]


def parts(work: Workspace, *stages: Stage) -> list[Part]:
    """Line up the parts of whichever row-level tables these stages wrote."""
    files = {name: digest for stage in stages for name, digest in stage.files.items()}
    paths = {name: found for name in _TABLES if (found := work.part_paths(files, name))}
    return [Part(dict(zip(paths, row, strict=True))) for row in zip(*paths.values(), strict=True)]


def sample_of_people(
    table: Sequence[Part], columns: Iterable[str], rows: int, seed: int
) -> pl.DataFrame:
    """About this many rows, from up to eight parts spread over the table."""
    table = table[:: ceil(len(table) / 8)]
    share, columns = ceil(rows / len(table)), list(columns)

    def sampled(part: Part) -> pl.DataFrame:
        luck = uniform(part.ints("row"), seed, "sample of people")
        return part.people(columns).filter(luck < share / len(luck))

    return pl.concat(in_threads(sampled, table))


def codebook_of(work: Workspace, outcomes: Stage) -> Codebook:
    return CODEBOOK.validate_json(work.read(outcomes, "columns.json"))
