"""The flow that compares variants of a study. It publishes nothing, and needs no store."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from prefect import flow, get_run_logger

from betterworld.flows.artifacts import show_in_prefect
from betterworld.flows.runtime.caching import PrefectRunner
from betterworld.flows.runtime.progress import PROGRESS, Progress
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.variants import SweepPlan, SweepResult, run_variants
from betterworld.store.cache import Cache
from betterworld.store.folder import Folder

Swept = TypeVar("Swept", bound=SweepResult)


@flow(name="betterworld-sweep", persist_result=False)
def sweep(
    study: dict[str, Any],
    vary: dict[str, list[Any]],
    out: str | None = None,
    dask: str | None = None,
) -> SweepResult:
    """Train and audit one variant of the study for each combination of the values in `vary`."""
    job = partial(run_variants, plan=SweepPlan.of(study, vary, out))
    return as_tasks(job, "betterworld-sweep", out, dask)


def as_tasks(job: Callable[..., Swept], name: str, out: str | None, dask: str | None) -> Swept:
    """Call `job(runner, say=...)` with each stage as a Prefect task, and attach its report."""
    progress, log = PROGRESS.get() or Progress(), get_run_logger()
    say, warn = progress.logged_to(log)

    with workspace_on(dask, None, warn, progress.detail) as work:
        nothing_cached = Cache(Folder(work.folder / "store"), work)
        runner = PrefectRunner(work, nothing_cached, progress.step, log.info)
        result = job(runner, say=say)

    for warning in result.warnings:
        warn(warning)
    show_in_prefect(result.account, name, out)
    return result
