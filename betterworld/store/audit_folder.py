"""The folder of results that a command such as `audit` or `sweep` writes.

It replaces what the same command wrote there earlier, and never any other file.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from betterworld.core.errors import InputError, listing
from betterworld.store.guards import require_outside_data, require_outside_stores

MANIFEST = "manifest.json"
REPORT = "report.html"
SWEEP = "sweep.parquet"


class _Earlier(BaseModel):
    """What any command's manifest says of its folder."""

    command: str
    files: dict[str, str]


def folder_to_write(out: str | Path, data: str, command: str = "audit") -> Path:
    """Check, before any work, that the results of reading `data` can go here."""
    if "://" in str(out):
        raise InputError(f"`{command}` writes to a local folder. Give one, and copy it from there.")
    folder = Path(out).expanduser()
    require_outside_data(folder, data, "The results")
    require_outside_stores(folder / REPORT)
    replaceable(folder, command)
    return folder


def replaceable(folder: Path, command: str = "audit") -> list[str]:
    """The files that the command wrote here earlier. Anything else in the way is refused."""
    pattern = SWEEP if command == "sweep" else "audit/*.parquet"
    for needed in (folder / pattern).parents:
        if not needed.is_dir() and _stands(needed):
            raise InputError(f"{needed} is not a folder. Write the results somewhere else.")
    tables = sorted(path.relative_to(folder).as_posix() for path in folder.glob(pattern))
    found = [name for name in (*tables, REPORT, MANIFEST) if _stands(folder / name)]
    ours = _earlier_files(folder / MANIFEST, command)
    foreign = [name for name in found if not _is_unchanged(folder, name, ours)]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign, 3)}, which `betterworld {command}` did not write "
            "or which changed since. Write to another folder, or move those files."
        )
    return found


def write_audit(folder: Path, files: Mapping[str, bytes], command: str = "audit") -> None:
    """Write everything aside first, so that a full disk leaves the earlier results whole."""
    earlier = replaceable(folder, command)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".draft-") as aside:
        drafts = {name: Path(aside, str(place)) for place, name in enumerate(files)}
        for name, draft in drafts.items():
            draft.write_bytes(files[name])
        # The manifest goes last and comes first, so that it vouches for all that a kill leaves.
        for name in earlier:
            (folder / name).unlink()
        for name in sorted(drafts, key=lambda name: name != MANIFEST):
            drafts[name].replace(folder / name)


def _stands(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _earlier_files(manifest: Path, command: str) -> dict[str, str] | None:
    try:
        earlier = _Earlier.model_validate_json(manifest.read_bytes())
    except (OSError, ValueError):
        return None
    return earlier.files if earlier.command == f"betterworld {command}" else None


def _is_unchanged(folder: Path, name: str, ours: Mapping[str, str] | None) -> bool:
    if ours is None or not (folder / name).is_file():
        return False
    digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    return name == MANIFEST or digest == ours.get(name)
