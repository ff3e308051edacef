"""The Prefect flow that trains and audits a model, and publishes it if its checks pass."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect import State, flow, get_run_logger, task
from prefect.states import Failed

from betterworld.core.errors import InputError, NotLearnableError, listing
from betterworld.flows.artifacts import show_in_prefect
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.result import HeldBackError, RunResult
from betterworld.flows.runtime.caching import UNCACHED, PrefectRunner
from betterworld.flows.runtime.progress import PROGRESS, Progress
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.storing import store_run
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.manifest import Manifest
from betterworld.schemas.study.loading import load_study
from betterworld.store.cache import Cache
from betterworld.store.folder import is_disk_full
from betterworld.store.guards import store_to_write
from betterworld.tasks.describe import Report


@flow(name="betterworld-train", persist_result=False)
def train(study: dict[str, Any], store: str, dask: str | None = None) -> RunResult | State[Any]:
    """Learn a better-world model, audit it, and publish it if the gate allows.

    A run that the gate stops is kept, and ends in the failed state HeldBack.
    """
    settings = load_study(study)
    storage = store_to_write(store, settings.data.path)
    progress, log = PROGRESS.get() or Progress(), get_run_logger()
    say, warn = progress.logged_to(log)

    with workspace_on(dask, storage, warn, progress.detail) as work:
        runner = PrefectRunner(work, Cache(storage, work), progress.step, say)
        pipeline = Pipeline(runner, settings)
        with _shared_afterwards(runner):
            train_and_audit(pipeline)

        @task(name="publish", **UNCACHED)
        def gate_and_publish() -> Report[Manifest]:
            return store_run(pipeline, storage)

        with progress.step("gate"):
            reported = gate_and_publish()
        manifest, tables = reported.manifest, reported.tables

    for warning in manifest.warnings:
        warn(warning)
    path, gate = storage.name(f"runs/{manifest.run}"), manifest.gate
    show_in_prefect(reported.account, "betterworld", path)
    result = RunResult(
        manifest.run,
        path,
        manifest.verdict,
        gate.passed,
        gate.reasons,
        manifest.warnings,
        certificate_of(tables),
        reported.findings,
        account=reported.account,
    )
    if result.published:
        return result
    held = HeldBackError(result)
    return Failed(name="HeldBack", message=str(held), data=held)


@contextmanager
def _shared_afterwards(runner: PrefectRunner) -> Iterator[None]:
    """On exit, even if interrupted, cache finished stages in the store; but not after bad input."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, InputError | NotLearnableError) and not is_disk_full(error):
            with suppress(OSError):
                runner.cache.salvage()
        raise
    if mended := runner.cache.save():
        runner.say(f"Warning: restored damaged files of earlier runs: {listing(mended, 3)}.")
