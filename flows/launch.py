"""Run a study, or a sweep or a search of its variants, here and now."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from betterworld.core.errors import BetterworldError
from betterworld.flows.frame_input import StudySource, plain_study, require_table
from betterworld.flows.result import HeldBackError, RunResult
from betterworld.flows.runtime.cluster import check_cluster
from betterworld.flows.runtime.prefect_internals import result_or_error
from betterworld.flows.runtime.progress import shown_progress
from betterworld.flows.runtime.server import Server
from betterworld.schemas.study import Study
from betterworld.schemas.study.contradictions import require_ignored_unread
from betterworld.schemas.study.loading import load_study
from betterworld.store.bucket import is_remote
from betterworld.store.folder import is_disk_full
from betterworld.store.guards import require_safe_out, store_to_write
from betterworld.store.storage import absolute
from betterworld.tasks.binding import transformation_of

if TYPE_CHECKING:
    from betterworld.flows.alternatives import SearchPlan, SearchResult
    from betterworld.flows.variants import SweepPlan, SweepResult

Swept = TypeVar("Swept", bound="SweepResult")


def run(
    study: StudySource,
    out: str | Path,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> RunResult:
    """Learn and audit a model, keep it in the store `out`, and publish it if the gate allows.

    `study` is a study file, or its keys, in which `data.path` may be a polars or pandas frame.
    `dask` is a scheduler's address or a number of local workers. Progress and warnings go to
    standard error unless `progress` is false.
    """
    with plain_study(study) as keys:
        parameters = checked_parameters(keys, out, None if dask is None else str(dask))
        outcome = _outcome_of("train", parameters, progress)
    if isinstance(outcome, RunResult):
        return outcome
    if isinstance(outcome, HeldBackError):
        return outcome.result
    assert isinstance(outcome, BaseException)
    if is_disk_full(outcome):
        raise BetterworldError(
            f"The disk is full, so the run stopped. Every earlier run in {parameters['store']} is "
            "intact. Free some room, for example with `betterworld prune`, and run again."
        ) from None
    raise outcome


def sweep(
    study: StudySource,
    vary: Mapping[str, Iterable[Any]],
    out: str | Path | None = None,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> "SweepResult":
    """Train and audit a variant of a study for each combination of values, and publish nothing.

    `vary` gives values by dotted study key, as in `{"transformation.strength": [0, 0.5, 1]}`. If
    `out` is given, that folder gets `sweep.parquet`, `report.html` and `manifest.json`. Without it
    no server starts, and stages are shared with `fit`. The other arguments are as in `run`.
    """
    from betterworld.flows.variants import SweepPlan, run_variants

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
) -> "SearchResult":
    """Look for the score of highest value whose impact ratio reaches `ratio`, and publish nothing.

    If `out` is given, that folder gets `search.parquet`, `chosen.toml` and `report.html`. The
    other arguments are as in `sweep`.
    """
    from betterworld.flows.alternatives import SearchPlan, run_search

    with plain_study(study) as keys:
        plan = SearchPlan.of(keys, ratio, out)
        return _compared("search", run_search, plan, dask, progress, ratio=plan.ratio)


def checked_parameters(source: StudySource, out: str | Path, dask: str | None) -> dict[str, Any]:
    """Refuse whatever can be refused without Prefect, before the wait for it."""
    study = load_study(source)
    parameters = flow_parameters(study, out, dask)
    require_table(study.data.path)
    transformation_of(study)
    require_ignored_unread(study)
    store_to_write(out)
    return parameters


def flow_parameters(study: Study, out: str | Path, dask: str | None) -> dict[str, Any]:
    """JSON that means the same in any folder, and holds no key or password."""
    check_cluster(dask)
    require_safe_out(out, "run", study.data.path, reachable=not is_remote(str(out)))
    store = absolute(out)
    # These two keys mean one thing if they are stated, and another if they are left out.
    unstated = {
        "data": {"score_is"} - study.data.model_fields_set,
        "calibration": {"alpha"} - study.calibration.model_fields_set,
    }
    keys = study.model_dump(mode="json", exclude_none=True, exclude=unstated)
    return {"study": keys, "store": store, "dask": dask}


def _compared(
    flow: str,
    job: Callable[..., Swept],
    plan: "SweepPlan | SearchPlan",
    dask: str | int | None,
    progress: bool,
    **parameters: Any,
) -> Swept:
    """Carry out a plan as the flow of this name or, with no folder, by the runner of `fit`."""
    from betterworld.flows.runner import RememberingRunner
    from betterworld.flows.runtime.workspaces import workspace_on

    check_cluster(cluster := None if dask is None else str(dask))
    if plan.folder:
        written = plan.study.model_dump(mode="json", exclude_unset=True)
        parameters |= {"study": written, "out": str(plan.folder), "dask": cluster}
        if isinstance(outcome := _outcome_of(flow, parameters, progress), BaseException):
            raise outcome
        return cast("Swept", outcome)
    with shown_progress(progress) as shown, workspace_on(cluster, None, shown.say) as work:
        result = job(RememberingRunner(work), plan, shown.say)
        for warning in result.warnings:
            shown.say(f"Warning: {warning}")
        return result


def _outcome_of(flow: str, parameters: dict[str, Any], progress: bool) -> object:
    """Run the flow of this name, whose module cannot be imported before Prefect is set up."""
    with shown_progress(progress) as shown, Server() as server:
        with shown.step("starting"):
            server.import_prefect()
            function = getattr(import_module(f"betterworld.flows.{flow}"), flow)
            server.connect()
        return result_or_error(function(**parameters, return_state=True))
