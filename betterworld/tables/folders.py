"""List the files that make up a table, on a disk or on S3: each once, and none lost in silence."""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from betterworld.core.errors import InputError, listing
from betterworld.core.findings import Finding
from betterworld.findings import messages
from betterworld.store.bucket import Bucket, is_remote
from betterworld.store.runs import MANIFEST, results_in
from betterworld.store.storage import storage_at
from betterworld.tables.lakes import logged_files

_LITTER = re.compile(
    r"_success|_(common_)?metadata|_(started|committed)_.*|_delta_log|__pycache__|~\$.*|\._.*"
    r"|\.(ds_store|git.*|ipynb_checkpoints|~lock.*)|thumbs\.db|desktop\.ini|.*_\$folder\$"
    r"|readme(\.(txt|rst|html|pdf|docx))?|.*\.(crc|lock|md|py|toml)",
    re.IGNORECASE,
)
"""Names that exporters and editors leave beside a table, and that never hold its rows."""
_SET_ASIDE = re.compile(
    r"[._].*|.*\.(json|tmp)|readme(?![a-z].*\.(csv|tsv|parquet|xlsx?|ods|gz)$).*", re.IGNORECASE
)
"""Names that by custom are no part of a table, but could be."""


class Listing(NamedTuple):
    """A table's files in reading order, with warnings about the files that were skipped."""

    files: list[str]
    notes: list[Finding]


def find_files(location: str) -> Listing:
    """List the data files at a path, a folder, a glob or an `s3://` address, with any warnings."""
    remote = is_remote(location)
    root, pattern = _split_address(location) if remote else _split_path(Path(location).absolute())
    if not pattern:
        return Listing([root], [])
    inside = f"{root.rstrip('/')}/"
    present = sorted(
        _keys(Bucket(root), pattern) if remote else _walk(Path(root), pattern, "", set())
    )

    def is_wanted(file: str) -> bool:
        return file.startswith(inside) and _matches(file.removeprefix(inside).split("/"), pattern)

    files, skipped, results = [], set(), set(_results_among(inside, present))
    for name in present:
        if name not in results and _matches(name.split("/"), pattern, partly=name.endswith("/")):
            if (odd := _passed_over(name)) is None:
                files.append(inside + name)
            elif not _LITTER.fullmatch(odd.rpartition("/")[2]):
                skipped.add(odd)
    files, notes = logged_files(root, [inside + name for name in present], files, is_wanted)
    if skipped:
        notes.append(Finding.of("files_skipped", root, names=sorted(skipped)))
    if not files:
        raise InputError(
            " ".join(
                [f"There is no file of data at {location}. Check the path.", *messages(notes)]
            ),
            key="data.path",
        )
    return Listing(files, notes) if remote else _once_each(files, notes)


def _results_among(inside: str, names: list[str]) -> Iterator[str]:
    """The listed files that are output of `audit` or a like command, and so are not data."""
    for name in names:
        folder = name.removesuffix(MANIFEST)
        if Path(name).name == MANIFEST and (results := results_in(storage_at(inside + folder))):
            yield from (folder + file for file in (MANIFEST, *results.files))


def _split_path(path: Path) -> tuple[str, list[str]]:
    """Split a path into the folder to search and the glob's segments. A plain file has none."""
    try:
        if path.is_file():
            return str(path), []
        # Whatever exists is a name and not a pattern, even if it has brackets in it.
        root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    except OSError as error:
        raise InputError(
            f"Cannot read {listing([str(path)])}: {error.strerror}.", key="data.path"
        ) from None
    return root.as_posix(), list(path.relative_to(root).parts) or ["**"]


def _split_address(address: str) -> tuple[str, list[str]]:
    bucket, *steps = address.removeprefix("s3://").rstrip("/").split("/")
    if steps and not address.endswith("/") and Bucket(address).exists(""):
        return address, []
    fixed = list(takewhile(lambda step: not glob.has_magic(step), steps))
    return "/".join([f"s3://{bucket}", *fixed]), steps[len(fixed) :] or ["**"]


def _walk(root: Path, pattern: list[str], folder: str, linked: set[Path]) -> Iterator[str]:
    """Yield the files in each folder that the glob can reach, and skipped folders ending in "/"."""
    try:
        entries = sorted(os.scandir(root / folder), key=lambda entry: entry.name)
    except OSError as error:
        # Python's own glob would go on as if the folder were empty.
        raise InputError(
            f"Cannot read {root / folder}: {error.strerror}.", key="data.path"
        ) from None
    for entry in entries:
        name = folder + entry.name
        if not os.path.isdir(entry):  # noqa: PTH112
            yield name
        elif _passed_over(f"{name}/"):
            yield f"{name}/"
        elif _is_searched(name, pattern):
            if entry.is_symlink():
                if (target := Path(entry).resolve()) in linked:
                    continue
                linked.add(target)
            yield from _walk(root, pattern, f"{name}/", linked)


def _keys(bucket: Bucket, pattern: list[str], folder: str = "") -> Iterator[str]:
    """Yield the S3 keys that a glob can reach, listing one level at a time until it has `**`."""
    everything = "**" in pattern[: folder.count("/") + 1]
    for entry in bucket.keys(folder) if everything else bucket.entries(folder):
        name = folder + entry
        if not name.endswith("/") or _passed_over(name):
            yield name
        elif _is_searched(name[:-1], pattern):
            yield from _keys(bucket, pattern, name)


def _is_searched(folder: str, pattern: list[str]) -> bool:
    """Whether to enter a folder: it could match the glob, or hold Iceberg's metadata log."""
    steps = folder.split("/")
    return steps[-1] == "metadata" or _matches(steps, pattern, partly=True)


def _matches(steps: list[str], pattern: list[str], partly: bool = False) -> bool:
    """Whether a path fits a pattern or, if `partly`, whether something below it could."""
    steps = list(filter(None, steps))
    if not steps or not pattern:
        return bool(pattern) if partly else not steps and set(pattern) <= {"**"}
    if pattern[0] == "**":
        return _matches(steps[1:], pattern, partly) or _matches(steps, pattern[1:], partly)
    return fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:], partly)


def _passed_over(name: str) -> str | None:
    """The path up to its first hidden or non-data name, such as `_SUCCESS`; None if it has none."""
    steps = name.split("/")
    for place, step in enumerate(steps, 1):
        is_file = place == len(steps)
        if step.startswith((".", "_", "~$")) or (
            is_file and (_LITTER.fullmatch(step) or _SET_ASIDE.fullmatch(step))
        ):
            return "/".join(steps[:place])
    return None


def _once_each(files: list[str], notes: list[Finding]) -> Listing:
    """Drop paths that are links to a file already listed, keeping the most direct, and warn."""
    names: dict[tuple[int, int] | str, list[str]] = {}
    for file in files:
        if not (path := Path(file)).is_file():
            raise InputError(
                f"{file} is a broken link or no ordinary file, so some rows may be lacking. Mend "
                "it or remove it.",
                key="data.path",
            )
        status = path.stat()
        # Some network disks number no files.
        identity = (status.st_dev, status.st_ino) if status.st_ino else str(path.resolve())
        names.setdefault(identity, []).append(file)
    kept = {min(same, key=_links_in) for same in names.values()}
    if repeats := [file for file in files if file not in kept]:
        notes.append(Finding.of("links_skipped", count=len(repeats), links=repeats))
    return Listing([str(Path(file)) for file in files if file in kept], notes)


def _links_in(file: str) -> int:
    return sum(step.is_symlink() for step in (Path(file), *Path(file).parents))
