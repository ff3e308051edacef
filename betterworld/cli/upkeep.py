"""The commands `runs`, `verify`, `promote`, `rollback` and `prune`."""

import json
from typing import Annotated

import typer

from betterworld.cli.terminal import show, warn
from betterworld.core.errors import DamageError, counted
from betterworld.report.renderers.terminal import aligned

Store = Annotated[str, typer.Argument(metavar="STORE", help="A folder, or s3://bucket/prefix.")]
Note = Annotated[str, typer.Option(help="Why, for the store's history.")]
_MOST_FAULTS = 50


def runs(
    store: Store,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """List a store's runs, why any was held back, and each change of the current one."""
    from betterworld.store.damage import damage_in_record
    from betterworld.store.listing import list_runs
    from betterworld.store.runs import open_store

    listed, events = list_runs(store)
    warn(*damage_in_record(open_store(store)))
    if as_json:
        history = [event.model_dump() for event in events]
        print(json.dumps({"runs": [vars(run) for run in listed], "history": history}, indent=2))
        return
    lines = [(r.run, r.status, r.verdict or "", f"{r.rows or 0:,}") for r in listed]
    header, *table = aligned([("run", "status", "audit", "rows"), *lines]).splitlines()
    show(header)
    for line, run in zip(table, listed, strict=True):
        show("\n    ".join([line, *run.reasons]))
    if events:
        changes = [(e.time, e.action, e.run, e.user, e.note) for e in events]
        show("\n" + aligned([("time", "action", "run", "user", "note"), *changes]))


def verify(store: Annotated[str, typer.Argument(metavar="STORE_OR_RUN")]) -> None:
    """Check every file of a store, a run or a model folder against its hash."""
    from betterworld.store import damage
    from betterworld.store.model_files import is_model_folder, open_model

    if is_model_folder(store):
        saved, run = open_model(store)
        if run is None and saved.format_version == 1:
            warn("This model.json is from before models had a checksum. Verify its run instead.")
            show("Checked 1 model: it loads, and its trees are as they were written.")
        else:
            show("Checked 1 model: every file is as it was written.")
        return
    checked, faults = damage.verify(store)
    if faults:
        more = [f"... and {len(faults) - _MOST_FAULTS:,} more"] * (len(faults) > _MOST_FAULTS)
        found = f"Found {counted(len(faults), 'fault')} in {counted(checked, 'run')}."
        cure = "Restore these from a copy, or promote a run that is whole."
        raise DamageError("\n".join([found, *faults[:_MOST_FAULTS], *more, cure]))
    show(f"Checked {counted(checked, 'run')}: every file is as it was written.")


def promote(
    store: Store,
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id from `betterworld runs`.")],
    note: Note = "",
) -> None:
    """Make a run current, and the milestone for slow drift, even if the gate held it back."""
    from betterworld.store import upkeep
    from betterworld.store.runs import open_store

    run, changed = upkeep.promote(open_store(store), run, note)
    show(f"{run} is {'now' if changed else 'already'} current, and the milestone.")


def rollback(store: Store, note: Note = "") -> None:
    """Go back to the run that was current before this one."""
    from betterworld.store import upkeep
    from betterworld.store.runs import open_store

    show(f"{upkeep.rollback(open_store(store), note)} is current again.")


def prune(
    store: Store,
    keep: Annotated[int, typer.Option(min=0, help="How many of the newest runs to keep.")] = 10,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove old runs and unused cache. The current run and the one before it always stay."""
    from betterworld.store import upkeep
    from betterworld.store.runs import open_store
    from betterworld.tasks.gate.comparison import saved_profile

    removed = upkeep.prune(open_store(store), keep, saved_profile, dry_run)
    done = "Would remove" if dry_run else "Removed"
    show("\n".join([*removed, f"{done} {counted(len(removed), 'run')}."]))
