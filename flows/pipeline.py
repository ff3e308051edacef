"""The one wiring of the stages. It knows nothing of Prefect: a runner decides how each is run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from betterworld.core.errors import InputError, NotLearnableError
from betterworld.core.model.predictor import GivenScore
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
from betterworld.tables.plan import AsTrained
from betterworld.tables.sources import Source, fingerprint
from betterworld.tasks.audit.decisions import require_amounts
from betterworld.tasks.audit.stage import AuditInputs, audit
from betterworld.tasks.binding import TransformationSpec, transformation_of
from betterworld.tasks.finished import FinishedStages, keep_rows_private
from betterworld.tasks.fit import FitInputs, fit
from betterworld.tasks.generate import GenerateInputs, generate
from betterworld.tasks.ingest import IngestInputs, ingest
from betterworld.tasks.learn import LearnInputs, learn
from betterworld.tasks.learnability.stage import CheckInputs, check
from betterworld.tasks.partition import PartitionInputs, partition
from betterworld.tasks.predictor import PredictorInputs, learned_by, predictor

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
        return ingested(fingerprint(path, self.work.readers))


@dataclass
class Pipeline:
    """One study's stages. Each runs once, when it or a later stage is first asked for.

    A stage is given only what it depends on, since its inputs are also its cache key.
    """

    runner: Runner
    study: Study
    trains: bool = True
    """If false there is no model, and the audit is of `data.score`, on every row."""
    baseline: str | None = None
    """With no model, a column that holds another score to compare decisions with."""
    columns: Mapping[str, str] | None = None
    """The columns to read, if more than `study.mentioned_columns`, with the keys that ask."""
    dealt_by: TransformationSpec | None = None
    """The transformation whose groups the holdout is stratified by, if not the study's."""
    in_sweep: bool = False
    """If so, only the certificate and the decisions are wanted, and not a model to keep."""
    trained: AsTrained | None = None
    """How to read the table, if it holds later rows for a model that is already trained."""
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
                mentioned=dict(self.columns or study.mentioned_columns),
                hidden=study.worldview.columns if study.worldview else (),
                trained=self.trained,
            )
            return self._run(ingest, given)

        return self.runner.read(study.data.path, ingested)

    @cached_property
    def check(self) -> CheckStage:
        if (score := self.study.data.score) in self.study.model.blind:
            raise InputError(f'model.blind names "{score}", which is data.score. Remove one.')
        if self.study.decision:
            require_amounts(self.runner.work, self.ingest, self.study.decision)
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
        freezes = self.study.sampling.individual == "features"
        given = PartitionInputs(
            outcomes=self.ingest,
            transformation=self.dealt_by or self._transformation,
            told_apart_by=self.study.transformation.columns if freezes else (),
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
        study, samples = self._settings, self.generate
        data = study.data
        real_world = PredictorInputs(
            outcomes=self.ingest,
            partition=self.partition,
            score=GivenScore(data.score, score_is=data.score_is) if data.score else None,
            cohorts=study.cohorts.model_copy(update={"columns": study.cohort_columns}),
            learned_by=learned_by(self.runner.work, self.ingest, self._transformation),
            model=study.model,
            seed=study.seed,
        )
        given = FitInputs(
            **dict(real_world),
            predictor=self._run(predictor, real_world),
            parameters=self.learn,
            samples=samples,
            transformation=self._transformation,
            applied_columns=self.check.applied_columns,
            id=data.id,
            calibration=study.calibration,
            in_sweep=self.in_sweep,
        )
        fitted = self._run(fit, given)
        # The manifest records the two halves as one stage.
        first, second = self.records.pop("predictor"), self.records["fit"]
        self.records["fit"] = StageRecord(
            facts=second.facts,
            cached=first.cached and second.cached,
            seconds=round(first.seconds + second.seconds, 3),
        )
        return fitted

    @cached_property
    def audit(self) -> AuditStage:
        given = AuditInputs(
            outcomes=self.ingest,
            partition=self.partition,
            parameters=self.learn,
            samples=self.generate,
            model=self.fit if self.trains else None,
            baseline=self.baseline,
            in_sweep=self.in_sweep,
            fixed_correction=self.trained is not None,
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
