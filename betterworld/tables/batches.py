"""Read the columns that a model needs from files, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from betterworld.core.columns.values import Kind, labels
from betterworld.schemas.study.data import Dialect
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Request
from betterworld.tables.table import Table


def read_batches(
    files: Sequence[Path],
    dialect: Dialect,
    kinds: Mapping[str, Kind | None],
    warn: Callable[[str], None],
    told: Dialect | None = None,
) -> Iterator[pl.DataFrame]:
    """Just these columns, under these names, as these kinds; a kind of None is left as given.

    `dialect` is how the training table was saved, and yields to what these files show. The keys
    that were set in `told` describe these files, and replace it. There is at least one batch.
    """
    changes = told.model_dump(exclude_unset=True) if told else {}
    remembered = frozenset(Dialect.model_fields) - set(changes)
    dialect = dialect.model_copy(update=changes)
    request = Request(
        dialect, dict.fromkeys(kinds, "the model"), remembered, scoring=True, flags=True
    )
    with TemporaryDirectory(prefix="betterworld-") as folder:
        table = Table(files, request, Path(folder))
        # Only an ambiguous number or date costs a second pass over the files.
        spelled = [name for name, kind in kinds.items() if kind in ("number", "date")]
        conventions = Conventions(request, lambda: table.cell_counts(spelled), table.plain)
        converter = Converter(kinds, request, conventions)
        given = table.declared([name for name, kind in kinds.items() if kind is None])
        for piece in table.pieces(list(kinds), part_rows(len(kinds))):
            batch = converter.convert(piece)
            for name, types in given.items():
                # Every batch needs the same type, which only agreeing Parquet files promise.
                column, place = batch.get_column(name), batch.get_column_index(name)
                agreed = len(types) == len(files) and len(set(types)) == 1
                column = (
                    column.cast(types[0]) if agreed and types[0].is_numeric() else labels(column)
                )
                batch.replace_column(place, column.alias(name))
            if not converter.faulty:
                yield batch
        for warning in (*converter.finish(), *table.warnings()):
            warn(warning)
