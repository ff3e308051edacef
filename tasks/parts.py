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
from betterworld.schemas.handles import (
    IngestStage,
    Stage,
)
from betterworld.schemas.stages import PREFIX, Outcomes, Partition, Samples
from betterworld.store.workspace import Workspace
from betterworld.tasks.finished import files_of
from betterworld.threads import in_threads

CODEBOOK = TypeAdapter(Codebook)
_TABLES = {"outcomes.parquet": Outcomes, "partition.parquet": Partition, "samples.parquet": Samples}
_HOME = {
    column: name for name, table in reversed(_TABLES.items()) for column in table.__annotations__
}


@dataclass(frozen=True)
class Part:
    """One stretch of rows, with its file in each row-level table."""

    sources: dict[str, Path | bytes]
    categories: frozenset[str]
    """The user's columns of text with few values. Every part of a table has the same set, so
    that frames from different parts have the same schema."""

    def __reduce__(self) -> tuple[type["Part"], tuple[dict[str, bytes], frozenset[str]]]:
        # A part carries its bytes to a worker, which therefore needs no access to the store.
        carried = {n: s.read_bytes() if isinstance(s, Path) else s for n, s in self.sources.items()}
        return Part, (carried, self.categories)

    def people(self, columns: Iterable[str], *, coded: bool = False) -> pl.DataFrame:
        """The user's columns, under their own names.

        If `coded`, the `categories` come as Categorical, which coders take several times faster.
        """
        names = list(dict.fromkeys(columns))
        if not names:
            return pl.DataFrame(height=len(self._numbers("real_outcome")))
        as_codes = [PREFIX + name for name in names if coded and name in self.categories]
        read = self._read("outcomes.parquet", [PREFIX + name for name in names], as_codes)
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

    def _read(
        self, table: str, columns: list[str], as_codes: list[str] | None = None
    ) -> list[pa.ChunkedArray]:
        # For one column of one part, polars spends longer waking its threads than reading.
        source = self.sources[table]
        with (
            pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source)) as file
        ):
            reader = pq.ParquetFile(file, read_dictionary=as_codes, pre_buffer=False)
            read = reader.read(columns, use_threads=False)
        return [read.column(name) for name in columns]


def parts(work: Workspace, outcomes: IngestStage, *later: Stage) -> list[Part]:
    """Line up the parts of whichever row-level tables these stages wrote."""
    categories = codebook_of(work, outcomes).text_categories
    files = files_of([outcomes, *later])
    paths = {name: found for name in _TABLES if (found := work.part_paths(files, name))}
    lined_up = zip(*paths.values(), strict=True)
    return [Part(dict(zip(paths, row, strict=True)), categories) for row in lined_up]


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


def codebook_of(work: Workspace, outcomes: IngestStage) -> Codebook:
    return CODEBOOK.validate_json(work.read(outcomes, "columns.json"))
