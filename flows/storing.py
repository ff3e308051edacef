"""The end of a training run: write its manifest, check it for drift, store it, and publish it."""

from datetime import UTC, datetime

from betterworld.core.errors import BetterworldError
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.versions import versions
from betterworld.schemas.manifest import Manifest
from betterworld.store.runs import new_id, read_pointer
from betterworld.store.storage import Storage
from betterworld.tasks.describe import Report, describe, report
from betterworld.tasks.gate.stage import gate
from betterworld.tasks.publish import publish

_MOST_RACES = 20


def store_run(pipeline: Pipeline, store: Storage) -> Report[Manifest]:
    """Store a run, and publish it if it passes. It replaces only the run it was compared with."""
    stages, study, work = pipeline.stages, pipeline.study, pipeline.runner.work
    described = describe(stages, study, pipeline.transformation, versions())
    for _ in range(_MOST_RACES):
        with store.locked():
            pointer = read_pointer(store)
            decision, drift = gate(work, stages, study, store, pointer)
            manifest = Manifest.extending(
                described,
                run=new_id(datetime.now(UTC)),
                gate=decision,
                stages={name: stages.records[name] for name in described.stages},
                files=described.files | drift.files,
            )
            reported = report(work, manifest, (*drift.findings, *stages.findings))
            # The cache may also have swapped in its own copies of equal files, with older modes.
            stages.keep_private(reported.manifest.files)
            if publish(work, store, reported.manifest, pointer):
                return reported
    raise BetterworldError("Other runs kept changing the current one. Run again; all is cached.")
