"""What a store holds, and what became of each run."""

from dataclasses import dataclass
from pathlib import Path

from betterworld.core.errors import DamageError
from betterworld.schemas.manifest import Event
from betterworld.store.history import history, last_current
from betterworld.store.runs import open_store, read_pointer, run_ids, run_in


@dataclass(frozen=True)
class Listed:
    """One line of `betterworld runs`: a run's id, status, audit verdict, rows and gate reasons."""

    run: str
    status: str
    """`current`, `replaced`, `rolled back`, `held back`, `not published` or `damaged`."""
    verdict: str | None
    rows: int | None
    reasons: tuple[str, ...]


def list_runs(location: str | Path) -> tuple[list[Listed], list[Event]]:
    """List a store's runs, and its publish, promote and rollback events, each oldest first."""
    store = open_store(location)
    events, fates = history(store), dict[str | None, str]()
    for event in events:
        fates[event.previous] = "rolled back" if event.action == "rollback" else "replaced"
    fates[last_current(store, read_pointer(store))] = "current"
    listed = []
    for run in run_ids(store):
        try:
            manifest = run_in(store, run).manifest
        except DamageError as error:
            listed.append(Listed(run, "damaged", None, None, (str(error),)))
            continue
        status = fates.get(run, "not published" if manifest.gate.passed else "held back")
        rows = manifest.ingest_facts.rows
        listed.append(Listed(run, status, manifest.verdict, rows, manifest.gate.reasons))
    return listed, events
