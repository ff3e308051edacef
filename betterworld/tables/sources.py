"""Fingerprint and fetch a table's files, and notice if they change while they are read."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath

from pydantic import BaseModel, ConfigDict, Field

from betterworld.core.errors import BetterworldError, InputError
from betterworld.core.findings import Finding
from betterworld.findings import messages
from betterworld.store.bucket import Bucket, is_remote
from betterworld.store.files import AnyPath, Stamp, copy_file, path_at, sha256_of, stamp_of
from betterworld.store.scratch import scratch_folder
from betterworld.tables.delta import delta_folders
from betterworld.tables.folders import find_files
from betterworld.tables.formats import PARQUET, leading_bytes
from betterworld.threads import Mapper, in_threads

_COARSEST_CLOCK = 2
"""Seconds."""


class Source(BaseModel):
    """A table's files, in reading order, each with the SHA-256 of its content."""

    model_config = ConfigDict(frozen=True)

    files: dict[str, str]
    notes: tuple[Finding, ...] = ()
    """Warnings of what lay beside the files, and was not read."""
    stamps: dict[str, Stamp] = Field({}, exclude=True)
    """A file that still has its stamp need not be hashed again. They are in no cache key."""


class InputChangedError(BetterworldError):
    """An input file changed after it was hashed, or while it was read. It must be hashed anew."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} changed while it was read. Try again once it is complete; an export "
            "is safest written under another name and then renamed."
        )


def list_files(location: str, warn: Callable[[str], None] = lambda _: None) -> list[str]:
    """The files behind a path, a folder, a glob or an `s3://` address, in reading order."""
    files, notes = find_files(location)
    for note in messages(notes):
        warn(note)
    return files


def fingerprint(
    location: str, readers: Callable[[list[str]], Mapper | None] = lambda _: None
) -> Source:
    """Find a table's files and hash them, on the workers that `readers` gives, if it gives any."""
    files, notes = find_files(location)
    mapper = readers(files) or in_threads
    digests, stamps = zip(*mapper(_hashed, files), strict=True)
    return Source(
        files=dict(zip(files, digests, strict=True)),
        notes=tuple(notes),
        stamps={name: stamp for name, stamp in zip(files, stamps, strict=True) if stamp},
    )


@contextmanager
def fingerprinted_files(source: Source, in_place: bool = False) -> Iterator[list[AnyPath]]:
    """Yield readable paths to a table's files; raise if any no longer has its recorded hash."""
    with readable_files(list(source.files), in_place) as paths:
        for path, (name, expected) in zip(paths, source.files.items(), strict=True):
            untouched = name in source.stamps and source.stamps[name] == stamp_of(name)
            if not untouched and _hashed(str(path))[0] != expected:
                raise InputChangedError(name)
        yield paths


@contextmanager
def readable_files(names: Sequence[str], in_place: bool = False) -> Iterator[list[AnyPath]]:
    """Yield readable paths to input files; raise on exit if one read in place has changed.

    Those on S3 are downloaded, except that Parquet stays there if `in_place`, and so does a
    table that `deltalake` reads.
    """
    with scratch_folder() as folder:
        readable = partial(_readable, folder, in_place, delta_folders(names))
        paths = list(in_threads(readable, enumerate(names)))
        watched = [n for n, path in zip(names, paths, strict=True) if path == path_at(n)]
        before = list(in_threads(stamp_of, watched))

        def require_unchanged() -> None:
            for name, was, now in zip(watched, before, in_threads(stamp_of, watched), strict=True):
                if was is None or now != was:
                    raise InputChangedError(name)

        try:
            yield paths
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
    with scratch_folder() as folder:
        yield (path := _copy_path(folder, 0, str(location)))
        Bucket(str(location)).put(path, "")


def _hashed(name: str) -> tuple[str, Stamp | None]:
    """A file's SHA-256 and its stamp (size, time or ETag); no stamp if it was only just written.

    A disk's clock is coarse, so two writes in quick succession can leave the same stamp.
    """
    with _explained(name):
        stamp, path = stamp_of(name), path_at(name)
        fresh = isinstance(path, Path) and time.time() - path.stat().st_mtime < _COARSEST_CLOCK
        return sha256_of(path), None if fresh else stamp


def _readable(
    folder: Path, in_place: bool, whole: tuple[str, ...], numbered: tuple[int, str]
) -> AnyPath:
    place, name = numbered
    if isinstance(path := path_at(name), Path) or name.startswith(whole):
        return path
    with _explained(name):
        if in_place and leading_bytes(path) == PARQUET:
            return path
        copy_file(path, copy := _copy_path(folder, place, name))
    return copy


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputChangedError(name) from None
    except PermissionError:
        raise InputError(f"{name} may not be read. Check its permissions.") from None


def _copy_path(folder: Path, place: int, name: str) -> Path:
    """The local path for a copy of an S3 object, keeping its name and any `key=value` folders."""
    folder = folder.joinpath(str(place), *(s for s in PurePath(name).parent.parts if "=" in s))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / PurePath(name).name
