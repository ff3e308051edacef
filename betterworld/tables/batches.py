"""Read a table a batch at a time and work on each: in threads, or where a cluster's workers are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import ceil
from typing import TypeVar

import polars as pl

from betterworld.core.columns.values import Kind, labels
from betterworld.findings import messages
from betterworld.schemas.study.data import Dialect
from betterworld.store.files import AnyPath
from betterworld.store.scratch import scratch_folder
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter, Oddities, Piece
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Request
from betterworld.tables.table import TableReader
from betterworld.threads import Mapper, in_threads

R = TypeVar("R")
OnBatch = Callable[[int, pl.DataFrame], R]
"""Is given the number of a batch's first row, and the batch."""

_BATCHES_A_TASK = 4


def map_batches(
    function: OnBatch[R],
    table: TableReader,
    converter: Converter,
    rows: int,
    readers: Mapper | None = None,
    workers: Mapper | None = None,
) -> Iterator[R]:
    """Apply a function to each batch of `rows` rows, in order. There is at least one.

    `readers` are a cluster's workers that can open the files, and they read Parquet themselves.
    Otherwise this process reads, and sends the batches to `workers` or works on them in threads.
    The batches are the same whoever reads them.
    """
    spans = _spans(table, rows) if readers else []
    if readers and spans and not converter.parses(table.declared(converter.columns)):
        tasks = ((span.start, table.only(span)) for span in spans)
        for results, oddities in readers(partial(_on_span, function, converter, rows), tasks):
            converter.oddities.merge(oddities)
            yield from results
        return

    def converted(numbered: tuple[int, Piece]) -> tuple[int, pl.DataFrame]:
        return numbered[0] * rows, converter.convert(numbered[1])

    pieces = enumerate(table.pieces(converter.columns, rows))
    if workers:
        yield from workers(partial(_on_batch, function), in_threads(converted, pieces))
    else:
        yield from in_threads(lambda piece: function(*converted(piece)), pieces)


def map_model_batches(
    function: OnBatch[R],
    files: Sequence[AnyPath],
    dialect: Dialect,
    kinds: Mapping[str, Kind | None],
    warn: Callable[[str], None],
    stated: Dialect | None = None,
    readers: Mapper | None = None,
    workers: Mapper | None = None,
) -> Iterator[R]:
    """Apply a function to each batch of a model's input columns, cast to `kinds` (None: as given).

    `dialect` is how the training table was saved, and yields to what these files show. The keys
    that were set in `stated` describe these files, and replace it.
    """
    changes = stated.model_dump(exclude_unset=True) if stated else {}
    remembered = frozenset(Dialect.model_fields) - set(changes)
    dialect = dialect.model_copy(update=changes)
    request = Request(
        dialect, dict.fromkeys(kinds, "the model"), remembered, scoring=True, flags=True
    )
    with scratch_folder() as folder:
        table = TableReader(files, request, folder)
        # Only an ambiguous number or date costs a second pass over the files.
        spelled = [name for name, kind in kinds.items() if kind in ("number", "date")]
        conventions = Conventions(request, lambda: table.cell_counts(spelled), table.plain)
        converter = Converter(kinds, request, conventions)
        # Every batch needs the same type, which only agreeing Parquet files promise.
        given = {
            name: types[0] if types and types == types[:1] * len(table.sheets) else pl.String()
            for name, types in table.declared([n for n, k in kinds.items() if k is None]).items()
        }
        on_batch = partial(_with_types, function, given)
        yield from map_batches(on_batch, table, converter, part_rows(len(kinds)), readers, workers)
        for warning in messages([*converter.finish(), *table.findings()]):
            warn(warning)


def _spans(table: TableReader, rows: int) -> list[range]:
    """Split a table into row ranges of whole batches for workers; none if it has no row groups.

    Each starts just inside a row group, since the group's earlier rows must be read and dropped.
    """
    if any(sheet.group_rows is None for sheet in table.sheets):
        return []
    groups = (size for sheet in table.sheets for size in sheet.group_rows or ())
    *starts, end = accumulate(groups, initial=0)
    cuts = [0]
    for start in starts:
        if cuts[-1] + _BATCHES_A_TASK * rows <= (cut := ceil(start / rows) * rows) < end:
            cuts.append(cut)
    return [range(*bounds) for bounds in pairwise([*cuts, end])] if end else []


def _on_batch(function: OnBatch[R], numbered: tuple[int, pl.DataFrame]) -> R:
    return function(*numbered)


def _on_span(
    function: OnBatch[R], converter: Converter, rows: int, task: tuple[int, TableReader]
) -> tuple[list[R], Oddities]:
    start, table = task
    pieces = enumerate(table.pieces(converter.columns, rows))
    results = [function(start + n * rows, converter.convert(piece)) for n, piece in pieces]
    return results, converter.oddities


def _with_types(
    function: OnBatch[R], types: Mapping[str, pl.DataType], start: int, batch: pl.DataFrame
) -> R:
    for name, dtype in types.items():
        column = batch.get_column(name)
        column = column.cast(dtype) if dtype.is_numeric() else labels(column)
        batch.replace_column(batch.get_column_index(name), column.alias(name))
    return function(start, batch)
