"""The flow that makes a model: a check, the six stages, the gate, and publishing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from prefect import State, flow, get_run_logger, task
from prefect.states import Failed

from betterworld.core.errors import InputError, NotLearnableError, listing
from betterworld.flows.artifacts import show_in_prefect
from betterworld.flows.cluster import mapper_on
from betterworld.flows.progress import PROGRESS, Progress
from betterworld.flows.result import HeldBackError, RunResult
from betterworld.schemas.manifest import Manifest
from betterworld.schemas.study import Study
from betterworld.schemas.study.gate import Gate
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.audit import audit
from betterworld.tasks.caching import RETRY_DELAYS, UNCACHED, StageRunner, versions
from betterworld.tasks.fit import fit
from betterworld.tasks.generate import generate
from betterworld.tasks.ingest import ingest
from betterworld.tasks.judge import judge
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.publish import audit_tables, publish
from betterworld.tasks.recipes import recipe_of
from betterworld.tasks.sources import InputChangedError, Source, fingerprint
from betterworld.tasks.store.cache import Cache
from betterworld.tasks.store.folder import is_disk_full
from betterworld.tasks.store.runs import store_to_write
from betterworld.tasks.store.scratch import scratch_folder
from betterworld.tasks.workspace import Workspace


@flow(name="betterworld-train", persist_result=False)
def train(study: dict[str, Any], store: str, dask: str | None = None) -> RunResult | State[Any]:
    """Learn a better-world model, audit it, and publish it if the gate allows.

    A run that the gate stops is kept, and ends in the failed state HeldBack.
    """
    settings, place = load_study(study), store_to_write(store)
    progress, log = PROGRESS.get() or Progress(), get_run_logger()

    def say(line: str) -> None:
        log.info(line)
        progress.say(line)

    with scratch_folder(place) as folder, mapper_on(dask, folder) as mapper:
        work = Workspace(folder, mapper, progress.detail)
        runner = StageRunner(work, Cache(place, work), progress.step, say)
        with _shared_afterwards(runner):
            source = _ingest(runner, settings)
            _from_outcomes(runner, settings)

        @task(name="publish", **UNCACHED)
        def gate_and_publish() -> Manifest:
            return publish(work, place, settings, source, runner.stages, runner.records, versions())

        with progress.step("gate"):
            manifest = gate_and_publish()
        tables = audit_tables(work, manifest)

    for warning in manifest.warnings:
        log.warning(warning)
        progress.say(f"Warning: {warning}")
    path, gate = place.name(f"runs/{manifest.run}"), manifest.gate
    show_in_prefect(manifest, tables, path)
    result = RunResult(
        manifest.run, path, manifest.verdict, gate.passed, gate.reasons, manifest.warnings
    )
    if result.published:
        return result
    held = HeldBackError(result)
    return Failed(name="HeldBack", message=str(held), data=held)


def _ingest(runner: StageRunner, study: Study) -> Source:
    """A file that changes needs a new cache key, so this retry cannot be the task's own."""
    hidden = study.worldview.columns if study.worldview else ()
    delays = iter(RETRY_DELAYS)
    while True:
        try:
            source = _fingerprint(study.data.path)
            runner.run(ingest, source, study.data, study.mentioned_columns, hidden)
        except InputChangedError:
            if (delay := next(delays, None)) is None:
                raise
            runner.say(f"The input changed while it was read. Reading it again in {delay:g} s.")
            time.sleep(delay)
        else:
            return source


_fingerprint = task(**UNCACHED)(fingerprint)


def _from_outcomes(runner: StageRunner, study: Study) -> None:
    # Where the table lies and what the gate allows change no later stage, so they leave the keys.
    data = study.data.model_copy(update={"path": ""})
    study = study.model_copy(update={"data": data, "gate": Gate()})
    recipe, sampling, seed = recipe_of(study), study.sampling, study.seed
    cohorts, calibration, outcomes = study.cohorts, study.calibration, runner.stages["ingest"]

    runner.run(judge, outcomes, recipe, cohorts, calibration, study.worldview, seed)
    split = runner.run(partition, outcomes, recipe, data, sampling, seed)
    parameters = runner.run(learn, outcomes, split, recipe, sampling, seed)
    samples = runner.run(generate, outcomes, split, parameters, recipe, sampling, seed)
    fitting = (recipe, data, sampling, cohorts, calibration, study.model, seed)
    model = runner.run(fit, outcomes, split, parameters, samples, *fitting)
    replace(runner, also=recipe).run(audit, outcomes, split, parameters, samples, model, study)


@contextmanager
def _shared_afterwards(runner: StageRunner) -> Iterator[None]:
    """Cache what was finished, even after an interruption. Bad input leaves the store as it was."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, InputError | NotLearnableError) and not is_disk_full(error):
            with suppress(OSError):
                runner.cache.save()
        raise
    if mended := runner.cache.save():
        runner.say(f"Warning: restored damaged files of earlier runs: {listing(mended, 3)}.")
