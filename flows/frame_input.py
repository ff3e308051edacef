"""Let a data frame in memory be given wherever a table's path is expected.

A study and a flow's parameters must be JSON. So the frame waits here, and its path is `FRAME`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from betterworld.core.errors import InputError
from betterworld.schemas.study.data import FRAME
from betterworld.store.workspace import Workspace
from betterworld.tables.frames import index_named, storable
from betterworld.tables.sources import list_files

StudySource = str | Path | Mapping[str, Any]
"""A study file, or its keys. In those, `data.path` may be a polars or pandas frame."""

_HELD: ContextVar[Any] = ContextVar("frame", default=None)


@contextmanager
def table_path(table: Any) -> Iterator[Any]:
    """Yield a path unchanged, or hold a data frame for this block and yield the marker `FRAME`."""
    # Asking a lazy frame for its columns would make it warn.
    is_frame = hasattr(type(table), "columns")
    token = _HELD.set(table if is_frame else None)
    try:
        yield FRAME if is_frame else table
    finally:
        _HELD.reset(token)


@contextmanager
def plain_study(source: StudySource) -> Iterator[StudySource]:
    """Yield a study's settings, with any data frame in `data.path` swapped for a path marker."""
    if isinstance(source, Mapping) and isinstance(data := source.get("data"), Mapping):
        with table_path(data.get("path")) as path:
            yield {**source, "data": {**data, "path": path}} if path is FRAME else source
    else:
        yield source


def require_table(path: str) -> None:
    """Refuse a path at which there is no table."""
    if path != FRAME:
        list_files(path)
    elif _HELD.get() is None:
        raise InputError("This study was run on a frame. Give it a table.", key="data.path")


@contextmanager
def readable(path: str, work: Workspace) -> Iterator[str]:
    """Yield a path to read the table from. A data frame is first written to the workspace, once."""
    if path != FRAME:
        yield path
        return
    require_table(path)
    if not (file := work.folder / FRAME).exists():
        storable(_HELD.get()).write_parquet(file, compression="lz4")
    with index_named(_HELD.get()):
        yield str(file)
