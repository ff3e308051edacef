"""The one wiring of the stages. It knows nothing of Prefect: a runner decides how each is run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from betterworld.core.errors import NotLearnableError
from betterworld.report.check import refusal
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import (
    AuditStage,
    CheckStage,
    FitStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    PartitionStage,
    Stage,
)
from betterworld.schemas.manifest import StageRecord
from betterworld.schemas.study import Study
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source, fingerprint
from betterworld.tasks.audit.stage import AuditInputs, audit
from betterworld.tasks.binding import transformation_of
from betterworld.tasks.finished import FinishedStages, keep_rows_private
from betterworld.tasks.fit import FitInputs, fit
from betterworld.tasks.generate import GenerateInputs, generate
from betterworld.tasks.ingest import IngestInputs, ingest
from betterworld.tasks.learn import LearnInputs, learn
from betterworld.tasks.learnability.stage import CheckInputs, check
from betterworld.tasks.partition import PartitionInputs, partition

Inputs = TypeVar("Inputs", bound=Frozen)
Handle = TypeVar("Handle", bound=Stage)


@dataclass
class Runner:
    """The plain runner: it calls each stage here and now, with no cache and no retries."""

    work: Workspace

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        """The stage's handle, and whether it came from a cache."""
        return stage(self.work, given), False

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        """Hash the table's files, and ingest them."""
        return ingested(fingerprint(path))


@dataclass
class Pipeline:
    """One study's stages. Each runs once, when it or a later stage is first asked for.

    A stage is given only what it depends on, since its inputs are also its cache key.
    """

    runner: Runner
    study: Study
    trains: bool = True
    """If false there is no model, and the audit is of `data.score`, on every row."""
    source: Source = field(init=False)
    """The files that were ingested."""
    stages: dict[str, Stage] = field(init=False, default_factory=dict)
    """Those that have run so far, by name and in order."""
    records: dict[str, StageRecord] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._settings = self.study.for_training()
        self._transformation = transformation_of(self.study)

    def finish(self) -> FinishedStages:
        """Run every stage, unless the correction cannot be learned."""
        self.require_learnable()
        audited = self.audit
        return FinishedStages(self.ingest, self.check, audited, tuple(self.stages.values()))

    def require_learnable(self) -> None:
        """Raise NotLearnableError, with all that can still be said, if the check says no."""
        if self.check.facts.learnable == "no":
            raise NotLearnableError(refusal(self.check.facts))

    @cached_property
    def ingest(self) -> IngestStage:
        study = self.study

        def ingested(source: Source) -> IngestStage:
            self.source = source
            given = IngestInputs(
                source=source,
                data=study.data,
                mentioned=study.mentioned_columns,
                hidden=study.worldview.columns if study.worldview else (),
            )
            return self._run(ingest, given)

        return self.runner.read(study.data.path, ingested)

    @cached_property
    def check(self) -> CheckStage:
        given = CheckInputs(
            outcomes=self.ingest,
            transformation=self._transformation,
            cohorts=self._settings.cohorts,
            beta=self._settings.calibration.beta,
            worldview=self._settings.worldview,
            seed=self._settings.seed,
        )
        return self._run(check, given)

    @cached_property
    def partition(self) -> PartitionStage:
        given = PartitionInputs(
            outcomes=self.ingest,
            transformation=self._transformation,
            data=self._settings.data,
            sampling=self._settings.sampling,
            seed=self._settings.seed,
        )
        return self._run(partition, given)

    @cached_property
    def learn(self) -> LearnStage:
        given = LearnInputs(
            outcomes=self.ingest,
            partition=self.partition,
            transformation=self._transformation,
            sampling=self._settings.sampling,
            weight=self._settings.data.weight,
            seed=self._settings.seed,
        )
        return self._run(learn, given)

    @cached_property
    def generate(self) -> GenerateStage:
        given = GenerateInputs(
            outcomes=self.ingest,
            partition=self.partition,
            parameters=self.learn,
            transformation=self._transformation,
            sampling=self._settings.sampling,
            seed=self._settings.seed,
        )
        return self._run(generate, given)

    @cached_property
    def fit(self) -> FitStage:
        given = FitInputs(
            outcomes=self.ingest,
            partition=self.partition,
            parameters=self.learn,
            samples=self.generate,
            transformation=self._transformation,
            data=self._settings.data,
            cohorts=self._settings.cohorts,
            calibration=self._settings.calibration,
            model=self._settings.model,
            seed=self._settings.seed,
        )
        return self._run(fit, given)

    @cached_property
    def audit(self) -> AuditStage:
        given = AuditInputs(
            outcomes=self.ingest,
            partition=self.partition,
            parameters=self.learn,
            samples=self.generate,
            model=self.fit if self.trains else None,
            transformation=self._transformation,
            study=self._settings,
        )
        return self._run(audit, given)

    def _run(self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs) -> Handle:
        started = time.perf_counter()
        handle, cached = self.runner.run(stage, given)
        keep_rows_private(self.runner.work, [handle], self.source)
        self.stages[handle.name] = handle
        self.records[handle.name] = StageRecord(
            facts=handle.facts.model_dump(mode="json"),
            cached=cached,
            seconds=round(time.perf_counter() - started, 3),
        )
        return handle
