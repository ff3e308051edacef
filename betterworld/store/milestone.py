"""The milestone: the baseline run from which slow drift is measured, even after it is pruned."""

import hashlib
from collections.abc import Callable, Collection
from contextlib import suppress

from betterworld.core.errors import DamageError
from betterworld.store.history import lineage
from betterworld.store.runs import MANIFEST, StoredRun, begun_ids, run_at, run_ids, run_in
from betterworld.store.storage import Storage

MILESTONES = "anchor"
"""The folder of pruned milestones. The store's format has this word for a milestone."""
PROFILE = "profile.json"
_KEPT = ("columns.json", "parameters.parquet", "model/")

Profiler = Callable[[StoredRun], bytes]
"""Sums up a run's rows for the gate."""


def milestone_id(store: Storage) -> str | None:
    """The id of the baseline run for drift: the last promoted, or else the first published.

    If the first release pruned that run, its oldest successor stands in. Nothing stands in for a
    lost one that the current run was compared with, since that would hide the drift in between.
    """
    found, trail = next(iter(milestone_ids(store)), None), lineage(store)
    if found and not trail[found]:
        with suppress(DamageError):
            if (recorded := run_in(store, [*trail][-1]).manifest.gate.anchor) in trail:
                return recorded
    return found


def milestone_ids(store: Storage) -> list[str]:
    """The ids of the baseline run for drift, now and as it would be after a rollback."""
    trail, kept = [*lineage(store).items()], {*run_ids(store), *remembered_ids(store)}
    found = []
    for runs in (trail, trail[:-1]):
        start = max((place for place, (_, promoted) in enumerate(runs) if promoted), default=0)
        found += [run for run, _ in runs[start:] if run in kept][:1]
    return found


def open_milestone(store: Storage, run: str) -> StoredRun:
    """Open the baseline run for drift or, if it was pruned, the summary that was kept of it."""
    return run_in(store, run) if run in run_ids(store) else run_at(store, f"{MILESTONES}/{run}/")


def remembered_ids(store: Storage) -> list[str]:
    """The ids of pruned runs whose model and summary were kept as baselines for drift."""
    return [r for r in begun_ids(store, MILESTONES) if store.exists(f"{MILESTONES}/{r}/{MANIFEST}")]


def remember(store: Storage, run: str, profiler: Profiler) -> None:
    """Before a run is pruned, save its model and a summary of its rows for later drift checks."""
    stored = run_in(store, run)
    files = {name: stored.read(name) for name in stored.manifest.files if name.startswith(_KEPT)}
    files[PROFILE] = profiler(stored)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    # The manifest goes last, so that its presence shows that the rest is there.
    files[MANIFEST] = stored.manifest.model_copy(update={"files": digests}).sealed()
    as_private_as = [store.name(f"{stored.key}columns.json")]
    for name, content in files.items():
        store.write(f"{MILESTONES}/{run}/{name}", content, as_private_as)


def forget_all_but(store: Storage, runs: Collection[str]) -> None:
    """Delete the saved summaries of pruned baseline runs, except those of `runs`."""
    for run in set(begun_ids(store, MILESTONES)).difference(runs):
        store.remove_tree(f"{MILESTONES}/{run}")
