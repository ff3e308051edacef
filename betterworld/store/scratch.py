"""Private room for one run, within the store so that its files can be linked or copied there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

from filelock import FileLock, Timeout

from betterworld.core.errors import InputError
from betterworld.store.bucket import Bucket
from betterworld.store.files import S3Path
from betterworld.store.folder import DRAFTS, Folder
from betterworld.store.runs import new_id
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace

_PREFIX = "betterworld-run-"
_LONGEST_RUN = timedelta(days=7)


@contextmanager
def local_workspace(store: Storage | None) -> Iterator[Workspace]:
    """A workspace on threads, within `store` or, without one, in the system's temporary folder."""
    with scratch_folder(store) if store else TemporaryDirectory(prefix="betterworld-") as folder:
        yield Workspace(Path(str(folder)))


@contextmanager
def scratch_folder(store: Storage) -> Iterator[Path]:
    """A local folder that leaves nothing behind: not even the store's, if that is new and empty."""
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


@contextmanager
def scratch_prefix(store: Bucket) -> Iterator[S3Path]:
    """A prefix in a store on S3, for a run whose workers write their own parts."""
    address = store.name(f"{DRAFTS}/{_PREFIX}{new_id(datetime.now(UTC))}")
    try:
        yield S3Path(address)
    finally:
        # What cannot be removed now is left to `sweep`, and must not hide why the run stopped.
        with suppress(OSError, InputError):
            Bucket(address).clear()


def sweep(store: Storage) -> None:
    """Remove what killed runs left: on a disk, whatever is no longer locked; on S3, what is old."""
    if isinstance(store, Bucket):
        too_old = f"{_PREFIX}{new_id(datetime.now(UTC) - _LONGEST_RUN)}"
        for name in store.children(DRAFTS):
            if _PREFIX < name < too_old:
                Bucket(store.name(f"{DRAFTS}/{name}")).clear()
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
