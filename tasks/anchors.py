"""Stages that compute what some corrections need first: out-of-fold scores and predicted groups.

Neither depends on how strong the correction is, so studies that differ only in that share them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import sample
from betterworld.core.fitting.folds import Folds, out_of_fold
from betterworld.core.fitting.membership import MOST_ROWS, MembershipSpec, evidence_of
from betterworld.core.groups import Crossed
from betterworld.core.model.features import Feature
from betterworld.core.model.membership import GroupPredictor
from betterworld.core.proxies import linear_estimator
from betterworld.core.templates import input_error
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Moments
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import (
    GROUP_PREDICTORS,
    PREDICTIONS,
    AnchorStage,
    IngestStage,
    MembershipStage,
    PartitionStage,
    PredictorStage,
)
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.parts import Part, codebook_of, parts
from betterworld.tasks.predictor import PredictorInputs, RealWorld, TrainingRows, predictions_file

_PREDICTORS = TypeAdapter(list[GroupPredictor])


class AnchorInputs(PredictorInputs):
    predictor: PredictorStage
    folds: int = 2
    """Anchors only label the training rows, for which the cheapest cross-fit is enough."""


class MembershipInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    by: tuple[str, ...]
    blind: tuple[str, ...]
    constrained: tuple[str, ...]
    """The columns of `model.monotone`. A group predicted from one could undo its constraint."""
    score: str | None
    seed: int
    folds: int = 3
    """The shifts are aimed with these predictions, so they should be nearly the shipped ones."""


def anchors(work: Workspace, given: AnchorInputs) -> AnchorStage:
    """Compute uncorrected scores out of fold for training rows. Held-out rows keep their own."""
    table = parts(work, given.outcomes, given.partition, given.predictor)
    folds, codebook = Folds(given.folds, given.seed), codebook_of(work, given.outcomes)
    real = TrainingRows(work, table, given.partition.facts.train_rows, "outcome")
    with threadpool_limits(1, "blas"):
        fitted = folds.fit(partial(given.fitted, codebook), real)
        written = work.map_and_put(partial(_anchors, fitted, folds), table)
        return AnchorStage(files=part_files(PREDICTIONS, (digest for digest, _ in written)))


def _anchors(fitted: Sequence[RealWorld], folds: Folds, part: Part) -> tuple[bytes, None]:
    held, score = part.held_out(), part.floats("real_world_score")
    fold = np.where(held, 0, folds.of(part.ints("person")))
    people = part.people(fitted[0].columns, coded=True)
    scores = out_of_fold([lambda _: score[held], *(one.predict for one in fitted)], people, fold)
    return predictions_file(part, fold, scores), None


def membership(work: Workspace, given: MembershipInputs) -> MembershipStage:
    """Fit predictors of group membership from permitted columns: one overall, one per fold."""
    codebook, seed = codebook_of(work, given.outcomes), given.seed
    groups, folds = Crossed(codebook.coders(given.by)), Folds(given.folds, seed)
    names = [*codebook.features, *([given.score] if given.score else [])]
    unread = {*given.blind, *given.constrained}
    if not (names := [name for name in dict.fromkeys(names) if name not in unread]):
        raise input_error(
            "With {blind:list} in <model.blind>, no column is left to correct by. Add a feature "
            "that <model.monotone> does not list, or take the group out of <model.blind>.",
            blind=given.blind,
            key="model.blind",
        )
    table = [part.applicants() for part in parts(work, given.outcomes, given.partition)]
    real = TrainingRows(work, table, given.partition.facts.train_rows, "outcome")
    proxies = codebook.proxies_among(given.by)
    chances_read = (name for proxy in proxies for name in proxy.reads)
    some = sample(real, [*given.by, *names, *chances_read], MOST_ROWS, seed)
    group = groups.assign(some.people)
    sizes = Moments.of(group, some.label, some.weight, len(groups.names), some.design_effect)
    estimable = sizes.estimable
    if proxies:  # A weak proxy is worth far fewer rows than its group has.
        linear, _ = linear_estimator(groups, proxies, some.people, some.weight)
        estimable = estimable & (np.square(linear).sum(axis=0) < 1 / FEWEST_ROWS)
    predicted = np.argsort(-sizes.weight * estimable, kind="stable")[: max(estimable.sum(), 1)]
    features = tuple(Feature.of(name, codebook) for name in names)
    spec = MembershipSpec(groups, predicted, features, seed, proxies)
    with threadpool_limits(1, "blas"):
        fitted = [spec.fit(real), *folds.fit(spec.fit, real)]
        chances = out_of_fold([one.predict for one in fitted], some.people, folds.of(some.person))
        actual, findings = group[:, None] == spec.predicted, []
        if fitted[0].others:
            figures = evidence_of(fitted[0], some, actual, chances)
            findings.append(Finding.of("group_predicted", by=given.by, **figures))
    files = {GROUP_PREDICTORS: work.put(_PREDICTORS.dump_json(fitted))}
    return MembershipStage(files=files, findings=findings)


def group_predictors(work: Workspace, stage: MembershipStage | None) -> list[GroupPredictor]:
    """Load the group-membership predictors: the final one, then each fold's. Empty if no stage."""
    return _PREDICTORS.validate_json(work.read(stage, GROUP_PREDICTORS)) if stage else []
