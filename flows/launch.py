"""Run a study here and now."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from betterworld.core.errors import BetterworldError
from betterworld.flows.result import HeldBackError, RunResult
from betterworld.flows.runtime.cluster import check_cluster
from betterworld.flows.runtime.prefect_internals import result_or_error
from betterworld.flows.runtime.progress import shown_progress
from betterworld.flows.runtime.server import Server
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.store.folder import is_disk_full
from betterworld.store.guards import require_outside_data, store_to_write
from betterworld.store.storage import absolute
from betterworld.tables.sources import list_files
from betterworld.tasks.binding import transformation_of


def run(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> RunResult:
    """Learn and audit a model, keep it in the store `out`, and publish it if the gate allows.

    `study` is a study file, or its keys as a mapping. `dask` is a scheduler's address or a number
    of local workers. Progress and warnings go to standard error unless `progress` is false.
    """
    parameters = checked_parameters(study, out, None if dask is None else str(dask))
    with shown_progress(progress) as shown, Server() as server:
        with shown.step("starting"):
            server.import_prefect()
            from betterworld.flows.train import train

            server.connect()
        outcome = result_or_error(train(**parameters, return_state=True))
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


def checked_parameters(
    source: str | Path | Mapping[str, Any], out: str | Path, dask: str | None
) -> dict[str, Any]:
    """Refuse whatever can be refused without Prefect, before the wait for it."""
    study = load_study(source)
    parameters = flow_parameters(study, out, dask)
    list_files(study.data.path)
    transformation_of(study)
    store_to_write(out)
    return parameters


def flow_parameters(study: Study, out: str | Path, dask: str | None) -> dict[str, Any]:
    """JSON that means the same in any folder, and holds no key or password."""
    check_cluster(dask)
    require_outside_data(out, study.data.path, "The store")
    store = absolute(out)
    return {"study": study.model_dump(mode="json", exclude_none=True), "store": store, "dask": dask}
