"""The folder of results that a command such as `audit` or `sweep` writes.

It replaces what the same command wrote there earlier, and never any other file. Only the history
that `monitor` keeps is added to.
"""

import fnmatch
import os
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock

from betterworld.core.errors import InputError, listing
from betterworld.store.file_modes import inherit, restrict
from betterworld.store.folder import Folder, flush
from betterworld.store.guards import HISTORY_FILE, OUTPUTS, require_safe_out
from betterworld.store.runs import StoredRun, digest_of, results_in
from betterworld.store.scratch import draft_in
from betterworld.store.storage import Storage, storage_at

MANIFEST = "manifest.json"
REPORT = "report.html"
SWEEP = "sweep.parquet"
_LOCK = ".history.lock"


def folder_to_write(out: str | Path, data: str, command: str = "audit") -> Path:
    """Check that `out` is a local folder safe for a command's results, and return its path."""
    if "://" in str(out):
        raise InputError(f"`{command}` writes to a local folder. Give one, and copy it from there.")
    require_room(out, data, command)
    return Path(out).expanduser()


def require_room(out: str | Path, data: str, command: str, run: StoredRun | None = None) -> None:
    """Check, before any work, that writing a command's results here will lose nothing."""
    require_safe_out(out, command, data, run=run)
    with in_turn(out if storage_at(out).exists(_LOCK) else None):
        replaceable(out, command)


def replaceable(folder: str | Path, command: str = "audit") -> list[str]:
    """List the command's earlier output files in a folder; raise if any other is in the way."""
    storage, patterns = storage_at(folder), OUTPUTS[command]
    for needed in (storage.root / patterns[0]).parents if isinstance(storage, Folder) else ():
        if not needed.is_dir() and os.path.lexists(needed):
            raise InputError(f"{needed} is not a folder. Write the results somewhere else.")
    present = [*(f"audit/{name}" for name in storage.children("audit")), *storage.children("")]
    found = [name for pattern in patterns for name in fnmatch.filter(present, pattern)]
    if HISTORY_FILE in found:
        found.remove(HISTORY_FILE)
        if not isinstance(storage, Folder):
            return found  # S3 has no lock, so two monitors at once may have mixed their results.
    earlier = results_in(storage)
    ours = earlier.files if earlier and earlier.command == f"betterworld {command}" else None
    foreign = [name for name in found if not _is_unchanged(storage, name, ours)]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign, 3)}, which `betterworld {command}` did not write "
            "or which changed since. Write to another folder, or move those files."
        )
    return found


def write_audit(
    folder: str | Path,
    files: Mapping[str, bytes],
    command: str = "audit",
    sources: Collection[str] = (),
) -> None:
    """Replace a command's earlier results with these files, with permissions within `sources`'."""
    storage, earlier = storage_at(folder), replaceable(folder, command)
    # The manifest goes last and comes first, so that it vouches for all that a kill leaves.
    names = sorted(files, key=lambda name: name != MANIFEST)
    if not isinstance(storage, Folder):
        for name in earlier:
            storage.remove(name)
        for name in names:
            storage.write(name, files[name])
        return
    for name in names:
        (storage.root / name).parent.mkdir(parents=True, exist_ok=True)
    # All is written aside first, so that a full disk leaves the earlier results whole.
    with draft_in(storage.root) as aside:
        aside.mkdir(mode=0o700)
        drafts = {name: aside / str(place) for place, name in enumerate(names)}
        for name, draft in drafts.items():
            draft.write_bytes(files[name])
            inherit(draft, storage.root / name)
        restrict(drafts.values(), sources)
        for name in earlier:
            storage.remove(name)
        for name, draft in drafts.items():
            draft.replace(storage.root / name)


def in_turn(folder: str | Path | None) -> AbstractContextManager[object]:
    """A lock on a local results folder, against other monitors. On S3 it does nothing."""
    storage = None if folder is None else storage_at(folder)
    return FileLock(storage.root / _LOCK) if isinstance(storage, Folder) else nullcontext()


def read_history(folder: str | Path | None) -> bytes | None:
    storage = None if folder is None else storage_at(folder)
    return storage.read(HISTORY_FILE) if storage and storage.exists(HISTORY_FILE) else None


def swap_history(
    folder: str | Path, old: bytes | None, new: bytes, sources: Collection[str]
) -> bool:
    """Atomically replace the monitoring history, under `in_turn`. On S3, False if not `old`."""
    if not isinstance(storage := storage_at(folder), Folder):
        return storage.swap(HISTORY_FILE, old, new)
    with draft_in(storage.root) as draft:
        draft.write_bytes(new)
        inherit(draft, storage.root / HISTORY_FILE)
        restrict([draft], sources)
        flush(draft)
        draft.replace(storage.root / HISTORY_FILE)
    return True


def _is_unchanged(storage: Storage, name: str, ours: Mapping[str, str] | None) -> bool:
    return ours is not None and (name == MANIFEST or digest_of(storage, name) == ours.get(name, ""))
