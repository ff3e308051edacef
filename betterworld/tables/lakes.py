"""Folders whose own log says which files are current: Delta Lake, Iceberg and Hudi tables.

They keep the files that an update or a delete has replaced, so reading all would repeat rows.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from betterworld.core.errors import InputError, counted, listing
from betterworld.core.findings import Finding
from betterworld.store.files import path_at
from betterworld.store.storage import Storage, storage_at
from betterworld.tables.delta import delta_names
from betterworld.tables.hive import folder_values, typed_values
from betterworld.tables.parquet import open_parquet
from betterworld.threads import in_threads

_LOGS = {
    "Delta": re.compile(r"(.*/|)_delta_log/.*"),
    "Iceberg": re.compile(r"(.*/|)metadata/(v\d+|\d+-[^/]*)(\.gz)?\.metadata\.json(\.gz)?"),
    "Hudi": re.compile(r"(.*/|)\.hoodie(/.*|_partition_metadata.*)"),
}
_WITHIN_TABLE = r"(.*?)(/[^/]+=[^/]*)+", r"(.*)/data(/.*)?", r"(.*)/\w\w"
"""A table's folder, and within it a partition, Iceberg's data or one of Delta's random prefixes."""
_KNOWN_FEATURE = re.compile(
    "(columnMapping|deletionVectors|timestampNtz|typeWidening|v2Checkpoint|vacuumProtocolCheck"
    "|variantShredding|variantType)(-preview)?"
)
"""Delta's reader features that leave a table's files readable, or whose use the replay notices."""
_PARTITION_TYPES = {"string": pl.String, "date": pl.Date, "integer": pl.Int64, "long": pl.Int64}


class _Replay(NamedTuple):
    """The result of replaying a Delta log: current files, metadata and any unsupported feature."""

    names: set[str]
    """The current files."""
    metadata: dict[str, Any]
    obstacle: str | None
    """What keeps those files from being the table, if anything does."""


def logged_files(
    root: str, present: list[str], files: list[str], is_wanted: Callable[[str], bool]
) -> tuple[list[str], list[Finding]]:
    """`files` less those that a Delta log has removed, and a note of how many those were.

    `present` is all that was seen under `root`. Any other format with a log is refused. A table
    that `deltalake` is to read is given its newest commit as one more file.
    """
    seen, notes = {*present, *_logs_above(root)}, []
    tables = {(m[1], kind) for kind, log in _LOGS.items() for m in map(log.fullmatch, seen) if m}
    for folder, kind in sorted(tables):
        if not (inside := {file for file in files if file.startswith(folder)}):
            continue
        if kind != "Delta":
            raise InputError(
                f"{folder} is in an Apache {kind} table, which cannot be read. Export its current "
                "rows as Parquet, and give that path."
            )
        current, commit = _delta_files(folder, seen, is_wanted)
        if lost := sorted(current - seen):
            raise InputError(
                f"The log of the Delta table {folder} lists {counted(len(lost), 'file')} that "
                f"cannot be found there: {listing(lost, 3)}. Copy the whole table again."
            )
        files = sorted({*files} - inside | current | commit)
        if removed := inside - current:
            notes.append(Finding.of("delta_files_skipped", folder, files=len(removed)))
    return files, notes


def _logs_above(root: str) -> Iterator[str]:
    """Yield the Delta, Iceberg or Hudi log files above `root`, if it is a table's subfolder."""
    tops = {found[1] for part in _WITHIN_TABLE if (found := re.fullmatch(part, root))}
    for top, log in product(tops - {"", "s3:/"}, ("_delta_log", "metadata", ".hoodie")):
        # Leave to read a folder need not extend to the one above it.
        with suppress(InputError, PermissionError):
            yield from (f"{top}/{log}/{name}" for name in storage_at(top).children(log))


def _delta_files(
    folder: str, seen: set[str], is_wanted: Callable[[str], bool]
) -> tuple[set[str], set[str]]:
    """The wanted current files of a Delta table, and its commit if `deltalake` is to read it."""
    log = storage_at(f"{folder}_delta_log")
    # Noted before the replay, so that a later commit cannot pair new files with old rows.
    commits = sorted(name for name in log.children("") if re.fullmatch(r"\d{20}\.json", name))
    commit = f"{folder}_delta_log/{commits[-1] if commits else f'{0:020}.json'}"
    names, metadata, obstacle = _replay(log)
    # Without deltalake, files that lack a column are still read, and refused if it is needed.
    whole = all(is_wanted(folder + name) and folder + name in seen for name in names)
    if not obstacle and whole and find_spec("deltalake") and _differs(folder, names, metadata):
        obstacle = "with columns that only its log describes"
    if not obstacle:
        return {file for name in names if is_wanted(file := folder + name)}, set()
    current = {folder + name for name in delta_names(commit, obstacle)}
    if not all(map(is_wanted, current)):
        raise InputError(
            f"{folder} is a Delta table {obstacle}, which is only read whole. Give its folder."
        )
    return current, {commit}


def _replay(log: Storage) -> _Replay:
    """Replay a Delta table's transaction log to find its current files and its metadata."""
    files: dict[tuple[Any, ...], dict[str, Any]] = {}
    metadata: dict[str, Any] = {}
    protocol: dict[str, Any] = {}
    try:
        for action in _actions(log):
            if added := action.get("add"):
                files[_identity(added)] = added
            elif removed := action.get("remove"):
                files.pop(_identity(removed), None)
            elif action.get("sidecar"):
                raise ValueError
            metadata = action.get("metaData") or metadata
            protocol = action.get("protocol") or protocol
        obstacle = _obstacle(list(files.values()), metadata, protocol)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, FileNotFoundError):
        return _Replay(set(), {}, "whose log is incomplete or in a newer form")
    return _Replay({unquote(path) for path, *_ in files}, metadata, obstacle)


def _identity(file: dict[str, Any]) -> tuple[Any, ...]:
    """What tells one file in a log from another: its path, and which deletion vector it has."""
    vector = file.get("deletionVector") or {}
    return file["path"], vector.get("pathOrInlineDv"), vector.get("offset")


def _obstacle(
    files: list[dict[str, Any]], metadata: dict[str, Any], protocol: dict[str, Any]
) -> str | None:
    unknown = [f for f in protocol.get("readerFeatures") or () if not _KNOWN_FEATURE.fullmatch(f)]
    if unknown or protocol.get("minReaderVersion", 1) > 3:
        return f"with {listing(unknown) or 'a newer protocol'}"
    if any(file.get("deletionVector") for file in files):
        return "with deletion vectors"
    if dict(metadata.get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
        return "with column mapping"
    for file in files:
        logged, named = (
            dict(file.get("partitionValues") or {}),
            folder_values(unquote(file["path"])),
        )
        if any(n not in named or (named[n] or "") != (v or "") for n, v in logged.items()):
            return "with partitions that only its log records"
    return None


def _differs(folder: str, names: set[str], metadata: dict[str, Any]) -> bool:
    """Whether a Delta log's columns or partition types differ from what the files alone show."""
    if not (names and "schemaString" in metadata):
        return False
    types = {
        field["name"]: field["type"] for field in json.loads(metadata["schemaString"])["fields"]
    }
    for column in metadata["partitionColumns"]:
        text = pl.Series([folder_values(name).get(column) for name in names], dtype=pl.String)
        if typed_values(text).dtype != _PARTITION_TYPES.get(types.pop(column), pl.Object):
            return True
    sheets = in_threads(lambda name: open_parquet(path_at(folder + name), name), names)
    return any(set(sheet.columns) != set(types) for sheet in sheets)


def _actions(log: Storage) -> Iterator[dict[str, Any]]:
    """Yield a Delta log's actions: those of its latest checkpoint, then of each later commit."""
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
