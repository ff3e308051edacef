"""The predictor stage: fit the model of recorded, uncorrected outcomes, the costly part of a fit.

It does not depend on what the correction does, so studies that differ only in that share it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from scipy.special import expit
from threadpoolctl import threadpool_limits

from betterworld.core.arrays import Floats, Ints, distinct
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.codebook import Codebook
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Among, Batch, Examples, sample
from betterworld.core.fitting.monotone import cost, opposed
from betterworld.core.fitting.predictor import PredictorSpec, fit_predictor
from betterworld.core.model.features import Feature
from betterworld.core.model.predictor import GivenScore, Predictor
from betterworld.core.model.typical import filled
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import PREDICTIONS, IngestStage, PartitionStage, PredictorStage
from betterworld.schemas.stages import Predictions
from betterworld.schemas.study import CohortSettings, ModelSettings
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.binding import TransformationSpec, correction_of
from betterworld.tasks.parts import Part, codebook_of, encoded_part, parts
from betterworld.threads import lightgbm_threads

R = TypeVar("R")

SOME_ROWS = 50_000
_FILE = "predictor.json"
_PREDICTOR = TypeAdapter(Predictor)


class PredictorInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    score: GivenScore | None
    cohorts: CohortSettings
    """With the transformation's columns among its own."""
    learned_by: tuple[str, ...]
    """The columns of the groups for which the correction is learned, if it is learned."""
    model: ModelSettings
    seed: int

    @property
    def signs(self) -> dict[str, int]:
        return {name: 1 if way == "up" else -1 for name, way in self.model.monotone.items()}

    def spec(self, codebook: Codebook, some: Batch) -> PredictorSpec:
        """Build the specification for fitting the predictor: features, cohorts, constraints."""
        settings, blind, signs = self.cohorts, self.model.blind, self.signs
        cohorts = Cohorts(codebook.coders(settings.columns), settings.depth, settings.named)
        # A cohort that a constrained column defines is audited, and not fitted.
        visible = cohorts.without([*blind, *signs])
        names = (name for name in codebook.features if name not in blind)
        features = tuple(Feature(n) if n in signs else Feature.of(n, codebook) for n in names)
        # A model that cannot see the groups does not apply the correction to their rates.
        corrected = self.learned_by if set(self.learned_by).isdisjoint(blind) else ()
        exact = tuple(n for n, coder in enumerate(visible.coders) if coder.column in corrected)
        return PredictorSpec(
            visible,
            features,
            self.score,
            some,
            self.seed,
            exact,
            self.model.refine,
            lightgbm_threads(),
            signs,
        )

    def spec_for(self, codebook: Codebook, examples: Examples) -> PredictorSpec:
        """Build the predictor's fitting specification, using a sample drawn from `examples`."""
        columns = self.score.columns if self.score else ()
        return self.spec(codebook, sample(examples, columns, SOME_ROWS, self.seed))

    def fitted(self, codebook: Codebook, examples: Examples) -> "RealWorld":
        """Fit a predictor of the recorded outcomes to these rows."""
        spec = self.spec_for(codebook, examples)
        return RealWorld(fit_predictor(examples, spec), spec.cohorts)


@dataclass(frozen=True)
class RealWorld:
    """A fitted predictor of uncorrected outcomes, with the cohorts that it has effects for."""

    predictor: Predictor
    cohorts: Cohorts

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.predictor.base.columns, *self.cohorts.columns)

    def predict(self, people: pl.DataFrame) -> Floats:
        for learner in self.predictor.learners:
            people = filled(people, learner.typical)
        atoms = distinct(self.cohorts.encode(people))
        return np.asarray(expit(self.predictor.logit(people, *atoms)))


def predictor(work: Workspace, given: PredictorInputs) -> PredictorStage:
    """Learn to predict the recorded outcomes, and predict every row's."""
    table = parts(work, given.outcomes, given.partition)
    real = TrainingRows(work, table, given.partition.facts.train_rows, "outcome")
    # Sums in a threaded BLAS round differently with the number of threads.
    with threadpool_limits(1, "blas"):
        fitted = given.fitted(codebook := codebook_of(work, given.outcomes), real)
        written = work.map_and_put(partial(_predictions, fitted), table)
        files = part_files(PREDICTIONS, (digest for digest, _ in written))
        found = list(_constraints(given, codebook, real, fitted)) if given.model.monotone else []
    files = {_FILE: work.put(_PREDICTOR.dump_json(fitted.predictor)), **files}
    return PredictorStage(files=files, findings=found)


def _constraints(
    given: PredictorInputs, codebook: Codebook, real: "TrainingRows", fitted: RealWorld
) -> Iterator[Finding]:
    """Report monotone constraints that the data oppose, and their cost against a free refit."""
    some = sample(real, fitted.columns, SOME_ROWS, given.seed)
    yield from opposed(given.signs, some, fitted.predict(some.people))
    rows = given.partition.facts.holdout_rows
    if any((part.held_out() & (part.floats("weight") > 0)).any() for part in real.table):
        model = given.model.model_copy(update={"monotone": {}})
        free = given.model_copy(update={"model": model}).fitted(codebook, real)
        held = sample(replace(real, rows=rows, held_out=True), free.columns, SOME_ROWS, given.seed)
        yield cost(held, fitted.predict(held.people), free.predict(held.people))


def _predictions(fitted: RealWorld, part: Part) -> tuple[bytes, None]:
    score = fitted.predict(part.people(fitted.columns, coded=True))
    return predictions_file(part, np.zeros(len(score), np.int64), score), None


def predictions_file(part: Part, fold: Ints, score: Floats) -> bytes:
    """Validate one chunk of rows' uncorrected scores, and encode them as a Parquet file."""
    columns = {"row": part.numbers("row"), "fold": fold.astype(np.uint8), "real_world_score": score}
    return encoded_part(pl.DataFrame(columns), Predictions)


def predictor_of(work: Workspace, stage: PredictorStage) -> Predictor:
    """Load the fitted model of uncorrected outcomes from the predictor stage's file."""
    return _PREDICTOR.validate_json(work.read(stage, _FILE))


def learned_by(work: Workspace, outcomes: IngestStage, spec: TransformationSpec) -> tuple[str, ...]:
    """The columns that define a learned correction's groups; none if it learns nothing."""
    correction = correction_of(spec, codebook_of(work, outcomes))
    return () if correction.learns_from == "nothing" else correction.groups.columns


@dataclass(frozen=True)
class TrainingRows:
    """The rows outside the holdout, with one column as their label, and any scores they have."""

    work: Workspace
    table: Sequence[Part]
    rows: int
    label: str
    held_out: bool = False
    """Whether to give the holdout's rows instead."""

    def map(
        self, function: Callable[[Batch], R], columns: Sequence[str], among: Among | None = None
    ) -> Iterator[R]:
        on_batch = partial(_on_batch, function, columns, self.label, self.held_out, among)
        return self.work.map(on_batch, self.table)


def _on_batch(
    function: Callable[[Batch], R],
    columns: Sequence[str],
    label: str,
    held_out: bool,
    among: Among | None,
    part: Part,
) -> R:
    numbers = part.floats("person_rows"), part.floats("weight"), part.floats(label)
    batch = Batch(part.people(columns, coded=True), part.ints("person"), *numbers)
    if (other := part.other_weight()) is not None:
        batch = replace(batch, other_weight=other[:, 1])
    if part.has("better_world_score"):
        scores = part.scores()
        batch = replace(batch, real_score=scores.real, better_score=scores.better)
    kept = (part.held_out() == held_out) & (batch.weight > 0)
    return function(batch.filter(kept & among(batch.person) if among else kept))
