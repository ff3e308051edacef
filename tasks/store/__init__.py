"""The store: finished runs, the pointer to the current one, and the cache. No Prefect here."""

from betterworld.tasks.store.runs import StoredRun, open_run

__all__ = ["StoredRun", "open_run"]
