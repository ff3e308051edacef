"""The folder that `audit` writes. It replaces an earlier audit, and never any other file."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from betterworld.core.errors import InputError, listing
from betterworld.schemas.manifest import AuditManifest

MANIFEST = "manifest.json"
REPORT = "report.html"
TABLES = "audit"


def replaceable(folder: Path) -> list[str]:
    """The files of an earlier audit here. Anything else that stands in the way is refused."""
    for needed in (folder / TABLES, folder, *folder.parents):
        if not needed.is_dir() and _stands(needed):
            raise InputError(f"{needed} is not a folder. Write the audit somewhere else.")
    tables = sorted(f"{TABLES}/{path.name}" for path in (folder / TABLES).glob("*.parquet"))
    found = [name for name in (*tables, REPORT, MANIFEST) if _stands(folder / name)]
    ours = _earlier_files(folder / MANIFEST)
    foreign = [name for name in found if not _is_unchanged(folder, name, ours)]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign, 3)}, which `betterworld audit` did not write or "
            "which changed since. Write the audit to another folder, or move those files."
        )
    return found


def write_audit(folder: Path, files: Mapping[str, bytes]) -> None:
    """Everything is written aside first, so that a full disk leaves an earlier audit whole."""
    earlier = replaceable(folder)
    (folder / TABLES).mkdir(parents=True, exist_ok=True)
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


def _earlier_files(manifest: Path) -> dict[str, str] | None:
    try:
        return AuditManifest.model_validate_json(manifest.read_bytes()).files
    except (OSError, ValueError):
        return None


def _is_unchanged(folder: Path, name: str, ours: Mapping[str, str] | None) -> bool:
    if ours is None or not (folder / name).is_file():
        return False
    digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    return name == MANIFEST or digest == ours.get(name)
