"""The scores stage: each row's real-world and better-world score, stored for later stages.

They come from the model that was just fitted, from a stored model, or from the user's own column.
"""

from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Mask
from betterworld.core.errors import InputError, listing
from betterworld.core.findings import Finding
from betterworld.core.groups import Groups
from betterworld.core.model import Model, Prediction
from betterworld.core.periods import Period
from betterworld.schemas.facts import Frozen, ScoresFacts
from betterworld.schemas.handles import (
    SCORES,
    UNPATCHED,
    FitStage,
    IngestStage,
    LearnStage,
    PartitionStage,
    ScoresStage,
)
from betterworld.schemas.stages import Scores
from betterworld.schemas.study import CohortSettings
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.binding import TransformationSpec, correction_of, reported_groups
from betterworld.tasks.learn import parameters_of
from betterworld.tasks.parts import Part, codebook_of, encoded_part, parts
from betterworld.tasks.times import times_of


class FittedScoreInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    model: FitStage


class StoredScoreInputs(Frozen):
    outcomes: IngestStage
    parameters: LearnStage
    model: FitStage
    transformation: TransformationSpec
    cohorts: CohortSettings


class GivenScoreInputs(Frozen):
    outcomes: IngestStage
    column: str


def fitted_scores(work: Workspace, given: FittedScoreInputs) -> ScoresStage:
    """Compute final scores by applying the multicalibration patches. The holdout is audited."""
    model = read_model(partial(work.read, given.model)).model
    digests = [path.name for path in work.part_paths(given.model.files, UNPATCHED)]
    if model.patches:
        table = parts(work, given.outcomes, given.model)
        digests = [digest for digest, _ in work.map_and_put(partial(_patched, model), table)]
    facts = ScoresFacts(audited_rows=given.partition.facts.holdout_rows, columns=model.columns)
    return ScoresStage(files=part_files(SCORES, digests), facts=facts)


def stored_scores(work: Workspace, given: StoredScoreInputs) -> ScoresStage:
    """Score new rows with a stored model. All are audited, but for groups that it does not know."""
    model = read_model(partial(work.read, given.model)).model
    codebook = codebook_of(work, given.outcomes)
    correction = correction_of(given.transformation, codebook)
    groups = reported_groups(given.transformation, given.cohorts, codebook)
    known = np.ones(len(groups.names), np.bool_)
    if correction.groups.columns:
        known = correction.known_groups(parameters_of(work, given.parameters)[0])

    predicted = partial(_predicted, model, groups, np.append(known, False))
    digests, counts = zip(*work.map_and_put(predicted, parts(work, given.outcomes)), strict=True)
    if not (audited := sum(counts)):
        raise InputError(
            f"No row is in a group that the model was trained on. Check {listing(groups.columns)}."
        )
    left_out = given.outcomes.facts.rows - audited
    unknown = Finding.of("unknown_groups_left_out", rows=left_out, columns=groups.columns)
    return ScoresStage(
        files=part_files(SCORES, digests),
        facts=ScoresFacts(audited_rows=audited, columns=model.columns, unknown_rows=left_out),
        findings=[unknown] if left_out else [],
    )


def given_scores(work: Workspace, given: GivenScoreInputs) -> ScoresStage:
    """Use the user's column as the real-world and better-world score, and audit every row."""
    written = work.map_and_put(_copied, parts(work, given.outcomes))
    return ScoresStage(
        files=part_files(SCORES, (digest for digest, _ in written)),
        facts=ScoresFacts(audited_rows=given.outcomes.facts.rows, columns=(given.column,)),
    )


def scores_within(
    work: Workspace, outcomes: IngestStage, scores: ScoresStage, time: str, period: Period
) -> ScoresStage:
    """The same scores, with only one period's rows marked as audited."""
    written = work.map_and_put(partial(_within, time, period), parts(work, outcomes, scores))
    digests, counts = zip(*written, strict=True)
    facts = ScoresFacts(audited_rows=sum(counts), columns=scores.facts.columns)
    return ScoresStage(files=part_files(SCORES, digests), facts=facts)


def scores_file(part: Part, scores: Prediction, audited: Mask) -> bytes:
    """Validate one chunk of rows' real-world and better-world scores; return them as Parquet."""
    columns = {
        "row": part.numbers("row"),
        "fold": part.numbers("fold") if part.has("fold") else np.zeros(len(audited), np.uint8),
        "audited": audited,
        "real_world_score": scores.real,
        "better_world_score": scores.better,
    }
    return encoded_part(pl.DataFrame(columns), Scores)


def _patched(model: Model, part: Part) -> tuple[bytes, None]:
    people, before = part.people(model.cohorts.columns, coded=True), part.scores()
    after = Prediction(model.patched(people, before.better), before.real)
    return scores_file(part, after, part.numbers("audited")), None


def _predicted(model: Model, groups: Groups, known: Mask, part: Part) -> tuple[bytes, int]:
    people = part.people([*model.columns, *groups.columns], coded=True)
    # UNSEEN is -1, and so picks the last of `known`.
    audited = known[groups.assign(people)]
    return scores_file(part, model.predict(people), audited), int(audited.sum())


def _within(time: str, period: Period, part: Part) -> tuple[bytes, int]:
    audited = part.numbers("audited") & period.holds(times_of(part, time))
    return scores_file(part, part.scores(), audited), int(audited.sum())


def _copied(part: Part) -> tuple[bytes, None]:
    score = part.floats("score")
    return scores_file(part, Prediction(score, score), np.ones(len(score), np.bool_)), None
