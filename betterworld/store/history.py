"""Change which run is current, and keep a record of every change."""

import getpass
import json
import os
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from secrets import token_hex
from typing import Literal
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from betterworld.core.errors import DamageError
from betterworld.schemas.manifest import Event
from betterworld.store.bucket import AccessDeniedError
from betterworld.store.folder import DRAFTS
from betterworld.store.runs import CURRENT, id_in, read_pointer, run_ids
from betterworld.store.storage import Storage

HISTORY = "history"
_UNCONFIRMED = "unconfirmed-"
_READ: WeakKeyDictionary[Storage, dict[str, Event]] = WeakKeyDictionary()
"""An event never changes, so one command reads each once: on S3, each read is a request."""


def make_current(
    store: Storage,
    run: str,
    pointer: bytes | None,
    action: Literal["publish", "promote", "rollback"],
    note: str = "",
) -> bool:
    """Point the store at a run, unless current.json has changed since it was read as `pointer`.

    The event is written first, so that no kill can leave a change unrecorded. `history` leaves
    out an event whose change never followed.
    """
    with store.locked():
        event = Event(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            action=action,
            run=run,
            previous=_predecessor(store, run, pointer),
            user=_user(),
            note=note,
        )
        # Numbers, unlike the clocks of several machines, cannot run backwards.
        number = max((int(name[:6]) for name in event_names(store)), default=0) + 1
        name = f"{number:06}-{token_hex(2)}.json"
        if pointer is None:
            # Without this mark, a kill before the first pointer would look like its loss.
            store.write(f"{DRAFTS}/{_UNCONFIRMED}{name}", b"")
        store.write(f"{HISTORY}/{name}", f"{event.model_dump_json(indent=2)}\n".encode())
        swapped = store.swap(CURRENT, pointer, f"{json.dumps({'run': run})}\n".encode())
        if not swapped:
            store.remove(f"{HISTORY}/{name}")
        with suppress(AccessDeniedError):
            for marked in _unconfirmed(store):
                store.remove(f"{DRAFTS}/{_UNCONFIRMED}{marked}")
        return swapped


def history(store: Storage) -> list[Event]:
    """The publish, promote and rollback events that led to the current run, oldest first."""
    run = last_current(store, read_pointer(store))
    chain = []
    for event in reversed(_events(store)):
        if event.run == run:
            chain.append(event)
            run = event.previous
    return chain[::-1]


def last_current(store: Storage, pointer: bytes | None) -> str | None:
    """The current run's id, from current.json or, if that is damaged or lost, from the history."""
    with suppress(DamageError):
        if run := id_in(store, pointer):
            return run
    return next((event.run for event in reversed(_events(store, _unconfirmed(store)))), None)


def lineage(store: Storage) -> dict[str, bool]:
    """The runs that were current and were not rolled back, oldest first, each with whether a
    person promoted it. The last is the current run."""
    events = history(store)
    trail = {event.previous: False for event in events[:1] if event.previous}
    for event in events:
        if event.action == "rollback" and event.run in trail:
            while next(reversed(trail)) != event.run:
                trail.popitem()
        else:
            trail.pop(event.run, None)
            trail[event.run] = event.action == "promote"
    return trail


def rollback_target(store: Storage) -> str | None:
    """The newest run that was current before this one, was not rolled back, and is still kept."""
    runs = run_ids(store)
    return next((run for run in [*lineage(store)][-2::-1] if run in runs), None)


def event_names(store: Storage) -> list[str]:
    """The names of the history's files, oldest first."""
    return [name for name in store.children(HISTORY) if name[:6].isdigit()]


def damaged_events(store: Storage) -> list[str]:
    """The names of the history's files that no longer hold an event."""
    unread = (name for name in event_names(store) if not _event(store, name))
    return [name for name in unread if store.exists(f"{HISTORY}/{name}")]


def set_aside(store: Storage, name: str) -> None:
    """Rename a damaged history file to `damaged-<name>`, so that it is kept but no longer read."""
    store.write(f"{HISTORY}/damaged-{name}", store.read(f"{HISTORY}/{name}"))
    store.remove(f"{HISTORY}/{name}")


def _predecessor(store: Storage, run: str, pointer: bytes | None) -> str | None:
    """The id of the run that `run` replaces as current. If `run` is current but its event is
    lost, this is the last run on record, so that a rollback can still reach that."""
    if (current := last_current(store, pointer)) != run:
        return current
    recorded = [event.run for event in _events(store)]
    return run if run in recorded else next(reversed(recorded), None)


def _unconfirmed(store: Storage) -> list[str]:
    marks = (name for name in store.children(DRAFTS) if name.startswith(_UNCONFIRMED))
    return [name.removeprefix(_UNCONFIRMED) for name in marks]


def _events(store: Storage, without: Collection[str] = ()) -> list[Event]:
    names = (name for name in event_names(store) if name not in without)
    return [event for name in names if (event := _event(store, name))]


def _event(store: Storage, name: str) -> Event | None:
    read = _READ.setdefault(store, {})
    if name not in read:
        with suppress(FileNotFoundError, ValidationError):
            read[name] = Event.model_validate_json(store.read(f"{HISTORY}/{name}"))
    return read.get(name)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
