"""The Python function `run`, which starts Prefect and runs the training flow for a study.
The server takes longest to start, so it goes first, and every slow import waits until it has."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from betterworld.core.errors import BetterworldError
from betterworld.flows.runtime.prefect_internals import result_or_error
from betterworld.flows.runtime.progress import shown_progress
from betterworld.flows.runtime.server import Server

if TYPE_CHECKING:
    from betterworld.flows.frame_input import StudySource
    from betterworld.flows.result import RunResult


def run(
    study: "StudySource",
    out: str | Path,
    *,
    dask: str | int | None = None,
    progress: bool = True,
) -> "RunResult":
    """Learn and audit a model, keep it in the store `out`, and publish it if the gate allows.

    `study` is a study file, or its keys, in which `data.path` may be a polars or pandas frame.
    `dask` is a scheduler's address or a number of local workers. Progress and warnings go to
    standard error unless `progress` is false.
    """
    with Server() as server:
        from betterworld.flows.frame_input import plain_study
        from betterworld.flows.parameters import checked_parameters
        from betterworld.flows.result import HeldBackError, RunResult
        from betterworld.store.folder import is_disk_full

        with plain_study(study) as keys:
            parameters = checked_parameters(keys, out, None if dask is None else str(dask))
            outcome = outcome_of(server, "train", parameters, progress)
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


def outcome_of(server: Server, flow: str, parameters: dict[str, Any], progress: bool) -> object:
    """Set up Prefect, then import and run the named flow. Returns its result or its exception."""
    with shown_progress(progress) as shown:
        with shown.step("starting"):
            server.import_prefect()
            function = getattr(import_module(f"betterworld.flows.{flow}"), flow)
            server.connect()
        return result_or_error(function(**parameters, return_state=True))
