"""A store lives in a folder or in a bucket. Both offer the same few operations on keys."""

from pathlib import Path

from betterworld.tasks.store.bucket import Bucket, is_remote
from betterworld.tasks.store.folder import Folder

Place = Folder | Bucket


def place_at(location: str | Path) -> Place:
    if is_remote(str(location)):
        return Bucket(str(location))
    return Folder(Path(location).expanduser().absolute())
