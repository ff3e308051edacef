"""Read a Delta table with the `deltalake` package, where its Parquet files alone do not give it.

Such a table is listed as its files and its newest commit. The commit's file is the one to open.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from betterworld.core.errors import InputError
from betterworld.store.bucket import connection_settings, is_remote
from betterworld.tables.arrow import polars_type, to_series
from betterworld.tables.sheet import Request, Sheet, loose_name

COMMIT = re.compile(r"(?P<folder>.*[/\\])_delta_log[/\\](?P<version>\d{20})\.json")


def delta_folders(files: Iterable[object]) -> tuple[str, ...]:
    """The folders of the tables that have a commit among these files."""
    return tuple(found["folder"] for file in files if (found := COMMIT.fullmatch(str(file))))


def delta_names(commit: str, feature: str) -> set[str]:
    """The data files at a commit. `feature` says why `deltalake` is needed, in case it fails."""
    with _opened(commit, feature) as table:
        return set(map(unquote, pa.table(table.get_add_actions())["path"].to_pylist()))


def open_delta(commit: str, request: Request) -> Sheet:
    """The whole table at a commit. A column in its folders' names is there only if asked for."""
    with _opened(commit) as table:
        schema, files = pa.schema(table.schema().to_arrow()), table.file_uris()
        in_folders = {n for n in table.metadata().partition_columns if f"{n}=" in "".join(files)}
    asked = set(map(loose_name, (*request.needed, *request.listed)))
    fields = [f for f in schema if f.name not in in_folders or loose_name(f.name) in asked]
    names, types = [f.name for f in fields], [polars_type(f.type) for f in fields]
    return Sheet(PurePath(commit).parents[1].name, names, partial(_read, commit, names), types)


def _read(
    commit: str, columns: list[str], _: Sheet, places: Sequence[int]
) -> Iterator[tuple[list[pl.Series], int]]:
    names = [columns[place] for place in places]
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    with _opened(commit) as table:
        from deltalake import QueryBuilder

        # With more partitions, the rows would come in another order each time.
        engine = QueryBuilder({"datafusion.execution.target_partitions": "1"})
        rows = engine.register("people", table).execute(f"SELECT {quoted or 1} FROM people")
        for batch in pa.RecordBatchReader.from_stream(rows):
            yield [to_series(name, batch.column(name)) for name in names], batch.num_rows


@contextmanager
def _opened(commit: str, feature: str = "with a log or a file") -> Iterator[Any]:
    (folder,) = delta_folders([commit])
    problem = f"{folder} is a Delta table {feature}"
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise InputError(
            f'{problem}, which needs the extra "delta": reinstall with [delta].'
        ) from None
    settings = connection_settings() if is_remote(folder) else None
    try:
        yield DeltaTable(folder, int(PurePath(commit).stem), settings)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001
        # Its engine raises plain Exceptions, whose words can quote people's values.
        raise InputError(
            f"{problem}, which cannot be read by deltalake ({type(error).__name__}). Check that "
            "all of it can be reached, or export its current rows as Parquet and give that path."
        ) from None
