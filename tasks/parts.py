"""Read and write row-level tables as parts: Parquet files that each hold consecutive rows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.values import kind_of
from betterworld.core.model import Prediction
from betterworld.core.proxies import Proxy, WeightedRows
from betterworld.core.randomness import uniform
from betterworld.core.sampling.weighting import Weighting, weight_growth
from betterworld.schemas.handles import IngestStage, Stage
from betterworld.schemas.stages import GROUP_SAMPLES, PREFIX, ROW_TABLES
from betterworld.schemas.table import Table, validated
from betterworld.store.files import AnyPath, S3Path, StoredFile
from betterworld.store.workspace import Workspace
from betterworld.threads import in_threads

CODEBOOK = TypeAdapter(Codebook)
_PAGE_ROWS = 16_384
_COLUMNS = {name: frozenset(table.to_schema().columns) for name, table in ROW_TABLES.items()}


@dataclass(frozen=True)
class Part:
    """A reader for one chunk of consecutive rows, which has a file in each row-level table.

    A row with no outcome has a weight of 0, except in `applicants`. A person has one row, except
    in `weighted_rows`.
    """

    sources: Mapping[str, StoredFile | bytes]
    categories: frozenset[str]
    """The user's columns of text with few values. Every part of a table has the same set, so
    that frames from different parts have the same schema."""
    weighting: Weighting | None = None
    proxies: tuple[Proxy, ...] = ()
    every_applicant: bool = False
    split: WeightedRows | None = None

    def observed(self) -> Mask:
        """Which rows have an outcome."""
        return np.asarray(self._read("outcomes.parquet", ["real_outcome"])[0].is_valid())

    def applicants(self) -> "Part":
        """A view in which rows with no outcome keep their weights, for code that reads none."""
        return replace(self, every_applicant=True)

    def weighted_rows(self) -> "Part":
        """A view with a row for each group that a person may be in, weighted by its chance."""
        people = self.people(name for proxy in self.proxies for name in proxy.reads)
        return replace(self, split=WeightedRows.of(self.proxies, people)) if self.proxies else self

    def if_observed(self, values: pl.Series) -> pl.Series:
        """Copy these values, with null in the rows that have no outcome."""
        return values.clone().scatter(np.flatnonzero(~self.observed()), None)

    def people(self, columns: Iterable[str], *, coded: bool = False) -> pl.DataFrame:
        """Read these columns of the user's table as a frame, under their original names.

        If `coded`, the `categories` come as Categorical, which coders take several times faster.
        """
        names = list(dict.fromkeys(columns))
        if not names:
            return pl.DataFrame(height=len(self.numbers("real_outcome")))
        as_codes = [PREFIX + name for name in names if coded and name in self.categories]
        read = self._read("outcomes.parquet", [PREFIX + name for name in names], as_codes)
        groups = self.split.groups if self.split else {}
        return pl.DataFrame(
            [pl.Series(n, groups.get(n, column)) for n, column in zip(names, read, strict=True)]
        )

    def numbers(self, column: str) -> NDArray[Any]:
        """Read a pipeline-made column, such as `weight`, as an array of its stored type."""
        (read,) = self._read(self._home(column), [column])
        # An outcome that is null reads as 0, which its weight of 0 keeps out of every sum.
        values = np.asarray(
            (read.fill_null(0) if read.null_count and column != "score" else read).to_numpy()
        )
        if column == "weight" and not self.every_applicant:
            values = values * self.observed()
        if self.split and column in ("weight", "person_rows"):
            # By Cauchy–Schwarz, (Σ share · x)² ≤ Σ (share · x)² / share, as for a person's rows.
            values = values * self.split.share if column == "weight" else values / self.split.share
        return values

    def floats(self, column: str) -> Floats:
        """Read a pipeline-made column, such as `weight`, as a float array."""
        return self.numbers(column).astype(np.float64, copy=False)

    def ints(self, column: str) -> Ints:
        """Read a pipeline-made column as integers. Null, as in the holdout, becomes -1."""
        (values,) = self._read(self._home(column), [column])
        if not values.null_count:
            whole = np.asarray(values.to_numpy())
            return whole.view(np.int64) if whole.dtype == np.uint64 else whole.astype(np.int64)
        return pl.Series(values).cast(pl.Int32).fill_null(-1).to_numpy().astype(np.int64)

    def other_weight(self) -> Floats | None:
        """The range of each row's weight under the other outcome, if weights depend on it."""
        if self.weighting is None:
            return None
        return self.weighting.other_weight(self.floats("weight"), self.floats("real_outcome"))

    def design_effect(self) -> Floats:
        """What each row's squared weight is multiplied by in an effective size: its person's rows,
        and how much heavier it could be with the other outcome."""
        growth = weight_growth(self.floats("weight"), self.other_weight())
        return self.floats("person_rows") * growth

    def held_out(self) -> Mask:
        """Which rows are in the holdout."""
        (split,) = self._read("partition.parquet", ["split"], ["split"])
        return np.concatenate(
            [
                chunk.indices.to_numpy() == chunk.dictionary.index("holdout").as_py()
                for chunk in split.chunks
            ]
        )

    def scores(self) -> Prediction:
        """Each row's better-world and real-world score."""
        return Prediction(self.floats("better_world_score"), self.floats("real_world_score"))

    def anchors(self) -> Floats | None:
        """Each row's uncorrected (real-world) score, or None if none of these files has it."""
        return self.floats("real_world_score") if self.has("real_world_score") else None

    def has(self, column: str) -> bool:
        """Whether any of this chunk's files holds the pipeline-made column of this name."""
        return any(column in _COLUMNS[table] for table in self.sources)

    def _home(self, column: str) -> str:
        table = next(table for table in self.sources if column in _COLUMNS[table])
        return GROUP_SAMPLES if self.split and table == "samples.parquet" else table

    def _read(
        self, table: str, columns: list[str], as_codes: list[str] | None = None
    ) -> list[pa.ChunkedArray]:
        # For one column of one part, polars spends longer waking its threads than reading.
        file = self.sources[table]
        source = file if isinstance(file, bytes) else file.source
        size, footer = (0, None) if isinstance(source, bytes) else _footer(source)
        with _opened(source, size) as opened:
            reader = pq.ParquetFile(
                opened, metadata=footer, read_dictionary=as_codes, pre_buffer=False
            )
            read = reader.read(columns, use_threads=False)
        if self.split and table != GROUP_SAMPLES:
            read = read.take(self.split.source)
        return [read.column(name) for name in columns]


def parts(work: Workspace, outcomes: IngestStage, *later: Stage | None) -> list[Part]:
    """Make a `Part` reader for each chunk of rows, across the tables that these stages wrote."""
    codebook = codebook_of(work, outcomes)
    shared = codebook.text_categories, outcomes.facts.weighting, codebook.proxies
    files = {
        name: sha for stage in (outcomes, *later) if stage for name, sha in stage.files.items()
    }
    paths = {name: found for name in ROW_TABLES if (found := work.part_paths(files, name))}
    lined_up = (
        [StoredFile(p, work.shared) for p in row] for row in zip(*paths.values(), strict=True)
    )
    return [Part(dict(zip(paths, row, strict=True)), *shared) for row in lined_up]


def encoded_part(frame: pl.DataFrame, table: type[Table]) -> bytes:
    """Validate a chunk of rows against its schema in full, and return it as Parquet bytes.

    Text is stored alike whether it comes as String or as Categorical.
    """
    arrow, buffer = validated(frame, table).rechunk().to_arrow(), pa.BufferOutputStream()
    types = frame.schema.items()
    pq.write_table(
        arrow,
        buffer,
        compression="lz4",
        write_statistics=False,
        store_schema=False,
        write_batch_size=_PAGE_ROWS,
        # Each is the quickest to write and to read back, of the encodings that are also small.
        use_dictionary=[name for name, dtype in types if kind_of(dtype) == "text"],
        column_encoding={name: "DELTA_BINARY_PACKED" for name, t in types if t.is_integer()},
    )
    return bytes(buffer.getvalue())


def sample_of_people(
    table: Sequence[Part], columns: Iterable[str], rows: int, seed: int
) -> pl.DataFrame:
    """A random sample of about this many rows, from up to eight files spread over the table."""
    table = table[:: ceil(len(table) / 8)]
    share, columns = ceil(rows / len(table)), list(columns)

    def sampled(part: Part) -> pl.DataFrame:
        draw = uniform(part.ints("row"), seed, "sample of people")
        return part.people(columns).filter(draw < share / len(draw))

    return pl.concat(in_threads(sampled, table))


def codebook_of(work: Workspace, outcomes: IngestStage) -> Codebook:
    return CODEBOOK.validate_json(work.read(outcomes, "columns.json"))


@lru_cache(maxsize=32)
def _footer(path: AnyPath) -> tuple[int, pq.FileMetaData]:
    """A Parquet file's size and metadata, cached since one pass reads the file several times."""
    with path.open("rb") as file:
        return file.seek(0, os.SEEK_END), pq.read_metadata(file)


def _opened(source: AnyPath | bytes, size: int) -> Any:
    if isinstance(source, S3Path):
        return source.open("rb", size)
    return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source))
