"""The predictor stage: the model of the real world, which is the costly part of a fit.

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
from betterworld.core.fitting.examples import Among, Batch, Examples, sample
from betterworld.core.fitting.monotone import Monotone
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
from betterworld.tasks.constraints import constraint_findings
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

    def spec(self, codebook: Codebook, some: Batch) -> PredictorSpec:
        """These settings, bound to the table."""
        settings, blind = self.cohorts, self.model.blind
        cohorts = Cohorts(codebook.coders(settings.columns), settings.depth, settings.named)
        signs = {name: 1 if way == "up" else -1 for name, way in self.model.monotone.items()}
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
            Monotone(signs) if signs else None,
        )

    def spec_for(self, codebook: Codebook, examples: Examples) -> PredictorSpec:
        """`spec`, with a sample of these rows."""
        columns = self.score.columns if self.score else ()
        return self.spec(codebook, sample(examples, columns, SOME_ROWS, self.seed))

    def fitted(self, codebook: Codebook, examples: Examples) -> "RealWorld":
        """Fit a predictor of the recorded outcomes to these rows."""
        spec = self.spec_for(codebook, examples)
        return RealWorld(fit_predictor(examples, spec), spec.cohorts)


@dataclass(frozen=True)
class RealWorld:
    """A fitted predictor, with the cohorts that its effects are for."""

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
        spec = given.spec_for(codebook := codebook_of(work, given.outcomes), real)
        fitted = RealWorld(fit_predictor(real, spec), spec.cohorts)
        written = work.map_and_put(partial(_predictions, fitted), table)
        files = part_files(PREDICTIONS, (digest for digest, _ in written))
        free = given.model_copy(update={"model": given.model.model_copy(update={"monotone": {}})})
        unconstrained = partial(free.fitted, codebook)
        found = constraint_findings(work, table, real, spec, fitted, unconstrained)
        files = {_FILE: work.put(_PREDICTOR.dump_json(fitted.predictor)), **files}
        return PredictorStage(files=files, findings=list(found))


def _predictions(fitted: RealWorld, part: Part) -> tuple[bytes, None]:
    score = fitted.predict(part.people(fitted.columns, coded=True))
    return predictions_file(part, np.zeros(len(score), np.int64), score), None


def predictions_file(part: Part, fold: Ints, score: Floats) -> bytes:
    """Validate one part's real-world scores, and encode them as a Parquet file."""
    columns = {"row": part.numbers("row"), "fold": fold.astype(np.uint8), "real_world_score": score}
    return encoded_part(pl.DataFrame(columns), Predictions)


def predictor_of(work: Workspace, stage: PredictorStage) -> Predictor:
    """The predictor that the stage fitted."""
    return _PREDICTOR.validate_json(work.read(stage, _FILE))


def learned_by(work: Workspace, outcomes: IngestStage, spec: TransformationSpec) -> tuple[str, ...]:
    """The columns of the groups for which a correction is learned; none if it is explicit."""
    correction = correction_of(spec, codebook_of(work, outcomes))
    return () if correction.learns_from == "nothing" else correction.groups.columns


@dataclass(frozen=True)
class TrainingRows:
    """The rows outside the holdout, with one column as their label, and any scores they have."""

    work: Workspace
    table: Sequence[Part]
    rows: int
    label: str

    def map(
        self, function: Callable[[Batch], R], columns: Sequence[str], among: Among | None = None
    ) -> Iterator[R]:
        return self.work.map(partial(_on_batch, function, columns, self.label, among), self.table)


def _on_batch(
    function: Callable[[Batch], R],
    columns: Sequence[str],
    label: str,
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
    kept = ~part.held_out() & (batch.weight > 0)
    return function(batch.filter(kept & among(batch.person) if among else kept))
