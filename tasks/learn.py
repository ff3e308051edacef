"""The learn stage: estimate the correction's parameters for every subsample, in one task."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Ints, Mask, largest_by, ratio
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Bands
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.fitting.folds import Folds, out_of_fold
from betterworld.core.groups import Crossed, Groups
from betterworld.core.model.membership import GroupPredictor
from betterworld.core.randomness import uniform
from betterworld.core.sampling import learning
from betterworld.core.sampling.concentration import Concentration
from betterworld.core.sampling.partition import HELD_OUT, enough_instantiations
from betterworld.core.templates import input_error
from betterworld.core.transformations.anchored import AnchoredParity
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.protocol import (
    Correction,
    Learned,
    Members,
    Parameters,
    Review,
)
from betterworld.findings import messages, refusal_of
from betterworld.schemas import stages
from betterworld.schemas.facts import Frozen, LearnFacts
from betterworld.schemas.handles import (
    AnchorStage,
    IngestStage,
    LearnStage,
    MembershipStage,
    PartitionStage,
    PredictorStage,
)
from betterworld.schemas.study import Sampling
from betterworld.schemas.table import parquet
from betterworld.store.workspace import Workspace
from betterworld.tasks.anchors import group_predictors
from betterworld.tasks.binding import TransformationSpec, correction_of
from betterworld.tasks.parts import Part, codebook_of, parts, sample_of_people
from betterworld.threads import in_threads

RATES = "rates.parquet"
GROUP_PREDICTOR = "group-predictor.json"
_GROUP_PREDICTOR = TypeAdapter(GroupPredictor)
MOST_PARAMETER_SETS = 1_000_000
_ERROR_SAMPLE = 2_000


class LearnInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    anchors: PredictorStage | AnchorStage | None = None
    """The real-world scores, for a correction that is anchored at them."""
    membership: MembershipStage | None = None
    transformation: TransformationSpec
    sampling: Sampling
    weight: str | None
    gamma: float
    seed: int


def learn(work: Workspace, given: LearnInputs) -> LearnStage:
    """Estimate the correction's parameters for each training subsample (Algorithm 1, step 1)."""
    correction = correction_of(given.transformation, codebook_of(work, given.outcomes))
    table = parts(work, given.outcomes, given.partition, given.anchors)
    count, sampling, seed = given.partition.facts.instantiations, given.sampling, given.seed
    drawn = sampling.labels == "drawn"
    error: float | None = 0.0
    names, files = np.array(correction.groups.names, object), {}
    small, review = np.zeros(len(names), np.bool_), Review()
    swamping = _concentration(work, table, given)
    findings = [*(each.at("warning") for each in swamping), *_banded(correction.groups)]
    learned, predictors = Learned([], []), group_predictors(work, given.membership)
    if predictors:
        correction.group_predictor = predictors[0]
        files[GROUP_PREDICTOR] = work.put(_GROUP_PREDICTOR.dump_json(predictors[0]))
    if from_anchors := isinstance(correction, AnchoredParity):
        table = [part.applicants() for part in table]
    elif correction.learns_from != "nothing" and given.outcomes.facts.unobserved_rows:
        findings.append(Finding.of("learned_from_observed"))
    if correction.learns_from != "nothing":
        sums, rows, heaviest = _sums(work, table, correction.groups, count)
        whole, present = Moments(sums.sum(axis=1)), rows > 0
        trained = given.partition.facts.train_rows / rows.sum()
        if not from_anchors:
            files[RATES] = work.put(_rates(correction.groups, whole, heaviest))
        training = _Training(table, correction, sums, present, rows * trained, predictors, seed)
        review = correction.review(training, given.gamma)
        if review.shortfall:
            raise refusal_of(review.shortfall, key="transformation")
        learned = correction.learn_each(training, count, seed)
        findings += [each for each in review.findings if each.severity != "failure"]
        if not correction.anchored:
            people = sample_of_people(table, correction.columns, _ERROR_SAMPLE, seed)
            some, rate = correction.members(people), np.average(whole.rate, weights=whole.weight)
            error = learning.parameter_error(correction, some, rate, learned, drawn, sampling.rho)
        small = present & ~whole.estimable
        findings += _imprecision(error, sampling)
    written = parquet(learning.as_table(learned.used(drawn), learned.own), stages.Parameters)
    files["parameters.parquet"] = work.put(written)
    facts = LearnFacts(
        instantiations=count,
        hoeffding_instantiations=enough_instantiations(sampling.mu, sampling.rho),
        mu=sampling.mu,
        parameter_error=error,
        small_groups=tuple(names[small]),
        target_set_by=tuple(review.target_setters),
        swamped=next(iter(messages(swamping, "failure")), None),
    )
    failures = [each for each in (*swamping, *review.findings) if each.severity == "failure"]
    return LearnStage(
        files=files,
        facts=facts,
        findings=[*findings, *learned.findings],
        failures=failures,
    )


def learned_correction(
    work: Workspace, parameters: LearnStage, transformation: TransformationSpec, codebook: Codebook
) -> Correction:
    """Build a study's correction, and attach any group predictor that the learn stage saved."""
    correction = correction_of(transformation, codebook)
    if GROUP_PREDICTOR in parameters.files:
        content = work.read(parameters, GROUP_PREDICTOR)
        correction.group_predictor = _GROUP_PREDICTOR.validate_json(content)
    return correction


def parameters_of(
    work: Workspace, parameters: LearnStage, column: str = "value"
) -> list[Parameters]:
    """Read the correction's fitted parameters, one set for each training subsample."""
    table = work.table(parameters, "parameters.parquet")
    return learning.from_table(table, parameters.facts.instantiations, column)


def _concentration(work: Workspace, table: Sequence[Part], given: LearnInputs) -> list[Finding]:
    """Report if a few ids or weights dominate the table; refuse ids that leave too few people."""
    if (person := given.outcomes.facts.id) is None and given.weight is None:
        return []
    total: Concentration = reduce(operator.add, work.map(_part_concentration, table))
    if (of_ids := total.check_ids(person)) and of_ids[0].severity == "failure":
        raise refusal_of(of_ids[0], "data.id", person)
    return of_ids + total.check_weights(given.weight)


def _part_concentration(part: Part) -> Concentration:
    return Concentration.of(part.floats("weight"), part.floats("person_rows"))


def _rates(groups: Groups, whole: Moments, heaviest: Floats) -> bytes:
    sums = dict(zip(("weight", "squares", "favourable"), whole.sums, strict=False))
    return parquet(
        pl.DataFrame({"group": groups.names, **sums, "heaviest": heaviest}), stages.Rates
    )


def _sums(
    work: Workspace, table: Sequence[Part], groups: Groups, count: int
) -> tuple[Floats, Ints, Floats]:
    """Outcome moments by subsample and group, and each group's row count and heaviest person."""
    size = len(groups.names)
    if count * size > MOST_PARAMETER_SETS:
        raise InputError(
            f"{count:,} instantiations of {size:,} groups make more than {MOST_PARAMETER_SETS:,} "
            "sets of parameters. Lower sampling.instantiations.",
            key="sampling.instantiations",
        )
    sums, rows = np.zeros((4, count, size)), np.zeros(size, np.int64)
    heaviest = np.zeros(size)
    for more_sums, more_rows, heavy in work.map(partial(_part_sums, groups, count), table):
        sums += more_sums
        rows += more_rows
        heaviest = np.maximum(heaviest, heavy)
    if not sums[0].any():
        raise input_error(
            "Every training row has a weight of 0. Check {key:term}.", key="data.weight"
        )
    return sums, rows, heaviest


def _part_sums(groups: Groups, count: int, part: Part) -> tuple[Floats, Ints, Floats]:
    size, part = len(groups.names), part.weighted_rows()
    group = groups.assign(part.people(groups.columns, coded=True))
    instantiation = part.ints("instantiation")
    weight = part.floats("weight") * (instantiation != HELD_OUT)
    cell = np.maximum(instantiation, 0) * size + group
    outcome, design_effect = part.floats("outcome"), part.design_effect()
    if part.every_applicant:  # The rates then only tell which group has the highest scores.
        outcome = np.where(part.observed(), outcome, part.floats("real_world_score"))
    moments = Moments.of(cell, outcome, weight, count * size, design_effect)
    heaviest = largest_by(group, design_effect * weight, size)
    return moments.sums.reshape(-1, count, size), np.bincount(group, minlength=size), heaviest


@dataclass(frozen=True)
class _Training:
    """The training rows and their sums by group, from which a correction learns its parameters."""

    table: Sequence[Part]
    correction: Correction
    sums: Floats
    present: Mask
    size: Floats
    """About how many rows each group has."""
    predictors: Sequence[GroupPredictor]
    """If the groups are predicted: the predictor that ships, and then each fold's."""
    seed: int

    def rows(self, most: int | None) -> tuple[Members, Floats, Ints]:
        # Small groups are kept whole, and large ones are thinned and weighted to make up for it.
        share = np.minimum(ratio(np.array(most or np.inf), self.size * self.present.sum()), 1)
        if most is None or self.size.sum() <= most:
            share = np.ones(len(share))
        people, *arrays = zip(*in_threads(partial(self._sampled, share), self.table), strict=True)
        frame = pl.concat(people)
        group, weight, anchor, person, outcome, instantiation = map(np.concatenate, arrays)
        members = Members(frame, group, weight, anchor if self.correction.anchored else None)
        if self.predictors:
            fold = Folds(len(self.predictors) - 1, self.seed).of(person)
            predicted = out_of_fold([one.predict for one in self.predictors], frame, fold)
            members = replace(members, membership=predicted)
        given_anchors = self.correction.anchored and self.correction.learns_from == "predictions"
        return members, anchor if given_anchors else outcome, instantiation

    def _sampled(self, share: Floats, part: Part) -> tuple[Any, ...]:
        part = part if self.predictors else part.weighted_rows()
        people, person = part.people(self.correction.columns), part.ints("person")
        group, instantiation = self.correction.groups.assign(people), part.ints("instantiation")
        weight, anchor = ratio(part.floats("weight"), share[group]), part.anchors()
        kept = uniform(person, self.seed, "learning sample") < share[group]
        kept &= (instantiation != HELD_OUT) & ((weight > 0) | part.observed() & (anchor is None))
        anchor = np.zeros(len(kept)) if anchor is None else anchor
        arrays = group, weight, anchor, person, part.floats("outcome"), instantiation
        return people.filter(kept), *(array[kept] for array in arrays)


def _banded(groups: Groups) -> list[Finding]:
    coders = groups.coders if isinstance(groups, Crossed) else ()
    banded = (coder for coder in coders if isinstance(coder, Bands))
    return [Finding.of("groups_are_bands", coder.column, bands=coder.names) for coder in banded]


def _imprecision(error: float | None, sampling: Sampling) -> list[Finding]:
    if error is None:
        return [Finding.of("one_instantiation")]
    imprecise = Finding.of("imprecise_correction", error=error, mu=sampling.mu)
    return [imprecise] if error > sampling.mu else []
