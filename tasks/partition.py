"""The partition stage. It holds a few numbers for every row, since dealing needs a shuffle."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.errors import InputError, counted
from betterworld.core.groups import Groups
from betterworld.core.sampling.partition import (
    HELD_OUT,
    MOST_AUTOMATIC,
    automatic_instantiations,
    deal,
    frozen,
)
from betterworld.schemas.facts import Frozen, PartitionFacts
from betterworld.schemas.handles import IngestStage, PartitionStage
from betterworld.schemas.stages import Partition
from betterworld.schemas.study import Sampling
from betterworld.schemas.study.data import Data
from betterworld.schemas.table import parquet
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, groups_of
from betterworld.tasks.parts import Part, codebook_of, parts
from betterworld.threads import in_threads

_SPLITS = pl.Series(["train", "holdout"])


class PartitionInputs(Frozen):
    outcomes: IngestStage
    transformation: TransformationSpec
    data: Data
    sampling: Sampling
    seed: int


def partition(work: Workspace, given: PartitionInputs) -> PartitionStage:
    """Choose the holdout and the instantiations, by group, keeping each person's rows together."""
    outcomes, transformation = given.outcomes, given.transformation
    data, sampling, seed = given.data, given.sampling, given.seed
    codebook, table = codebook_of(work, outcomes), parts(work, outcomes)
    pieces = list(
        work.map(partial(_groups_and_outcomes, groups_of(transformation, codebook)), table)
    )
    bounds = np.cumsum([0, *(len(group) for group, _ in pieces)])
    group, outcome = map(np.concatenate, zip(*pieces, strict=True))
    del pieces

    person, warnings = _persons(table, data.id, len(group))
    person_rows, person_group = np.ones(len(group), np.uint32), group
    if data.id is not None:
        person_rows = np.bincount(person).astype(np.uint32)
        # A person whose rows disagree is dealt with the last of their groups.
        person_group = np.zeros(len(person_rows), group.dtype)
        np.maximum.at(person_group, person, group)

    count = sampling.instantiations
    if count == "auto" and sampling.labels == "expected":
        # Each fit then uses all parts but one, so small parts bias nothing.
        count = int(np.clip(len(person_group) * (1 - data.holdout) // 2, 2, MOST_AUTOMATIC))
    elif count == "auto":
        trained = np.ceil(np.bincount(person_group) * (1 - data.holdout)).astype(np.int64)
        count = automatic_instantiations(trained, sampling.mu)
    dealt = deal(person_group, data.holdout, count, seed)
    _require_enough(dealt, count, data.holdout)
    instantiation = dealt[person]
    if sampling.individual == "features":
        # τ tells groups apart, so their columns are part of x even where the model ignores them.
        vector = tuple(dict.fromkeys([*codebook.features, *transformation.declared.columns]))
        features = np.concatenate(list(in_threads(partial(_hashes, vector), table)))
        outcome = frozen(outcome, features, instantiation)

    def written(place: int) -> bytes:
        rows = slice(bounds[place], bounds[place + 1])
        held = instantiation[rows] == HELD_OUT
        columns = {
            "row": np.arange(rows.start, rows.stop, dtype=np.uint64),
            "split": _SPLITS.gather(held.astype(np.uint32)),
            "instantiation": pl.Series(instantiation[rows]).cast(pl.UInt16, strict=False),
            "person": person[rows].astype(np.uint64),
            "person_rows": person_rows[person[rows]],
            "outcome": outcome[rows],
        }
        return parquet(pl.DataFrame(columns), Partition)

    held_out = int(np.sum(instantiation == HELD_OUT))
    return PartitionStage(
        files=work.put_parts("partition.parquet", in_threads(written, range(len(table)))),
        facts=PartitionFacts(
            instantiations=count,
            people=len(person_rows),
            train_rows=len(person) - held_out,
            holdout_rows=held_out,
        ),
        warnings=tuple(warnings),
    )


def _groups_and_outcomes(groups: Groups, part: Part) -> tuple[NDArray[np.uint16], NDArray[np.int8]]:
    group = groups.assign(part.people(groups.columns, coded=True))
    return group.astype(np.uint16), part.floats("real_outcome").astype(np.int8)


def _persons(table: list[Part], id_: str | None, rows: int) -> tuple[NDArray[np.uint32], list[str]]:
    """Number people in the order of their ids, so that the order of the rows does not matter."""
    if id_ is None:
        return np.arange(rows, dtype=np.uint32), []
    ids = pl.concat(part.people([id_]).to_series() for part in table).alias("id")
    ranks = ids.rank("dense") - 1
    if not (missing := ids.null_count()):
        return ranks.to_numpy(), []
    own = ids.is_null().cum_sum() + (ranks.n_unique() - 1) - 1
    warning = f'{counted(missing, "row")} with no "{id_}": each counts as a different person.'
    return ranks.fill_null(own).to_numpy(), [warning]


def _hashes(features: tuple[str, ...], part: Part) -> NDArray[np.uint64]:
    people = part.people(features)
    return people.hash_rows().to_numpy() if features else np.zeros(people.height, np.uint64)


def _require_enough(dealt: NDArray[np.int16], count: int, holdout: float) -> None:
    trained = int(np.sum(dealt != HELD_OUT))
    if (holdout and trained == len(dealt)) or trained < 2:
        raise InputError(
            f"With data.holdout = {holdout:g}, {trained:,} of {len(dealt):,} people would be left "
            "for training. Change it, bring more rows, or check that data.id names a person."
        )
    if trained < count:
        raise InputError(
            f"sampling.instantiations = {count:,} is more than the {trained:,} people in "
            'training. Lower it, or use "auto".'
        )
