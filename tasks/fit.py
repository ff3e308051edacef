"""The fit stage: a real-world predictor, the correction, and multicalibration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from betterworld.core.cohorts import Levels
from betterworld.core.errors import InputError, listing
from betterworld.core.fitting.examples import Batch, sample
from betterworld.core.fitting.predictor import PredictorSpec, fit_predictor, patched
from betterworld.core.fitting.stored_correction import stored_correction
from betterworld.core.model import Model
from betterworld.core.model.features import Feature
from betterworld.core.model.predictor import GivenScore, LearnedScore
from betterworld.schemas.facts import FitFacts, Frozen
from betterworld.schemas.handles import (
    FitStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    PartitionStage,
)
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study import Calibration, CohortSettings, ModelSettings
from betterworld.schemas.study.data import Data, Dialect
from betterworld.store.model_files import write_model
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, cohorts_of, correction_of
from betterworld.tasks.column_profiles import column_profiles
from betterworld.tasks.learn import parameters_of
from betterworld.tasks.parts import Part, codebook_of, parts

R = TypeVar("R")

_SOME_ROWS = 50_000


class FitInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    parameters: LearnStage
    samples: GenerateStage
    transformation: TransformationSpec
    data: Data
    cohorts: CohortSettings
    calibration: Calibration
    model: ModelSettings
    seed: int


def fit(work: Workspace, given: FitInputs) -> FitStage:
    """Learn a predictor that is multicalibrated against the better-world samples."""
    data, model, calibration, seed = given.data, given.model, given.calibration, given.seed
    if data.score in model.blind:
        raise InputError(f'model.blind names "{data.score}", which is data.score. Remove one.')
    codebook = codebook_of(work, given.outcomes)
    correction = correction_of(given.transformation, codebook)
    table, rows = (
        parts(work, given.outcomes, given.partition, given.samples),
        given.partition.facts.train_rows,
    )
    label = given.samples.facts.label_column
    real, better = (_Training(work, table, rows, name) for name in ("outcome", label))
    visible = cohorts_of(given.transformation, given.cohorts, codebook).without(model.blind)
    features = tuple(Feature.of(n, codebook) for n in codebook.features if n not in model.blind)

    # Sums in a threaded BLAS round differently with the number of threads.
    with threadpool_limits(1, "blas"):
        work.progress("Following the correction")
        learned = parameters_of(work, given.parameters)
        some = sample(real, [*correction.columns, *filter(None, [data.score])], _SOME_ROWS, seed)
        stored = stored_correction(correction, learned, some, codebook, model.blind, seed)
        lines = [coder.column for coder in visible.coders]
        was_learned = stored is not None and correction.learns_from != "nothing"
        exact = tuple(
            n for n, c in enumerate(lines) if was_learned and c in correction.groups.columns
        )
        score = GivenScore(data.score, score_is=data.score_is) if data.score else None
        spec = PredictorSpec(visible, features, score, some, seed, exact)
        work.progress("Fitting the real-world predictor")
        predictor = fit_predictor(real, spec)
        if stored is None:
            work.progress("Fitting the better-world predictor")
        levels = Levels.for_alpha(calibration.alpha)
        corrected = stored or fit_predictor(better, replace(spec, exact=()))
        fitted = Model(visible, levels, predictor, corrected)
        work.progress("Multicalibrating")
        fitted = patched(fitted, real, better, spec, **calibration.model_dump())

    saved = SavedModel(
        id=None if data.id in model.blind else data.id,
        kinds={name: codebook.columns[name].kind for name in fitted.columns},
        dialect=Dialect(**given.outcomes.facts.dialect),
        model=fitted,
        profiles=column_profiles(work, table, fitted.columns, codebook),
    )
    base = predictor.base
    return FitStage(
        files={name: work.put(content) for name, content in write_model(saved).items()},
        facts=FitFacts(
            start=base.kind,
            trees=isinstance(base, LearnedScore) and base.forest is not None,
            correction=stored.kind if stored else "labels",
            cohort_effects=len(predictor.effects.terms),
            patches=len(fitted.patches),
        ),
        warnings=tuple(_cautions(stored is None, model.blind)),
    )


@dataclass(frozen=True)
class _Training:
    work: Workspace
    table: Sequence[Part]
    rows: int
    label: str

    def map(self, function: Callable[[Batch], R], columns: Sequence[str]) -> Iterator[R]:
        return self.work.map(partial(_on_batch, function, columns, self.label), self.table)


def _on_batch(function: Callable[[Batch], R], columns: Sequence[str], label: str, part: Part) -> R:
    numbers = part.floats("person_rows"), part.floats("weight"), part.floats(label)
    batch = Batch(part.people(columns, coded=True), part.ints("person"), *numbers)
    return function(batch.filter(~part.held_out() & (batch.weight > 0)))


def _cautions(from_labels: bool, blind: Sequence[str]) -> Iterator[str]:
    if from_labels:
        why = f"Without {listing(blind)}, scoring" if blind else "Scoring runs no custom code, and"
        yield (
            f"{why} cannot apply the correction itself, so the model learns it from the "
            "better-world samples. The audit's `groups` table shows how much of it survived."
        )
