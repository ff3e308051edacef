"""The same stretch of rows across the row-level stages: the unit of streaming and of Dask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Ints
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
    return min(125_000, 4_000_000 // max(columns, 1))


@dataclass(frozen=True)
class Part:
    sources: dict[str, Path | bytes]

    def __reduce__(self) -> tuple[type["Part"], tuple[dict[str, bytes]]]:
        # A part carries its bytes to a worker, which therefore needs no access to the store.
        carried = {n: s.read_bytes() if isinstance(s, Path) else s for n, s in self.sources.items()}
        return Part, (carried,)

    def people(self, columns: Iterable[str]) -> pl.DataFrame:
        """The user's columns, under their own names."""
        names = {PREFIX + column: column for column in columns}
        if not names:
            return pl.DataFrame(height=len(self.series("real_outcome")))
        return self._read("outcomes.parquet", list(names)).rename(names)

    def series(self, column: str) -> pl.Series:
        """One of our own columns, from whichever stage wrote it."""
        return self._read(_HOME[column], [column]).to_series()

    def frame(self, *columns: str) -> pl.DataFrame:
        """Several of our own columns, in this order, with one read of each file."""
        homes = dict.fromkeys(_HOME[column] for column in columns)
        read = (self._read(home, [c for c in columns if _HOME[c] == home]) for home in homes)
        return pl.DataFrame([series for frame in read for series in frame]).select(columns)

    def floats(self, column: str) -> Floats:
        return self.series(column).cast(pl.Float64).to_numpy()

    def ints(self, column: str) -> Ints:
        """A null, which marks the holdout in `instantiation`, becomes -1."""
        return self.series(column).cast(pl.Int64).fill_null(-1).to_numpy()

    def held_out(self) -> NDArray[np.bool_]:
        return self.series("instantiation").is_null().to_numpy()

    def _read(self, table: str, columns: list[str]) -> pl.DataFrame:
        source: Any = self.sources[table]
        return pl.read_parquet(source, columns=columns, glob=False, hive_partitioning=False)


def parts(work: Workspace, *stages: Stage) -> list[Part]:
    """Line up the parts of whichever row-level tables these stages wrote."""
    files = {name: digest for stage in stages for name, digest in stage.files.items()}
    paths = {name: found for name in _TABLES if (found := work.part_paths(files, name))}
    return [Part(dict(zip(paths, row, strict=True))) for row in zip(*paths.values(), strict=True)]


def sample_of_people(
    table: Sequence[Part], columns: Iterable[str], rows: int, seed: int
) -> pl.DataFrame:
    """About this many rows, from all over the table."""
    share, columns = ceil(rows / len(table)), list(columns)

    def sampled(part: Part) -> pl.DataFrame:
        luck = uniform(part.ints("row"), seed, "sample of people")
        return part.people(columns).filter(luck < share / len(luck))

    return pl.concat(in_threads(sampled, table))


def codebook_of(work: Workspace, outcomes: Stage) -> Codebook:
    return CODEBOOK.validate_json(work.read(outcomes, "columns.json"))
