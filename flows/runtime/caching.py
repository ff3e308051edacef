"""The Prefect runner: each stage is a task, with Prefect's caching and retries."""

import hashlib
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from prefect import State, task
from prefect.cache_policies import NO_CACHE, CachePolicy
from prefect.context import TaskRunContext
from prefect.runtime import task_run
from pydantic_core import to_json

from betterworld.flows.runner import Handle, Inputs, Runner
from betterworld.flows.runtime.prefect_internals import error_of_attempt, offer_result
from betterworld.flows.versions import versions
from betterworld.schemas.handles import IngestStage, Stage
from betterworld.store.cache import Cache
from betterworld.store.folder import is_disk_full
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import InputChangedError, Source, fingerprint

RETRY_DELAYS = [1.0, 4.0, 15.0]


@dataclass
class PrefectRunner(Runner):
    """Runs the stages inside a flow, and takes from the store's cache any that it holds."""

    cache: Cache
    step: Callable[[str], AbstractContextManager[None]]
    say: Callable[[str], None]

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        kind: type[Handle] = get_type_hints(stage)["return"]
        name, started = kind.name, time.perf_counter()
        key = hashlib.sha256(to_json([name, versions(), self.key(given)])).hexdigest()

        @task(
            name=name,
            description=stage.__doc__,
            cache_policy=_FromStore(key=key, fetch=partial(self.cache.fetch, kind=kind)),
            persist_result=True,
            result_storage=self.work.folder / "results",
            result_serializer="json",
            **_RETRIED,
        )
        def as_task(upstream: list[Stage]) -> Handle:
            if (attempt := task_run.get_run_count()) > 1:
                self.say(f"{name} failed on input or output. This is attempt {attempt}.")
            return stage(self.work, given)

        # Prefect draws a flow's graph from the results that each task is given.
        upstream = [value for _, value in given if isinstance(value, Stage)]
        with self.step(name):
            state = as_task(upstream, return_state=True)
        handle: Handle = state.result()
        if not (cached := state.name == "Cached"):
            self.cache.add(key, handle)
        self.say(f"{name:<10} {'cached' if cached else f'{time.perf_counter() - started:.1f} s'}")
        return handle, cached

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        """Hash and ingest the table, and again if it changes meanwhile.

        A changed file needs a new cache key, so this retry cannot be the task's own.
        """

        def attempt() -> IngestStage:
            source = _fingerprint(path, self.work.readers)
            self.cache.sources = tuple(source.files)
            return ingested(source)

        for delay in RETRY_DELAYS:
            with suppress(InputChangedError):
                return attempt()
            self.say(f"The input changed while it was read. Reading it again in {delay:g} s.")
            time.sleep(delay)
        return attempt()


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    """Whether to retry a failed task: only after an I/O error other than a full disk."""
    error = error_of_attempt(state)
    cause = error if isinstance(error, OSError) else getattr(error, "__cause__", None)
    return isinstance(cause, OSError) and not is_disk_full(cause)


_RETRIED: dict[str, Any] = {
    "retries": len(RETRY_DELAYS),
    "retry_delay_seconds": RETRY_DELAYS,
    "retry_condition_fn": _may_pass,
}
UNCACHED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, **_RETRIED}
"""The options of a task that is not a stage."""
_fingerprint = task(**UNCACHED)(fingerprint)


@dataclass
class _FromStore(CachePolicy):
    """A Prefect cache policy that hits only if all of a result's files are fetched intact."""

    key: str = ""
    fetch: Callable[[str], Stage | None] = lambda _: None

    def compute_key(self, task_ctx: TaskRunContext, *_: Any, **__: Any) -> str:
        if found := self.fetch(self.key):
            offer_result(task_ctx, self.key, found)
        return self.key
