"""Maintain a store: make a chosen run current, roll back to the one before, delete old runs."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import Literal

from betterworld.core.errors import BetterworldError, DamageError, InputError, listing
from betterworld.store.cache import trim_cache
from betterworld.store.damage import damage_in_record, damage_in_run, require_whole_record
from betterworld.store.history import (
    damaged_events,
    make_current,
    rollback_target,
    set_aside,
)
from betterworld.store.milestone import (
    Profiler,
    forget_all_but,
    milestone_id,
    milestone_ids,
    remember,
)
from betterworld.store.runs import (
    begun_ids,
    current_id,
    id_in,
    new_id,
    read_pointer,
    run_ids,
    run_in,
)
from betterworld.store.scratch import remove_abandoned
from betterworld.store.storage import Storage

_LONGEST_UPLOAD = timedelta(days=1)


def promote(store: Storage, name: str, note: str = "") -> tuple[str, bool]:
    """Make a run current and the baseline for drift, even if it failed the publishing checks. This
    mends a damaged pointer or history. Returns its id, and whether that was a change."""
    with store.locked():
        pointer, run, runs = read_pointer(store), PurePath(name).name, run_ids(store)
        if run not in runs:
            raise InputError(
                f"{store.name()} has no run {run}. Its newest are {listing(runs[::-1], 5)}."
            )
        current = _readable_current(store, pointer)
        if current == run == milestone_id(store) and not damage_in_record(store):
            return run, False
        _point_at(store, run, pointer, "promote", note)
        for damaged in damaged_events(store):
            set_aside(store, damaged)
    return run, True


def rollback(store: Storage, note: str = "") -> str:
    """Go back to the run that was current before this one, and return its id."""
    with store.locked():
        pointer = read_pointer(store)
        _readable_current(store, pointer)
        # A whole history shows the way back even if the pointer or its run is lost.
        if damaged_events(store) or not (run := rollback_target(store)):
            require_whole_record(store)
            raise InputError(
                f"{store.name()} holds no run that was current before this one. `betterworld runs` "
                "lists those that you can promote."
            )
        _point_at(store, run, pointer, "rollback", note)
    return run


def prune(store: Storage, keep: int, profiler: Profiler, dry_run: bool = False) -> list[str]:
    """Delete all runs but the newest `keep`, the current and the rollback target; return their ids.

    If the baseline run for drift is deleted, `profiler` sums up its rows for later drift checks.
    """
    with store.locked():
        require_whole_record(store)
        if (current := current_id(store)) and (faults := damage_in_run(store, f"runs/{current}/")):
            cure = "Nothing was removed. First roll back, or promote a run that is whole."
            raise DamageError("\n".join([*faults[:5], cure]))
        runs, files = run_ids(store), {}
        for run in runs:
            with suppress(DamageError):
                files[run] = run_in(store, run).manifest.files
        kept = {*runs[::-1][:keep], current, rollback_target(store)}
        too_old = new_id(datetime.now(UTC) - _LONGEST_UPLOAD)
        abandoned = [run for run in begun_ids(store) if run not in runs and run < too_old]
        doomed = sorted([*abandoned, *(run for run in runs if run not in kept)])
        if dry_run:
            return doomed
        milestones = milestone_ids(store)
        for run in sorted(set(milestones).intersection(doomed)):
            remember(store, run, profiler)
        forget_all_but(store, milestones)
        for run in doomed[:]:
            # A bucket has no lock, so somebody may have promoted it meanwhile.
            if run == current_id(store):
                doomed.remove(run)
            else:
                store.remove_tree(f"runs/{run}")
        trim_cache(store, {d for run in files if run not in doomed for d in files[run].values()})
        remove_abandoned(store)
    return doomed


def _readable_current(store: Storage, pointer: bytes | None) -> str | None:
    """The current run's id, or None if it is damaged. One from a newer format is refused."""
    with suppress(DamageError):
        if current := id_in(store, pointer):
            run_in(store, current)
            return current
    return None


def _point_at(
    store: Storage,
    run: str,
    pointer: bytes | None,
    action: Literal["promote", "rollback"],
    note: str,
) -> None:
    if faults := damage_in_run(store, f"runs/{run}/"):
        raise DamageError("\n".join([*faults[:5], "Nothing was changed. Promote another run."]))
    if not make_current(store, run, pointer, action, note):
        raise BetterworldError("The current run changed meanwhile. Look at `runs`, and try again.")
