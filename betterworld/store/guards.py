"""Checks, made before any work, that writing somewhere will lose nothing."""

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from betterworld.core.errors import BetterworldError, DamageError, InputError, listing
from betterworld.store.bucket import AccessDeniedError, is_remote
from betterworld.store.damage import require_whole_record
from betterworld.store.folder import DRAFTS
from betterworld.store.history import HISTORY
from betterworld.store.milestone import MILESTONES
from betterworld.store.runs import (
    CURRENT,
    MANIFEST,
    StoredRun,
    begun_ids,
    current_id,
    has_run_manifest,
    open_run,
    results_in,
    run_ids,
    run_in,
)
from betterworld.store.storage import Storage, resolved, storage_at

HISTORY_FILE = "history.parquet"
OUTPUTS = {
    "run": ("runs/*/*.parquet",),
    "score": ("part-*.parquet",),
    "audit": ("audit/*.parquet", "report.html", MANIFEST),
    "monitor": ("audit/*.parquet", "report.html", MANIFEST, HISTORY_FILE),
    "sweep": ("sweep.parquet", "report.html", MANIFEST),
    "search": ("audit/drivers.parquet", "search.parquet", "chosen.toml", "report.html", MANIFEST),
}
"""What each command writes in the folder `--out`."""
_STORE_PARTS = {"runs", "cache", MILESTONES, HISTORY, DRAFTS, CURRENT}
_HARMLESS = {".gitignore", ".gitkeep", ".keep", ".DS_Store", "lost+found"}


def store_to_write(location: str | Path, *tables: str) -> Storage:
    """Open a new or existing store for a run, refusing a place that is unsafe or damaged."""
    store = storage_at(location)
    if _is_run(store):
        raise InputError(f"{store.name()} is one run, not a store. Give --out the store's folder.")
    require_safe_out(location, "run", *tables)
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


def require_safe_out(
    out: str | Path,
    command: str,
    *tables: str,
    run: StoredRun | None = None,
    reachable: bool = True,
) -> None:
    """Refuse an `--out` at which the command's files would harm anything else.

    `tables` are those that it reads, and `run` is the run whose model it uses: its training table
    is protected too. If `out` is not `reachable` from here, only the names are compared.
    """
    place = resolved(out)
    one_file = command == "score" and not str(out).endswith("/")
    files = [place] if one_file else [f"{place}/{name}" for name in OUTPUTS[command]]
    for table in map(resolved, [*tables, *([run.manifest.study["data"]["path"]] if run else [])]):
        if any(_is_part_of(table, file) for file in files):
            raise InputError(
                f"{out} is inside the data, and would be read as part of it. Give --out a place "
                f"outside {table}."
            )
    if not reachable:
        return
    # `store_to_write` judges what a store's folder holds, and `replaceable` earlier results.
    for folder, name in _steps([place] if command == "run" else files):
        is_own = folder == place and MANIFEST in OUTPUTS[command]
        # Whoever may not look there is not let to write there, either.
        with suppress(AccessDeniedError, PermissionError):
            if owner := _owner(storage_at(folder), name, is_own):
                raise InputError(
                    f"Writing to {out} would change the {owner} {folder}. Give --out a place "
                    "outside it."
                )


def require_safe_deployment(out: str, command: str, table: str, store: str) -> None:
    """Refuse a scheduled job's `--out` if it looks unsafe from here. Each run checks in full."""
    if resolved(out) == resolved(store):
        raise InputError(f"{out} is the store itself. Give --out a place outside it.")
    run = None
    with suppress(BetterworldError, OSError):
        run = None if is_remote(store) else open_run(store)
    require_safe_out(out, command, table, run=run, reachable=not is_remote(out))


def _is_part_of(table: str, file: str) -> bool:
    """Whether reading a file, a folder or a glob would take in this file."""
    if f"{file}/".startswith(f"{table}/"):
        return True
    same_depth = file.count("/") == table.count("/")
    return ("**" in table or same_depth) and fnmatchcase(file, table.replace("**/", "*"))


def _steps(files: Iterable[str]) -> list[tuple[str, str]]:
    """A (parent folder, child name) pair for every step of the paths to these files."""
    steps = []
    for file in files:
        scheme = "s3://" if is_remote(file) else ""
        path = PurePosixPath(file.removeprefix(scheme))
        steps += [(f"{scheme}{p.parent}", p.name) for p in (path, *path.parents) if p.parent.name]
    return list(dict.fromkeys(steps))


def _owner(folder: Storage, name: str, replaces_results: bool) -> str | None:
    """The kind of our folder (store, run...) that writing `name` in it would harm, or None."""
    if name in (*_STORE_PARTS, MANIFEST) and _is_store(folder):
        return "store"
    if _is_run(folder):
        return "run"
    if name == MANIFEST and folder.exists("model.json") and _is_model(folder.read("model.json")):
        return "model"
    if folder.exists("_SUCCESS") and folder.exists("part-000000.parquet"):
        return "folder of scores"
    results = None if replaces_results else results_in(folder)
    if results and name in {MANIFEST, HISTORY_FILE, *(f.split("/")[0] for f in results.files)}:
        return "results in"
    return None


def _is_model(content: bytes) -> bool:
    """Whether a model.json is betterworld's, since other libraries use that file name too."""
    return content.startswith(b'{"format_version"')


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
    return storage.exists("model/model.json") and has_run_manifest(storage)


def _contents(store: Storage) -> list[str]:
    """The names at the top of a folder, ignoring harmless ones such as .gitkeep."""
    names = (name for name in store.children("") if name not in _HARMLESS)
    return [name for name in names if name != DRAFTS or store.children(DRAFTS)]
