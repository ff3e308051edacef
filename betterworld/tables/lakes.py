"""Folders whose own log says which files are current: Delta Lake, Iceberg and Hudi tables.

They keep the files that an update or a delete has replaced, so reading all would repeat rows.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from betterworld.core.errors import InputError, counted, listing
from betterworld.store.storage import Storage, storage_at

_LOGS = {
    "Delta": re.compile(r"(.*/|)_delta_log/.*"),
    "Iceberg": re.compile(r"(.*/|)metadata/[^/]*\.metadata\.json(\.gz)?"),
    "Hudi": re.compile(r"(.*/|)\.hoodie/.*"),
}
_CURE = "Export its current rows as Parquet, and give that path."


def logged_files(
    root: str, present: list[str], files: list[str], is_wanted: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """`files` less those that a Delta log has removed, and a note of how many those were.

    `present` is all that was seen under `root`. Any other format with a log is refused.
    """
    seen, notes = {*present, *_logs_above(root)}, []
    tables = {(m[1], kind) for kind, log in _LOGS.items() for m in map(log.fullmatch, seen) if m}
    for folder, kind in sorted(tables):
        if not (inside := {file for file in files if file.startswith(folder)}):
            continue
        if kind != "Delta":
            raise InputError(f"{folder} is an Apache {kind} table, which cannot be read. {_CURE}")
        current = {file for name in _current_names(folder) if is_wanted(file := folder + name)}
        if lost := sorted(current - seen):
            raise InputError(
                f"The log of the Delta table {folder} lists {counted(len(lost), 'file')} that "
                f"cannot be found there: {listing(lost, 3)}. Copy the whole table again."
            )
        files = sorted({*files} - inside | current)
        if removed := inside - current:
            notes.append(
                f"{folder} is a Delta table, and was read by its log, which leaves out "
                f"{counted(len(removed), 'file')}."
            )
    return files, notes


def _logs_above(root: str) -> Iterator[str]:
    """The files of any log, if `root` is only a partition or the data folder of a table."""
    top = re.sub(r"(/data)?(/[^/]+=[^/]*)*$", "", root)
    if top in (root, "", "s3:/"):
        return
    for log in "_delta_log", "metadata", ".hoodie":
        # Leave to read a folder need not extend to the one above it.
        with suppress(InputError, PermissionError):
            yield from (f"{top}/{log}/{name}" for name in storage_at(top).children(log))


def _current_names(folder: str) -> set[str]:
    """Replay a Delta table's log, as its protocol lays down."""
    files: dict[tuple[str, bool], None] = {}
    renamed = False
    try:
        for action in _actions(storage_at(f"{folder}_delta_log")):
            if added := action.get("add"):
                files[added["path"], bool(added.get("deletionVector"))] = None
            elif removed := action.get("remove"):
                files.pop((removed["path"], bool(removed.get("deletionVector"))), None)
            elif described := action.get("metaData"):
                settings = dict(described.get("configuration") or {})
                renamed = settings.get("delta.columnMapping.mode", "none") != "none"
            elif action.get("sidecar"):
                raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, FileNotFoundError):
        raise InputError(
            f"{folder} is a Delta table whose log is incomplete, or of a form that cannot be "
            f"read. {_CURE}"
        ) from None
    if renamed or any(has_deletions for _, has_deletions in files):
        raise InputError(
            f"{folder} is a Delta table with deletion vectors or column mapping, which cannot be "
            f"read. {_CURE}"
        )
    return {unquote(path) for path, _ in files}


def _actions(log: Storage) -> Iterator[dict[str, Any]]:
    """The actions of the latest checkpoint, if there is one, and of each commit after it."""
    versions: dict[str, list[int]] = {"json": [], "checkpoint.parquet": []}
    for name in log.children(""):
        version, _, kind = name.partition(".")
        if kind in versions and version.isdigit():
            versions[kind].append(int(version))
    start = max(versions["checkpoint.parquet"], default=-1)
    if start >= 0:
        content = pa.BufferReader(log.read(f"{start:020}.checkpoint.parquet"))
        # A checkpoint's own removals are only a record of files that are already gone.
        yield from (row | {"remove": None} for row in pq.read_table(content).to_pylist())
    for commit in range(start + 1, max(versions["json"] + versions["checkpoint.parquet"]) + 1):
        yield from map(json.loads, filter(None, log.read(f"{commit:020}.json").splitlines()))
