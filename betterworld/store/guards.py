"""Checks, made before any work, that writing somewhere will lose nothing."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from betterworld.core.errors import DamageError, InputError, listing
from betterworld.store.anchor import ANCHOR
from betterworld.store.bucket import AccessDeniedError, is_remote
from betterworld.store.damage import require_whole_record
from betterworld.store.folder import DRAFTS
from betterworld.store.history import HISTORY
from betterworld.store.runs import CURRENT, MANIFEST, begun_ids, current_id, run_ids, run_in
from betterworld.store.storage import Storage, resolved, storage_at

_STORE_PARTS = {"runs", "cache", ANCHOR, HISTORY, DRAFTS, CURRENT}
_HARMLESS = {".gitignore", ".gitkeep", ".keep", ".DS_Store", "lost+found"}


def store_to_write(location: str | Path) -> Storage:
    """A store, perhaps yet to be made, to which this release may add a run."""
    store = storage_at(location)
    if _is_run(store):
        raise InputError(f"{store.name()} is one run, not a store. Give --out the store's folder.")
    require_outside_stores(location)
    # In this order, the files of another first run that starts meanwhile are seen to be ours.
    if (present := _contents(store)) and not _is_store(store):
        raise InputError(
            f"{store.name()} is not a store, and holds other files: {listing(present, 3)}. Give "
            f"--out a new or empty folder, such as {store.name('models')}."
        )
    require_whole_record(store)
    # A damaged run is for the gate to weigh; here only a newer format stops the work.
    with suppress(DamageError):
        for run in filter(None, [current_id(store), *run_ids(store)[-1:]]):
            run_in(store, run)
    return store


def require_outside_stores(out: str | Path) -> None:
    """Refuse to write among the files of a store, or of a run or a model that was copied out."""
    name = resolved(out)
    scheme = "s3://" if is_remote(name) else ""
    path = PurePosixPath(name.removeprefix(scheme))
    for step in (path, *path.parents):
        if not step.parent.name:
            break
        parent = storage_at(f"{scheme}{step.parent}")
        # Whoever may not look there is not let to write there, either.
        with suppress(AccessDeniedError, PermissionError):
            in_store = step.name in _STORE_PARTS and _is_store(parent)
            if in_store or _is_run(parent):
                raise InputError(
                    f"{out} is inside the {'store' if in_store else 'run'} {parent.name()}, whose "
                    "files must not change. Give --out another place."
                )


def require_outside_data(out: str | Path, data: str, what: str) -> None:
    """Refuse a folder whose Parquet files the next reading of `data` would take for its own."""
    folder, table = resolved(out), resolved(data)
    matched = "**" in table and fnmatchcase(f"{folder}/runs/x.parquet", table.replace("**/", "*"))
    if matched or f"{folder}/".startswith(f"{table}/"):
        raise InputError(
            f"{what} would be inside the data, and be read as part of it. Put it outside {table}."
        )


def _is_store(store: Storage) -> bool:
    """Whether betterworld has written here, even if it was killed before it finished a run."""
    ours = ("store.lock", "betterworld-run-")
    with suppress(DamageError):
        if current_id(store):
            return True
    return bool(
        begun_ids(store)
        or any(name.startswith(ours) for name in store.children(DRAFTS))
        or any(len(name) == 64 for name in store.children("cache/objects"))
    )


def _is_run(storage: Storage) -> bool:
    return storage.exists(MANIFEST) and storage.exists("model/model.json")


def _contents(store: Storage) -> list[str]:
    """The names at the top of a folder, but for those that an empty one may have."""
    names = (name for name in store.children("") if name not in _HARMLESS)
    return [name for name in names if name != DRAFTS or store.children(DRAFTS)]
