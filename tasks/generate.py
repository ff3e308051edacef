"""The generate stage: a better-world sample for every row."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.sampling.generation import better_outcomes, better_probabilities
from betterworld.core.transformations.groupwise import Groupwise
from betterworld.core.transformations.protocol import Correction, Parameters
from betterworld.schemas.stages import Samples
from betterworld.schemas.study import Sampling
from betterworld.tasks.learn import parameters_of
from betterworld.tasks.parts import Part, codebook_of, parts
from betterworld.tasks.recipes import Recipe, correction_of
from betterworld.tasks.workspace import Stage, Workspace, parquet


def generate(
    work: Workspace,
    outcomes: Stage,
    partition: Stage,
    parameters: Stage,
    recipe: Recipe,
    sampling: Sampling,
    seed: int,
) -> Stage:
    """Turn each recorded outcome into a better-world one (Algorithm 1, step 2)."""
    correction = correction_of(recipe, codebook_of(work, outcomes))
    drawn = sampling.labels == "drawn"
    samples = partial(_samples, correction, parameters_of(work, parameters), drawn, seed)
    written = work.map(samples, parts(work, outcomes, partition))
    return Stage(
        files=work.put_parts("samples.parquet", written), facts={"labels": sampling.labels}
    )


def _samples(
    correction: Correction, learned: Sequence[Parameters], drawn: bool, seed: int, part: Part
) -> bytes:
    people = part.people(correction.columns, coded=isinstance(correction, Groupwise))
    members, row = correction.members(people), part.ints("row")
    outcome, instantiation = part.floats("outcome"), part.ints("instantiation")
    probability = better_probabilities(
        correction, members, outcome, row, instantiation, learned, drawn=drawn, seed=seed
    )
    columns = [
        pl.Series("row", row.astype(np.uint64)),
        pl.Series("real_outcome", part.floats("real_outcome").astype(np.int8)),
        pl.Series("better_probability", probability).clip(0, 1),
        pl.Series("better_outcome", better_outcomes(probability, row, seed), pl.Int8),
    ]
    return parquet(pl.DataFrame(columns), Samples)
