"""A store on a local disk: hard links keep equal files once, and renames make writes atomic."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    from filelock import FileLock

from betterworld.store.file_modes import inherit, restrict

DRAFTS = ".work"
"""Holds whatever is not finished. Nothing in it is needed once its process has ended."""


class Folder:
    """Storage on a local disk: reads and atomically writes files by their paths under a root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock: FileLock | None = None

    def name(self, key: str = "") -> str:
        return str(self.root / key)

    def exists(self, key: str) -> bool:
        return (self.root / key).exists()

    def children(self, key: str) -> list[str]:
        folder = self.root / key
        return sorted(child.name for child in folder.iterdir()) if folder.is_dir() else []

    def keys(self, key: str) -> list[str]:
        """Every file below a key, relative to it."""
        top = self.root / key
        return sorted(p.relative_to(top).as_posix() for p in top.rglob("*") if p.is_file())

    def open(self, key: str) -> IO[bytes]:
        try:
            return (self.root / key).open("rb")
        except (NotADirectoryError, IsADirectoryError):
            raise FileNotFoundError(self.name(key)) from None

    def read(self, key: str) -> bytes:
        with self.open(key) as file:
            return file.read()

    def put(self, path: Path, key: str) -> None:
        with self._draft(key) as draft:
            link(path, draft)

    def write(self, key: str, content: bytes, sources: Iterable[str] = ()) -> None:
        """Write a file atomically, with no wider permissions than any of the files `sources`."""
        with self._draft(key) as draft:
            draft.write_bytes(content)
            inherit(draft, self.root / key)
            restrict([draft], sources)
            flush(draft)
        flush((self.root / key).parent)

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Write a key only if it still holds `old`, where None stands for no file."""
        with self.locked():
            if (self.read(key) if self.exists(key) else None) != old:
                return False
            self.write(key, new)
            return True

    def put_tree(self, files: Mapping[str, Path], key: str) -> None:
        """Create a folder of these files atomically, and flush it to the disk."""
        with self._draft(key) as draft:
            for name, path in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                link(path, draft / name)
            for path in [*draft.rglob("*"), draft]:
                flush(path)
        flush((self.root / key).parent)

    def remove(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def remove_tree(self, key: str) -> None:
        with self.locked():
            shutil.rmtree((self.root / key).rename(self._draft_name()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system frees the lock if its holder is killed."""
        from filelock import FileLock  # Only writers lock, so scoring works without it.

        self._lock = self._lock or FileLock(self.root / DRAFTS / "store.lock")
        with self._lock:
            if self._lock.lock_counter == 1:
                # Drafts are made only under this lock, so any found now were left by a kill.
                for left in (self.root / DRAFTS).glob("draft-" + "[0-9a-f]" * 32):
                    _discard(left)
            yield

    @contextmanager
    def _draft(self, key: str) -> Iterator[Path]:
        with self.locked():
            draft = self._draft_name()
            try:
                yield draft
                (self.root / key).parent.mkdir(parents=True, exist_ok=True)
                draft.replace(self.root / key)
            finally:
                _discard(draft)

    def _draft_name(self) -> Path:
        return self.root / DRAFTS / f"draft-{uuid4().hex}"


def is_disk_full(error: BaseException) -> bool:
    """Whether an error means that there is no room. polars gives its errors only words."""
    reasons = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return isinstance(error, OSError) and any(reason in str(error) for reason in reasons)


def link(source: Path, target: Path) -> None:
    """Hard-link `target` to `source`, or copy the file where hard links are not possible."""
    try:
        target.hardlink_to(source)
    except OSError:
        # Some network and removable disks have no hard links.
        shutil.copyfile(source, target)


def flush(path: Path) -> None:
    """Wait until a file or a folder is on the disk itself."""
    # Windows cannot open a folder.
    with suppress(PermissionError):
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        except OSError as error:
            # Some network and shared disks cannot flush a folder.
            if not (error.errno in (errno.EINVAL, errno.ENOTSUP) and path.is_dir()):
                raise
        finally:
            os.close(descriptor)


def _discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
