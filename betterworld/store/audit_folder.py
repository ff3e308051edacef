"""The folder of results that a command such as `audit` or `sweep` writes.

It replaces what the same command wrote there earlier, and never any other file.
"""

import fnmatch
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from betterworld.core.errors import InputError, listing
from betterworld.store.file_modes import inherit
from betterworld.store.folder import Folder
from betterworld.store.guards import require_outside_data, require_outside_stores
from betterworld.store.runs import digest_of
from betterworld.store.storage import Storage, storage_at

MANIFEST = "manifest.json"
REPORT = "report.html"
SWEEP = "sweep.parquet"


class _Earlier(BaseModel):
    """What any command's manifest says of its folder."""

    command: str
    files: dict[str, str]


def folder_to_write(out: str | Path, data: str, command: str = "audit") -> Path:
    """A local folder in which the results of reading `data` can go."""
    if "://" in str(out):
        raise InputError(f"`{command}` writes to a local folder. Give one, and copy it from there.")
    require_room(out, data, command)
    return Path(out).expanduser()


def require_room(out: str | Path, data: str, command: str) -> None:
    """Check, before any work, that writing a command's results here will lose nothing."""
    require_outside_data(out, data, "The results")
    require_outside_stores(storage_at(out).name(REPORT))
    replaceable(out, command)


def replaceable(folder: str | Path, command: str = "audit") -> list[str]:
    """The files that the command wrote here earlier. Anything else in the way is refused."""
    storage = storage_at(folder)
    pattern = SWEEP if command == "sweep" else "audit/*.parquet"
    for needed in (storage.root / pattern).parents if isinstance(storage, Folder) else ():
        if not needed.is_dir() and os.path.lexists(needed):
            raise InputError(f"{needed} is not a folder. Write the results somewhere else.")
    present = [*(f"audit/{name}" for name in storage.children("audit")), *storage.children("")]
    found = [name for p in (pattern, REPORT, MANIFEST) for name in fnmatch.filter(present, p)]
    ours = _earlier_files(storage, command)
    foreign = [name for name in found if not _is_unchanged(storage, name, ours)]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign, 3)}, which `betterworld {command}` did not write "
            "or which changed since. Write to another folder, or move those files."
        )
    return found


def write_audit(folder: str | Path, files: Mapping[str, bytes], command: str = "audit") -> None:
    """Replace the command's earlier results with these files."""
    storage, earlier = storage_at(folder), replaceable(folder, command)
    # The manifest goes last and comes first, so that it vouches for all that a kill leaves.
    names = sorted(files, key=lambda name: name != MANIFEST)
    if not isinstance(storage, Folder):
        for name in earlier:
            storage.remove(name)
        for name in names:
            storage.write(name, files[name])
        return
    for name in names:
        (storage.root / name).parent.mkdir(parents=True, exist_ok=True)
    # All is written aside first, so that a full disk leaves the earlier results whole.
    with TemporaryDirectory(dir=storage.root, prefix=".draft-") as aside:
        drafts = {name: Path(aside, str(place)) for place, name in enumerate(names)}
        for name, draft in drafts.items():
            draft.write_bytes(files[name])
            inherit(draft, storage.root / name)
        for name in earlier:
            storage.remove(name)
        for name, draft in drafts.items():
            draft.replace(storage.root / name)


def _earlier_files(storage: Storage, command: str) -> dict[str, str] | None:
    try:
        earlier = _Earlier.model_validate_json(storage.read(MANIFEST))
    except (OSError, ValidationError):
        return None
    return earlier.files if earlier.command == f"betterworld {command}" else None


def _is_unchanged(storage: Storage, name: str, ours: Mapping[str, str] | None) -> bool:
    return ours is not None and (name == MANIFEST or digest_of(storage, name) == ours.get(name, ""))
