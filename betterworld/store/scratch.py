"""A private folder for one run, on the store's own disk so that its files can be hard-linked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from filelock import FileLock, Timeout

from betterworld.core.errors import InputError
from betterworld.store.folder import DRAFTS, Folder
from betterworld.store.storage import Storage

_PREFIX = "betterworld-run-"


@contextmanager
def scratch_folder(store: Storage) -> Iterator[Path]:
    """Leaves nothing behind: not even the store's folder, if it was new and is still empty."""
    parent = _parent(store)
    created = [folder for folder in (parent, *parent.parents) if not folder.exists()]
    folder = parent / f"{_PREFIX}{uuid4().hex}"
    try:
        lock = _claim(folder, store)
        try:
            sweep(store)
            # A shared temporary folder must not show people's rows to other users.
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            _clear(folder, lock)
    finally:
        for made in created:
            with suppress(OSError):
                made.rmdir()


def sweep(store: Storage) -> None:
    """Remove the folders of runs that were killed, which the system's freeing their locks shows."""
    for path in _parent(store).glob(f"{_PREFIX}*.lock"):
        with suppress(Timeout, OSError):
            lock = FileLock(path, timeout=0)
            lock.acquire()
            _clear(path.with_suffix(""), lock)


def _parent(store: Storage) -> Path:
    return store.root / DRAFTS if isinstance(store, Folder) else Path(gettempdir())


def _claim(folder: Path, store: Storage) -> FileLock:
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(
            f"Cannot keep a store at {store.name()}: {error.strerror}. Give --out a folder that "
            "you may write to."
        ) from None
    return lock


def _clear(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
