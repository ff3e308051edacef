"""Detect a file's format from its first bytes, whatever its name, and open it as a table."""

import gzip
import re
import zlib
from pathlib import Path
from uuid import uuid4

from betterworld.core.errors import InputError
from betterworld.store.bucket import FROM_A_DATABASE
from betterworld.store.files import AnyPath, S3Path
from betterworld.tables.delta import COMMIT, open_delta
from betterworld.tables.parquet import open_parquet
from betterworld.tables.sheet import Request, Sheet

PARQUET = b"PAR1"
FREELY_UNPACKED = 256 << 20
MOST_EXPANSION = 200
"""Past FREELY_UNPACKED bytes, a gzipped file may grow to this many times its size."""
_DATABASE_FILE = re.compile(rb"SQLite format 3\0|.{8}DUCK.\0|\0\x01\0\0Standard (Jet|ACE)", re.S)


def open_sheet(path: AnyPath, request: Request, folder: Path) -> Sheet:
    """Open one file's table. `folder` takes any unpacked copy, and must outlive the sheet."""
    title = path.name
    if COMMIT.fullmatch(str(path)):
        return open_delta(str(path), request)
    if isinstance(path, S3Path):
        return open_parquet(path, title)
    if leading_bytes(path).startswith(b"\x1f\x8b"):
        path = _unpacked(path, folder / uuid4().hex)
    if _DATABASE_FILE.match(leading_bytes(path, 20)):
        raise InputError(f"{title} is a database. {FROM_A_DATABASE}", key="data.path")
    start = leading_bytes(path)
    if start == PARQUET:
        return open_parquet(path, title)
    # Each reader is imported when needed, since its libraries are slow to load.
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from betterworld.tables.workbook import open_workbook

        return open_workbook(path, title, request)
    from betterworld.tables.delimited import open_delimited

    return open_delimited(path, title, request, folder)


def leading_bytes(path: AnyPath, count: int = 4) -> bytes:
    """The first bytes, which tell a file's format."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or 'it is gone'}.") from None


def _unpacked(path: Path, copy: Path) -> Path:
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, copy.open("wb") as target:
            while block := source.read(1 << 22):
                target.write(block)
                if target.tell() > max(FREELY_UNPACKED, MOST_EXPANSION * packed.tell()):
                    raise InputError(
                        f"{path.name} unpacks to over {MOST_EXPANSION} times its size, which is "
                        "the limit. If it is a real table, unpack it first."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is damaged or cut short. Export it again.") from None
    return copy
