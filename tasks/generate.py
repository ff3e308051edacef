"""The generate stage: apply the correction to each row's outcome, giving a better-world label."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import sums_by
from betterworld.core.sampling.generation import better_outcomes, better_probabilities
from betterworld.core.transformations.protocol import Correction, Parameters
from betterworld.schemas.facts import Frozen, GenerateFacts
from betterworld.schemas.handles import (
    AnchorStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    PartitionStage,
    ScoresStage,
)
from betterworld.schemas.stages import GROUP_SAMPLES, Samples
from betterworld.schemas.study import Sampling
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.binding import TransformationSpec
from betterworld.tasks.learn import learned_correction, parameters_of
from betterworld.tasks.parts import Part, codebook_of, encoded_part, parts


class GenerateInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    parameters: LearnStage
    anchors: AnchorStage | ScoresStage | None = None
    """The real-world scores, for a correction that is anchored at them."""
    transformation: TransformationSpec
    sampling: Sampling
    seed: int


def generate(work: Workspace, given: GenerateInputs) -> GenerateStage:
    """Turn each recorded outcome into a corrected, better-world one (Algorithm 1, step 2)."""
    codebook = codebook_of(work, given.outcomes)
    correction = learned_correction(work, given.parameters, given.transformation, codebook)
    learned, labels = parameters_of(work, given.parameters), given.sampling.labels
    samples = partial(_samples, correction, learned, labels == "drawn", given.seed)
    table, files = parts(work, given.outcomes, given.partition, given.anchors), dict[str, str]()
    for name in ("samples.parquet", *([GROUP_SAMPLES] if codebook.proxies else [])):
        written = work.map_and_put(partial(samples, name == GROUP_SAMPLES), table)
        files |= part_files(name, (digest for digest, _ in written))
    return GenerateStage(files=files, facts=GenerateFacts(labels=labels))


def _samples(
    correction: Correction,
    learned: Sequence[Parameters],
    drawn: bool,
    seed: int,
    by_group: bool,
    whole: Part,
) -> tuple[bytes, None]:
    """One file's corrected outcomes as Parquet, averaged over likely groups unless `by_group`."""
    part = whole.weighted_rows()
    people = part.people(correction.columns, coded=not correction.is_custom)
    members, row = correction.members(people, anchor=part.anchors()), part.ints("row")
    outcome, instantiation = part.floats("outcome"), part.ints("instantiation")
    probability = better_probabilities(
        correction, members, outcome, row, instantiation, learned, drawn=drawn, seed=seed
    )
    if part.split and not by_group:
        probability = sums_by(part.split.source, part.split.share * probability, 0)
        part, row = whole, whole.ints("row")
    columns = [
        pl.Series("real_outcome", part.numbers("real_outcome")),
        pl.Series("better_probability", probability).clip(0, 1),
        pl.Series("better_outcome", better_outcomes(probability, row, seed), pl.Int8),
    ]
    stored = [pl.Series("row", row.view(np.uint64)), *map(part.if_observed, columns)]
    return encoded_part(pl.DataFrame(stored), Samples), None
