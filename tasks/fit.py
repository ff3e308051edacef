"""The fit stage: the correction on top of the real-world predictor, and multicalibration."""

from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from betterworld.core.cohorts import Levels
from betterworld.core.columns.stored_values import stored_values
from betterworld.core.decisions.rule import Rule
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import sample
from betterworld.core.fitting.passing import just_passing
from betterworld.core.fitting.predictor import fit_predictor, patches_for
from betterworld.core.model import Model, Prediction
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.transformations.protocol import StoringContext
from betterworld.schemas.facts import FitFacts
from betterworld.schemas.handles import (
    UNPATCHED,
    AnchorStage,
    FitStage,
    GenerateStage,
    LearnStage,
    PredictorStage,
    Stage,
)
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study import Calibration
from betterworld.schemas.study.data import Dialect
from betterworld.store.model_files import write_model
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.binding import TransformationSpec
from betterworld.tasks.column_profiles import column_profiles
from betterworld.tasks.learn import learned_correction, parameters_of
from betterworld.tasks.parts import Part, codebook_of, parts
from betterworld.tasks.predictor import SOME_ROWS, PredictorInputs, TrainingRows, predictor_of
from betterworld.tasks.scores import scores_file


class FitInputs(PredictorInputs):
    predictor: PredictorStage
    anchors: AnchorStage | None
    parameters: LearnStage
    samples: GenerateStage
    transformation: TransformationSpec
    applied_columns: tuple[str, ...]
    """The columns that custom code reads when it is applied."""
    id: str | None
    calibration: Calibration
    rule: Rule | None
    reasons: dict[str, tuple[str, ...]]
    protected: tuple[str, ...]


def fit(work: Workspace, given: FitInputs) -> FitStage:
    """Build the final model: correct the predictor, then multicalibrate on corrected outcomes."""
    blind, calibration, seed = given.model.blind, given.calibration, given.seed
    codebook, predictor = codebook_of(work, given.outcomes), predictor_of(work, given.predictor)
    correction = learned_correction(work, given.parameters, given.transformation, codebook)
    table = parts(work, given.outcomes, given.partition, given.samples)
    real, better = (
        TrainingRows(work, table, given.partition.facts.train_rows, label)
        for label in ("outcome", given.samples.facts.label_column)
    )

    # Sums in a threaded BLAS round differently with the number of threads.
    with threadpool_limits(1, "blas"):
        work.progress("Following the correction")
        learned = parameters_of(work, given.parameters)
        read = [*correction.columns, *(given.score.columns if given.score else ())]
        spec = given.spec(codebook, sample(real, read, SOME_ROWS, seed))
        context = StoringContext(spec.some, codebook, blind, given.applied_columns, seed)
        # Custom code may go against a constraint, which a predictor of its labels cannot.
        stored = (
            None if spec.monotone and correction.is_custom else correction.stored(learned, context)
        )
        if stored is None:
            work.progress("Fitting the better-world predictor")
        corrected = stored or fit_predictor(better, replace(spec, exact=()))
        fitted = Model(spec.cohorts, Levels.for_alpha(calibration.alpha), predictor, corrected)
        work.progress("Multicalibrating")
        predicted = parts(work, given.outcomes, given.partition, given.anchors or given.predictor)
        written = work.map_and_put(partial(_unpatched, fitted), predicted)
        unpatched = Stage(files=part_files(UNPATCHED, (digest for digest, _ in written)))
        scored = parts(work, given.outcomes, given.partition, given.samples, unpatched)
        settings = calibration.model_dump() | {"out_of_fold": given.anchors is not None}
        patches = patches_for(fitted, real, replace(better, table=scored), spec, **settings)
        fitted = replace(fitted, patches=patches)
        rule, wordings = given.rule, given.reasons
        everyone = replace(real, table=[part.applicants() for part in scored])
        passing = rule and just_passing(fitted, everyone, rule, wordings, given.protected, seed)

    saved = SavedModel(
        id=None if given.id in blind else given.id,
        kinds={name: codebook.columns[name].kind for name in fitted.columns},
        dialect=Dialect(**given.outcomes.facts.dialect),
        model=fitted,
        profiles=column_profiles(work, table, fitted, codebook, calibration.gamma),
        passing=passing,
    )
    base, worded = predictor.base, {name for names in wordings.values() for name in names}
    hidden = [name for name in given.protected if name in worded and name in fitted.columns]
    return FitStage(
        files={name: work.put(content) for name, content in write_model(saved).items()}
        | unpatched.files,
        facts=FitFacts(
            start=base.kind,
            trees=isinstance(base, LearnedScore) and base.forest is not None,
            correction=stored.kind if stored else "labels",
            cohort_effects=len(predictor.effects.terms),
            patches=len(fitted.patches),
            columns=fitted.columns,
        ),
        findings=[
            *([Finding.of("protected_reason", columns=hidden)] if hidden else []),
            *([] if stored else [Finding.of("correction_imitated", blind=list(blind))]),
            *stored_values(codebook, fitted.columns),
        ],
    )


def _unpatched(model: Model, part: Part) -> tuple[bytes, None]:
    """One file of rows' scores after the correction and before multicalibration, as Parquet."""
    people, real = (
        part.people(model.correction_columns, coded=True),
        part.floats("real_world_score"),
    )
    return scores_file(part, Prediction(model.corrected(people, real), real), part.held_out()), None
