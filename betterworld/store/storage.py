"""A store lives in a folder or in a bucket. Both offer the same few operations on keys."""

from pathlib import Path

from betterworld.store.bucket import Bucket, is_remote
from betterworld.store.folder import Folder

Storage = Folder | Bucket


def storage_at(location: str | Path) -> Storage:
    name = absolute(location)
    return Bucket(name) if is_remote(name) else Folder(Path(name))


def absolute(location: str | Path) -> str:
    """A path or an address that means the same from any working folder."""
    name = str(location)
    return name if is_remote(name) else str(Path(name).expanduser().absolute())
