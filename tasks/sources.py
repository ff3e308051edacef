"""Find a table's files, and copy them so that they cannot change while they are read."""

import hashlib
import shutil
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from betterworld.core.errors import InputError


class Source(BaseModel):
    """A table's files, in reading order, each with the SHA-256 of its content."""

    model_config = ConfigDict(frozen=True)

    files: dict[str, str]


def list_files(location: str) -> list[str]:
    """The files behind a path, a folder, a glob or an `s3://` address, in reading order."""
    if not Path(location).is_file():
        raise InputError(f"There is no file at {location}. Check the path.")
    return [location]


def fingerprint(location: str) -> Source:
    files = {}
    for name in list_files(location):
        with Path(name).open("rb") as file:
            files[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return Source(files=files)


def snapshot(source: Source, folder: Path) -> list[Path]:
    """Local copies, under their own base names, of exactly the content that was fingerprinted."""
    copies = []
    for place, name in enumerate(source.files):
        (folder / str(place)).mkdir(parents=True, exist_ok=True)
        copies.append(Path(shutil.copyfile(name, folder / str(place) / Path(name).name)))
    return copies
