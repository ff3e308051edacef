"""The wiring of the stages: which settings, and which earlier stages, each one is given.

It knows nothing of Prefect, and nothing of commands. Each command calls the stages that it needs.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from betterworld.core.audit.rarity import default_alpha
from betterworld.core.decisions.rule import Rule
from betterworld.core.errors import NotLearnableError
from betterworld.flows.frame_input import readable
from betterworld.flows.runner import Handle, Inputs, Runner
from betterworld.report.check import refusal
from betterworld.report.evidence import protected_columns
from betterworld.schemas.handles import (
    AnchorStage,
    AuditStage,
    CheckStage,
    FitStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    MembershipStage,
    PartitionStage,
    PredictorStage,
    ScoresStage,
)
from betterworld.schemas.study import Study
from betterworld.schemas.study.contradictions import require_ignored_unread
from betterworld.store.workspace import Workspace
from betterworld.tables.plan import AsTrained
from betterworld.tables.sources import Source
from betterworld.tasks import scores
from betterworld.tasks.anchors import AnchorInputs, MembershipInputs, anchors, membership
from betterworld.tasks.audit.stage import DIAGNOSTICS, AuditInputs, Diagnostic, audit
from betterworld.tasks.binding import TransformationSpec, transformation_of
from betterworld.tasks.finished import FinishedStages
from betterworld.tasks.fit import FitInputs, fit
from betterworld.tasks.folds import FoldInputs, pooled_samples, pooled_scores
from betterworld.tasks.generate import GenerateInputs, generate
from betterworld.tasks.ingest import IngestInputs, ingest
from betterworld.tasks.learn import LearnInputs, learn
from betterworld.tasks.learnability.stage import CheckInputs, check
from betterworld.tasks.named_cohorts import require_members
from betterworld.tasks.partition import PartitionInputs, partition
from betterworld.tasks.predictor import PredictorInputs, learned_by, predictor, predictor_of
from betterworld.tasks.row_checks import (
    require_constraints,
    require_direction,
    require_training_rows,
    require_usable_columns,
)


def train_and_audit(pipeline: "Pipeline") -> FinishedStages:
    """Run every stage of a training run, from the table to the audit."""
    pipeline.ingest()
    pipeline.check()
    pipeline.require_learnable()
    pipeline.partition()
    train(pipeline)
    pipeline.scores()
    pipeline.audit()
    return pipeline.stages


def train(pipeline: "Pipeline") -> FitStage:
    """Run the stages that make a model from a partitioned table."""
    pipeline.require_training_rows()
    pipeline.predictor()
    pipeline.anchors()
    pipeline.learn()
    pipeline.generate()
    return pipeline.fit()


@dataclass
class Pipeline:
    """Runs one study's stages, from ingest to audit: a method for each, using earlier results.

    A stage is given only what it depends on, since its inputs are also its cache key.
    """

    runner: Runner
    study: Study

    def __post_init__(self) -> None:
        self.stages = FinishedStages(self.runner.work)
        self.declare(self.study)

    def declare(self, study: Study) -> None:
        """Set the study for the stages that are still to run."""
        self.study, self._settings = study, study.for_training()
        self.transformation = transformation_of(study)

    def ingest(
        self, columns: Mapping[str, str] | None = None, trained: AsTrained | None = None
    ) -> IngestStage:
        """Read the table. `columns` adds to those that the study mentions, each with the key that
        asks for it. `trained` says how a model's own table was read, to read this one alike."""
        study = self.study

        def ingested(source: Source) -> IngestStage:
            self.stages.source = source
            given = IngestInputs(
                source=source,
                data=study.data,
                mentioned=dict(columns or study.mentioned_columns),
                hidden=study.worldview.columns if study.worldview else (),
                trained=trained,
            )
            return self._run(ingest, given)

        with readable(study.data.path, self.runner.work) as path:
            outcomes = self.runner.read(path, ingested)
        require_usable_columns(self.runner.work, outcomes, study, bool(trained))
        if "alpha" not in study.calibration.model_fields_set:
            alpha = {"alpha": default_alpha(outcomes.facts.rarer_rate)}
            calibration = {"calibration": study.calibration.model_copy(update=alpha)}
            self.study = study.model_copy(update=calibration)
            self._settings = self.study.for_training()
        # A later table may lack a cohort that the model's own table had.
        if study.cohorts.named and not trained:
            require_members(self.runner.work, outcomes, study.cohorts.named)
        return outcomes

    def check(self, baseline: str | None = None) -> CheckStage:
        """Find out whether the correction can be learned from recorded outcomes.

        First refuse a reversed `data.score`, or a reversed `baseline`, which is a second score.
        """
        require_constraints(self.runner.work, self.stages[IngestStage], self.study)
        require_direction(self.runner.work, self.stages[IngestStage], self.study, baseline)
        given = CheckInputs(
            outcomes=self.stages[IngestStage],
            transformation=self.transformation,
            cohorts=self._settings.cohorts,
            beta=self._settings.calibration.beta,
            worldview=self._settings.worldview,
            seed=self._settings.seed,
        )
        return self._run(check, given)

    def require_learnable(self) -> None:
        """Raise NotLearnableError, with bounds and an alternative, if the check said no."""
        if (checked := self.stages[CheckStage].facts).learnable == "no":
            raise NotLearnableError(refusal(checked))

    def partition(
        self, holdout: float | None = None, stratified_by: TransformationSpec | None = None
    ) -> PartitionStage:
        """Split the people into a holdout and disjoint training subsamples (instantiations).

        With `holdout`, that share is held out at random, in place of the study's own choice.
        `stratified_by` is the transformation whose groups are shared out evenly.
        """
        data, sampling = self._settings.data, self._settings.sampling
        freezes = sampling.individual == "features"
        own_holdout = 0 if data.folds else data.holdout
        self._split = PartitionInputs(
            outcomes=self.stages[IngestStage],
            transformation=stratified_by or self.transformation,
            told_apart_by=self.study.transformation.columns if freezes else (),
            holdout=own_holdout if holdout is None else holdout,
            time=data.time if holdout is None else None,
            sampling=sampling,
            seed=self._settings.seed,
        )
        return self._run(partition, self._split)

    def require_training_rows(self) -> None:
        """Refuse too few rows to train a model on, and a model that would read what is ignored."""
        require_ignored_unread(self.study)
        stages = self.stages
        require_training_rows(stages[IngestStage], stages[PartitionStage], self.study.data)

    def predictor(self) -> PredictorStage:
        """Fit the model of recorded, uncorrected outcomes, and score every row with it."""
        return self._run(predictor, self._predictor_inputs())

    def anchors(self, declared: Study | None = None) -> None:
        """If the correction needs uncorrected scores, compute them out of fold, and predict groups
        that the model may not read. `declared` is a study whose model to use in place of ours."""
        study = declared or self._settings
        if not study.transformation.needs_anchors:
            return
        inputs = self._predictor_inputs(study)
        fitted = self.stages.get(PredictorStage) or self._run(predictor, inputs)
        self._run(anchors, AnchorInputs(**dict(inputs), predictor=fitted))
        borrowed = self.transformation.borrowed
        if "threshold" in borrowed and (score := predictor_of(self.runner.work, fitted).given):
            threshold = score.threshold(borrowed["threshold"], borrowed.get("select", "highest"))
            borrowed = borrowed | {"threshold": threshold}
            self.transformation = self.transformation.model_copy(update={"borrowed": borrowed})
        if study.transformation.predicts_groups(study.model.blind):
            given = MembershipInputs(
                outcomes=inputs.outcomes,
                partition=inputs.partition,
                by=study.transformation.columns,
                blind=study.model.blind,
                constrained=tuple(study.model.monotone),
                score=study.data.score,
                seed=study.seed,
            )
            self._run(membership, given)

    def learn(self) -> LearnStage:
        """Learn the correction's parameters."""
        given = LearnInputs(
            outcomes=self.stages[IngestStage],
            partition=self.stages[PartitionStage],
            anchors=self.stages.get(AnchorStage) and self.stages[PredictorStage],
            membership=self.stages.get(MembershipStage),
            transformation=self.transformation,
            sampling=self._settings.sampling,
            weight=self._settings.data.weight,
            gamma=self._settings.calibration.gamma,
            seed=self._settings.seed,
        )
        return self._run(learn, given)

    def generate(self) -> GenerateStage:
        """Turn each recorded outcome into a corrected, better-world one.

        A stored model must score the rows first, since a correction may start from its scores.
        """
        given = GenerateInputs(
            outcomes=self.stages[IngestStage],
            partition=self.stages[PartitionStage],
            parameters=self.stages[LearnStage],
            anchors=self.stages.get(AnchorStage) or self.stages.get(ScoresStage),
            transformation=self.transformation,
            sampling=self._settings.sampling,
            seed=self._settings.seed,
        )
        return self._run(generate, given)

    def fit(self) -> FitStage:
        """Build the final model: apply the correction to the predictor, and multicalibrate it."""
        decision = self._settings.decision
        given = FitInputs(
            **dict(self._predictor_inputs()),
            predictor=self.stages[PredictorStage],
            anchors=self.stages.get(AnchorStage),
            parameters=self.stages[LearnStage],
            samples=self.stages[GenerateStage],
            transformation=self.transformation,
            applied_columns=self.stages[CheckStage].applied_columns,
            id=self._settings.data.id,
            calibration=self._settings.calibration,
            rule=Rule(decision.threshold, decision.share, decision.select) if decision else None,
            reasons=self._settings.reasons,
            protected=tuple(protected_columns(self.study)),
        )
        return self._run(fit, given)

    def scores(self) -> ScoresStage:
        """Give every row its final scores, from the model that was just fitted.

        With `data.folds` that model saw every row, so each fold's own gives its samples and scores.
        """
        if count := self.study.data.folds:
            folds = [self._trained_without(fold, count) for fold in range(count)]
            pool = FoldInputs(
                predictors=tuple(fold[PredictorStage] for fold in folds),
                samples=tuple(fold[GenerateStage] for fold in folds),
                scores=tuple(fold[ScoresStage] for fold in folds),
            )
            self._run(pooled_samples, pool)
            return self._run(pooled_scores, pool)
        given = scores.FittedScoreInputs(
            outcomes=self.stages[IngestStage],
            partition=self.stages[PartitionStage],
            model=self.stages[FitStage],
        )
        return self._run(scores.fitted_scores, given)

    def stored_scores(self) -> ScoresStage:
        """Score every row with a model that was trained on another table."""
        given = scores.StoredScoreInputs(
            outcomes=self.stages[IngestStage],
            parameters=self.stages[LearnStage],
            model=self.stages[FitStage],
            transformation=self.transformation,
            cohorts=self._settings.cohorts,
        )
        return self._run(scores.stored_scores, given)

    def given_scores(self) -> ScoresStage:
        """Take the column `data.score` as every row's score."""
        given = scores.GivenScoreInputs(
            outcomes=self.stages[IngestStage], column=str(self._settings.data.score)
        )
        return self._run(scores.given_scores, given)

    def audit(
        self,
        baseline: str | None = None,
        diagnostics: tuple[Diagnostic, ...] = DIAGNOSTICS,
        off_over_time: dict[str, float] | None = None,
    ) -> AuditStage:
        """Audit the scores, and make the tables in `diagnostics` beside the main ones.

        Decisions are compared with the column `baseline`. For a model, that is `data.score`.
        """
        model = self.stages.get(FitStage)
        given = AuditInputs(
            outcomes=self.stages[IngestStage],
            partition=self.stages[PartitionStage],
            parameters=self.stages[LearnStage],
            samples=self.stages[GenerateStage],
            scores=self.stages[ScoresStage],
            model=model,
            baseline=self._settings.data.score if model else baseline,
            diagnostics=diagnostics,
            off_over_time=off_over_time,
            transformation=self.transformation,
            study=self._settings,
        )
        return self._run(audit, given)

    def _trained_without(self, fold: int, folds: int) -> FinishedStages:
        """Train and score the same study with one fold held out, and return its stages."""
        data = self.study.data.model_copy(update={"folds": None})
        other = Pipeline(self.runner, self.study.model_copy(update={"data": data}))
        other.stages.source = self.stages.source
        for kind in IngestStage, CheckStage:
            other.stages.add(self.stages[kind])
        other._run(partition, self._split.model_copy(update={"holdout": 1 / folds, "fold": fold}))
        train(other)
        other.scores()
        return other.stages

    def _predictor_inputs(self, study: Study | None = None) -> PredictorInputs:
        study, outcomes = study or self._settings, self.stages[IngestStage]
        score = study.data.score
        return PredictorInputs(
            outcomes=outcomes,
            partition=self.stages[PartitionStage],
            score=study.data.given_score(score) if score else None,
            cohorts=study.cohorts.model_copy(update={"columns": study.cohort_columns}),
            learned_by=learned_by(self.runner.work, outcomes, self.transformation),
            model=study.model,
            seed=study.seed,
        )

    def _run(self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs) -> Handle:
        started = time.perf_counter()
        handle, cached = self.runner.run(stage, given)
        self.stages.add(handle, cached, time.perf_counter() - started)
        return handle
