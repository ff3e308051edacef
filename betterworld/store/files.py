"""Handles to single files, on a disk or on S3, which can be sent to another process."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from betterworld.store.bucket import Bucket, is_remote
from betterworld.store.folder import link
from betterworld.store.storage import storage_at


@dataclass(frozen=True)
class S3Path:
    """A file or a prefix on S3, with the few methods of `Path` that we need."""

    address: str

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(f"{self.address}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.address).name

    def exists(self) -> bool:
        return Bucket(self.address).exists("")

    def read_bytes(self) -> bytes:
        return Bucket(self.address).read("")

    def write_bytes(self, content: bytes) -> None:
        Bucket(self.address).write("", content)

    def open(self, mode: Literal["rb"], size: int | None = None) -> IO[bytes]:
        """A file that fetches only the bytes that are read. Giving its `size` saves a request."""
        bucket = Bucket(self.address)
        return io.BufferedReader(_Ranges(bucket, size or bucket.head("")[0]), buffer_size=1)


AnyPath = Path | S3Path
Stamp = tuple[int | str, ...]


def path_at(location: str) -> AnyPath:
    return S3Path(location) if is_remote(location) else Path(location)


def copy_file(source: AnyPath, target: AnyPath) -> None:
    """Copy a file in the cheapest way: by a hard link on a disk, and by the server on S3."""
    match source, target:
        case Path(), Path():
            link(source, target)
        case Path(), S3Path():
            Bucket(target.address).put(source, "")
        case S3Path(), Path():
            Bucket(source.address).fetch("", target)
        case S3Path(), S3Path():
            Bucket(target.address).copy(source.address, "")


def sha256_of(path: AnyPath) -> str:
    """The digest of a file of any size."""
    digest = hashlib.sha256()
    with storage_at(str(path)).open("") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def stamp_of(location: str) -> Stamp | None:
    """A cheap change marker for a file: inode, size and time, or size and ETag. None if missing."""
    try:
        if is_remote(location):
            return Bucket(location).head("")
        status = Path(location).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class StoredFile:
    """A picklable handle to an immutable file. It carries the bytes if workers cannot open it."""

    source: AnyPath | bytes
    shared: bool = False
    """Whether workers can open it themselves. If not, it travels to them with its bytes."""

    def __reduce__(self) -> tuple[type["StoredFile"], tuple[AnyPath | bytes, bool]]:
        return StoredFile, (self.source if self.shared else self.read(), self.shared)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        """The file, or its bytes from `start` up to `stop`."""
        if isinstance(self.source, bytes):
            return self.source[start:stop]
        if isinstance(self.source, S3Path):
            return Bucket(self.source.address).read("", start, stop)
        with self.source.open("rb") as file:
            file.seek(start)
            return file.read(None if stop is None else stop - start)


class _Ranges(io.RawIOBase):
    """An S3 object as a file, with one request for each read."""

    def __init__(self, bucket: Bucket, size: int) -> None:
        self._bucket, self._size, self._place = bucket, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        stop = min(self._place + len(buffer), self._size)
        content = self._bucket.read("", self._place, stop) if stop > self._place else b""
        buffer[: len(content)] = content
        self._place += len(content)
        return len(content)
