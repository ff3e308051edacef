"""Private folders and drafts, which the next command removes if their process was killed.

Each has a lock file beside it. The system frees a dead process's locks, so a free one marks a
leftover.
"""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from filelock import FileLock

from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.store.bucket import Bucket
from betterworld.store.files import S3Path
from betterworld.store.folder import DRAFTS, Folder
from betterworld.store.runs import new_id
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace

_PREFIX = "betterworld-run-"
_DRAFT = ".draft-"
_LONGEST_RUN = timedelta(days=7)
_NO_LOCK = (OSError, NotImplementedError)
"""A lock is held by another process, is another user's, or is on a disk that has no locks."""


@contextmanager
def local_workspace(store: Storage | None) -> Iterator[Workspace]:
    """Yield a temporary, thread-based workspace, in a local `store` or the temporary folder."""
    with scratch_folder(store) as folder:
        yield Workspace(folder)


@contextmanager
def scratch_folder(store: Storage | None = None) -> Iterator[Path]:
    """Yield a private temporary folder, in a store on a disk or else in the system's own.

    It leaves nothing behind: not even the store's folder, if that is new and empty.
    """
    parent = _parent(store)
    with ExitStack() as cleanup:
        for new in reversed(
            [folder for folder in (parent, *parent.parents) if not folder.exists()]
        ):
            cleanup.callback(_remove_if_empty, new)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            folder = cleanup.enter_context(_claimed(parent, _PREFIX))
            # A shared temporary folder must not show people's rows to other users.
            folder.mkdir(mode=0o700)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            place, setting = (store.name(), "--out") if store else (parent, "TMPDIR")
            raise InputError(
                f"Cannot write in {place}: {error.strerror}. Give {setting} a folder that you may "
                "write to."
            ) from None
        remove_abandoned(store)
        yield folder


def draft_in(folder: Path) -> AbstractContextManager[Path]:
    """A context that gives a hidden temporary path in a folder, to write to and then rename."""
    _clear_abandoned(folder, _DRAFT)
    return _claimed(folder, _DRAFT)


@contextmanager
def scratch_prefix(store: Bucket) -> Iterator[S3Path]:
    """Yield a temporary S3 prefix in the store for workers' files, and empty it afterwards."""
    address = store.name(f"{DRAFTS}/{_PREFIX}{new_id(datetime.now(UTC))}")
    try:
        yield S3Path(address)
    finally:
        _clear_prefix(address)


def remove_abandoned(store: Storage | None) -> None:
    """Remove what killed commands left in the temporary folder and in the store: on a disk,
    whatever is no longer locked; on S3, what is old."""
    if isinstance(store, Bucket):
        too_old = f"{_PREFIX}{new_id(datetime.now(UTC) - _LONGEST_RUN)}"
        for name in store.children(DRAFTS):
            if _PREFIX < name < too_old:
                _clear_prefix(store.name(f"{DRAFTS}/{name}"))
    for parent in {_parent(store), _parent(None)}:
        _clear_abandoned(parent, _PREFIX)


def _clear_prefix(address: str) -> None:
    """Delete all under an S3 prefix. A failure only warns, so as not to stop a run or hide why."""
    try:
        Bucket(address).clear()
    except (OSError, InputError) as error:
        warning = f"People's rows may be left in {address}. {error}"
        warnings.warn(warning, BetterworldWarning, stacklevel=1)


def _parent(store: Storage | None) -> Path:
    return store.root / DRAFTS if isinstance(store, Folder) else Path(gettempdir())


@contextmanager
def _claimed(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield a unique path, locked while in use, and delete whatever is there afterwards."""
    path = parent / f"{prefix}{uuid4().hex}"
    lock = FileLock(f"{path}.lock", thread_local=False)
    with suppress(*_NO_LOCK):
        lock.acquire()
    try:
        yield path
    finally:
        _clear(path, lock)


def _clear_abandoned(parent: Path, prefix: str) -> None:
    for path in parent.glob(f"{prefix}{'[0-9a-f]' * 32}.lock"):
        with suppress(*_NO_LOCK):
            lock = FileLock(path, timeout=0)
            lock.acquire()
            _clear(path.with_suffix(""), lock)


def _clear(path: Path, lock: FileLock) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
