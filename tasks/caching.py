"""Run a stage function as a Prefect task, with Prefect's caching and retries."""

import hashlib
import platform
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from prefect import State, task
from prefect.cache_policies import NO_CACHE, CachePolicy
from prefect.context import TaskRunContext
from prefect.runtime import task_run
from pydantic_core import to_json

from betterworld.schemas.manifest import StageRecord
from betterworld.tasks.store.cache import Cache
from betterworld.tasks.store.folder import is_disk_full
from betterworld.tasks.workspace import Stage, Workspace

P = ParamSpec("P")

RETRY_DELAYS = [1.0, 4.0, 15.0]


@dataclass
class StageRunner:
    """Runs the stages of one run, and remembers what each gave and how."""

    work: Workspace
    cache: Cache
    step: Callable[[str], AbstractContextManager[None]]
    say: Callable[[str], None]
    stages: dict[str, Stage] = field(default_factory=dict)
    records: dict[str, StageRecord] = field(default_factory=dict)
    also: object = None
    """Anything that a stage depends on but is not given."""

    def run(
        self,
        function: Callable[Concatenate[Workspace, P], Stage],
        /,
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> Stage:
        name, started = function.__name__, time.perf_counter()
        key = hashlib.sha256(
            to_json([name, versions(), arguments, keywords, self.also])
        ).hexdigest()

        @task(
            name=name,
            description=function.__doc__,
            cache_policy=_FromStore(key=key, fetch=self.cache.fetch),
            persist_result=True,
            result_storage=self.work.folder / "results",
            result_serializer="json",
            **_RETRIED,
        )
        def stage(upstream: list[Stage]) -> Stage:
            if (attempt := task_run.get_run_count()) > 1:
                self.say(f"{name} failed on input or output. This is attempt {attempt}.")
            # Through JSON, so that a fresh stage and a cached one are the same to all that follows.
            made = function(self.work, *arguments, **keywords)
            return Stage.model_validate_json(made.model_dump_json())

        # Prefect draws a flow's graph from the results that each task is given.
        with self.step(name):
            state = stage([a for a in arguments if isinstance(a, Stage)], return_state=True)
        self.stages[name] = result = state.result()
        if not (cached := state.name == "Cached"):
            self.cache.add(key, result)
        seconds = round(time.perf_counter() - started, 3)
        self.records[name] = StageRecord(cached=cached, seconds=seconds, facts=result.facts)
        self.say(f"{name:<10} {'cached' if cached else f'{seconds:.1f} s'}")
        return result


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    """Only a failure of input or output may pass by itself, and a full disk will not."""
    error = state.data
    cause = error if isinstance(error, OSError) else getattr(error, "__cause__", None)
    return isinstance(cause, OSError) and not is_disk_full(cause)


_RETRIED: dict[str, Any] = {
    "retries": len(RETRY_DELAYS),
    "retry_delay_seconds": RETRY_DELAYS,
    "retry_condition_fn": _may_pass,
}
UNCACHED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, **_RETRIED}
"""The options of a task that is not a stage."""


@cache
def versions() -> dict[str, str]:
    """Everything but its arguments that could change what a stage gives."""
    code = hashlib.sha256()
    for package in ("core", "schemas", "tasks", "flows"):
        folder = Path(import_module(f"betterworld.{package}").__path__[0])
        for path in sorted(folder.rglob("*.py")):
            name = f"{package}/{path.relative_to(folder).as_posix()}"
            code.update(to_json([name, hashlib.sha256(path.read_bytes()).hexdigest()]))
    found = {"code": code.hexdigest(), "python": platform.python_version()}
    needed = (line for line in requires("betterworld") or () if "extra ==" not in line)
    for library in ("betterworld", *(re.split(r"[^\w.-]", line)[0] for line in needed)):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


@dataclass
class _FromStore(CachePolicy):
    """Lets Prefect find a result only once the store has given up every file of it, whole."""

    key: str = ""
    fetch: Callable[[str], Stage | None] = lambda _: None

    def compute_key(self, task_ctx: TaskRunContext, *_: Any, **__: Any) -> str:
        if found := self.fetch(self.key):
            task_ctx.result_store.write(found, self.key)
        return self.key
