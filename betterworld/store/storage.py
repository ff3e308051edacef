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
    """A path or an address that means the same from any working folder."""
    name = str(location)
    return name if is_remote(name) else str(Path(name).expanduser().absolute())


def resolved(location: str | Path) -> str:
    """One spelling for a place, however it was reached: through links, `..` or a final slash."""
    name = absolute(location)
    return name.rstrip("/") if is_remote(name) else Path(name).resolve().as_posix()
