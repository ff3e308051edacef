"""Change which run is current, and keep a record of every change."""

import getpass
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from secrets import token_hex
from typing import Literal

from betterworld.core.errors import DamageError
from betterworld.schemas.manifest import Event
from betterworld.store.runs import CURRENT, id_in, read_pointer
from betterworld.store.storage import Storage

HISTORY = "history"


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
            previous=last_current(store, pointer),
            user=_user(),
            note=note,
        )
        # Numbers, unlike the clocks of several machines, cannot run backwards.
        number = max((int(name[:6]) for name in event_names(store)), default=0) + 1
        key = f"{HISTORY}/{number:06}-{token_hex(2)}.json"
        store.write(key, f"{event.model_dump_json(indent=2)}\n".encode())
        if store.swap(CURRENT, pointer, f"{json.dumps({'run': run})}\n".encode()):
            return True
        store.remove(key)
        return False


def history(store: Storage) -> list[Event]:
    """The changes that led to the current run, oldest first."""
    run = last_current(store, read_pointer(store))
    chain = []
    for event in reversed(_events(store)):
        if event.run == run:
            chain.append(event)
            run = event.previous
    return chain[::-1]


def fallbacks(store: Storage) -> list[str]:
    """Where one rollback after another would lead. None leads to a run that was rolled back."""
    trail: list[str] = []
    for event in history(store):
        if event.action == "rollback" and event.run in trail:
            del trail[trail.index(event.run) :]
        trail = [*(run for run in trail if run != event.run), event.run]
    return trail[-2::-1]


def event_names(store: Storage) -> list[str]:
    return [name for name in store.children(HISTORY) if name[:6].isdigit()]


def read_event(store: Storage, name: str) -> Event | None:
    with suppress(FileNotFoundError, ValueError):
        return Event.model_validate_json(store.read(f"{HISTORY}/{name}"))
    return None


def _events(store: Storage) -> list[Event]:
    return [event for name in event_names(store) if (event := read_event(store, name))]


def last_current(store: Storage, pointer: bytes | None) -> str | None:
    """If current.json is damaged, the last event knows best what it said."""
    try:
        return id_in(store, pointer)
    except DamageError:
        return next((event.run for event in reversed(_events(store))), None)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
