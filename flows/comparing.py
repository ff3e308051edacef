"""The Python functions `sweep` and `search`, which train and compare variants of a study."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from betterworld.flows.alternatives import SearchPlan, SearchResult, run_search
from betterworld.flows.frame_input import StudySource, plain_study
from betterworld.flows.launch import outcome_of
from betterworld.flows.runner import RememberingRunner
from betterworld.flows.runtime.cluster import check_cluster
from betterworld.flows.runtime.progress import shown_progress
from betterworld.flows.runtime.server import Server
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.variants import SweepPlan, SweepResult, run_variants

Swept = TypeVar("Swept", bound=SweepResult)


def sweep(
    study: StudySource,
    vary: Mapping[str, Iterable[Any]],
    out: str | Path | None = None,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> SweepResult:
    """Train and audit a variant of a study for each combination of values, and publish nothing.

    `vary` gives values by dotted study key, as in `{"transformation.strength": [0, 0.5, 1]}`. If
    `out` is given, that folder gets `sweep.parquet`, `report.html` and `manifest.json`. Without it
    no server starts, and stages are shared with `fit`. The other arguments are as in `run`.
    """
    with plain_study(study) as keys:
        plan = SweepPlan.of(keys, vary, out)
        return _compared("sweep", run_variants, plan, dask, progress, vary=plan.vary)


def search(
    study: StudySource,
    ratio: float,
    out: str | Path | None = None,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> SearchResult:
    """Find the most profitable score whose impact ratio reaches `ratio`, and publish nothing.

    If `out` is given, that folder gets `search.parquet`, `chosen.toml` and `report.html`. The
    other arguments are as in `sweep`.
    """
    with plain_study(study) as keys:
        plan = SearchPlan.of(keys, ratio, out)
        return _compared("search", run_search, plan, dask, progress, ratio=plan.ratio)


def _compared(
    flow: str,
    job: Callable[..., Swept],
    plan: SweepPlan | SearchPlan,
    dask: str | int | None,
    progress: bool,
    **parameters: Any,
) -> Swept:
    """Run a sweep or search: as a Prefect flow if it has an output folder, or else directly."""
    check_cluster(cluster := None if dask is None else str(dask))
    if plan.folder:
        written = plan.study.model_dump(mode="json", exclude_unset=True)
        parameters |= {"study": written, "out": str(plan.folder), "dask": cluster}
        with Server() as server:
            outcome = outcome_of(server, flow, parameters, progress)
        if isinstance(outcome, BaseException):
            raise outcome
        return cast("Swept", outcome)
    with shown_progress(progress) as shown, workspace_on(cluster, None, shown.say) as work:
        result = job(RememberingRunner(work), plan, shown.say)
        for warning in result.warnings:
            shown.say(f"Warning: {warning}")
        return result
