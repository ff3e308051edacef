"""Where a store lives: a folder or a bucket, which offer the same few operations on keys."""

from pathlib import Path

from betterworld.store.bucket import Bucket, is_remote
from betterworld.store.folder import Folder

Storage = Folder | Bucket


def storage_at(location: str | Path) -> Storage:
    """The folder or the bucket at a path or an address."""
    name = absolute(location)
    return Bucket(name) if is_remote(name) else Folder(Path(name))


def absolute(location: str | Path) -> str:
    """Make a local path absolute, expanding `~`. An S3 address is returned as it is."""
    name = str(location)
    return name if is_remote(name) else str(Path(name).expanduser().absolute())


def resolved(location: str | Path) -> str:
    """The canonical form of a path or S3 address: no symbolic links, `..` or final slash."""
    name = absolute(location)
    return name.rstrip("/") if is_remote(name) else Path(name).resolve().as_posix()
