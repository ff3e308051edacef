"""Fingerprint and fetch a table's files, and notice if they change while they are read."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO

from pydantic import BaseModel, ConfigDict

from betterworld.core.errors import BetterworldError, InputError
from betterworld.store.bucket import Bucket, is_remote
from betterworld.tables.folders import find_files

_BLOCK = 1 << 20


class Source(BaseModel):
    """A table's files, in reading order, each with the SHA-256 of its content."""

    model_config = ConfigDict(frozen=True)

    files: dict[str, str]
    notes: tuple[str, ...] = ()
    """Warnings of what lay beside the files, and was not read."""


class InputChangedError(BetterworldError):
    """A file is no longer what was fingerprinted. Only a new fingerprint can help."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} changed while it was read. Try again once it is complete; an export "
            "is safest written under another name and then renamed."
        )


def list_files(location: str, warn: Callable[[str], None] = lambda _: None) -> list[str]:
    """The files behind a path, a folder, a glob or an `s3://` address, in reading order."""
    files, notes = find_files(location)
    for note in notes:
        warn(note)
    return files


def fingerprint(location: str) -> Source:
    files, notes = find_files(location)
    return Source(files={name: _digest(name) for name in files}, notes=tuple(notes))


@contextmanager
def fingerprinted_files(source: Source) -> Iterator[list[Path]]:
    """Like `local_files`, and it also fails unless they hold what was fingerprinted."""
    with _local(list(source.files)) as paths:
        for path, (name, expected) in zip(paths, source.files.items(), strict=True):
            if _digest(str(path)) != expected:
                raise InputChangedError(name)
        yield paths


def local_files(location: str, warn: Callable[[str], None]) -> AbstractContextManager[list[Path]]:
    """A table's files for one pass. Those on S3 are downloaded; those on a disk are read in
    place, and the pass fails at its end if one has changed meanwhile."""
    return _local(list_files(location, warn))


@contextmanager
def _local(names: list[str]) -> Iterator[list[Path]]:
    if is_remote(names[0]):
        with TemporaryDirectory(prefix="betterworld-") as folder:
            copies = [_copy_path(Path(folder), place, name) for place, name in enumerate(names)]
            for name, path in zip(names, copies, strict=True):
                with _opened(name) as remote, path.open("wb") as copy:
                    shutil.copyfileobj(remote, copy, _BLOCK)
            yield copies
        return

    before = {name: _stamp(name) for name in names}

    def require_unchanged() -> None:
        for name, stamp in before.items():
            if stamp is None or _stamp(name) != stamp:
                raise InputChangedError(name)

    try:
        yield [Path(name) for name in names]
    except Exception:
        # A file that is being rewritten looks damaged, and the rewriting is the cause to name.
        require_unchanged()
        raise
    require_unchanged()


@contextmanager
def local_output(location: str | Path) -> Iterator[Path]:
    """A path to write one file to. If it stands for an S3 address, it is uploaded at the end."""
    if not is_remote(str(location)):
        yield Path(location)
        return
    with TemporaryDirectory(prefix="betterworld-") as folder:
        yield (path := _copy_path(Path(folder), 0, str(location)))
        Bucket(str(location)).put(path, "")


def _digest(name: str) -> str:
    digest = hashlib.sha256()
    with _opened(name) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    try:
        opened: AbstractContextManager[IO[bytes]]
        opened = Bucket(name).open("") if is_remote(name) else Path(name).open("rb")  # noqa: SIM115
        with opened as file:
            yield file
    except FileNotFoundError:
        raise InputChangedError(name) from None
    except PermissionError:
        raise InputError(f"{name} may not be read. Check its permissions.") from None


def _copy_path(folder: Path, place: int, name: str) -> Path:
    """Where to copy an object: under its own name, in any folders that stand for columns."""
    folder = folder.joinpath(str(place), *(s for s in PurePath(name).parent.parts if "=" in s))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / PurePath(name).name


def _stamp(name: str) -> tuple[int, int, int] | None:
    try:
        status = Path(name).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
