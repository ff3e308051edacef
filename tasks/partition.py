"""The partition stage: split people into a holdout and training subsamples (instantiations).

No process sees every row. Rows are shuffled into blocks, where each person's rows meet. Each block
counts and assigns its people, and the assignments go back to be written for each file of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.arrays import Floats, Ints
from betterworld.core.columns.repeats import row_hashes
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.groups import Groups
from betterworld.core.periods import TimeSample, spelled
from betterworld.core.sampling.partition import (
    HELD_OUT,
    MOST_AUTOMATIC,
    Seating,
    automatic_instantiations,
    deal,
    frozen,
    seatings,
)
from betterworld.core.sampling.people import block_count, block_of, greatest, numbered
from betterworld.schemas.facts import Frozen, PartitionFacts
from betterworld.schemas.handles import IngestStage, PartitionStage
from betterworld.schemas.stages import Partition
from betterworld.schemas.study import Sampling
from betterworld.store.files import StoredFile
from betterworld.store.workspace import Workspace, part_files
from betterworld.tasks.binding import TransformationSpec, groups_of
from betterworld.tasks.parts import Part, codebook_of, encoded_part, parts
from betterworld.tasks.shuffle import Answers, Block, Shuffle
from betterworld.tasks.times import cutoff_of, lopsided, times_of

_SPLITS = pl.Series(["train", "holdout"])


class PartitionInputs(Frozen):
    outcomes: IngestStage
    transformation: TransformationSpec
    """Whose groups are shared out evenly."""
    told_apart_by: tuple[str, ...] = ()
    """If outcomes are frozen by features, the columns of the groups that are corrected."""
    holdout: float
    """The share of people to hold out, from 0 to 1."""
    fold: int | None = None
    """With `data.folds`, which of them is the holdout, from 0."""
    time: str | None
    """The column by which the latest people are held out. Without one, they are drawn at random."""
    sampling: Sampling
    seed: int


def partition(work: Workspace, given: PartitionInputs) -> PartitionStage:
    """Split people, each with all their rows, into a holdout and training subsamples, by group."""
    work, rows, person = work.near_files(), given.outcomes.facts.rows, given.outcomes.facts.id
    holdout, time = given.holdout, given.time
    codebook, table = codebook_of(work, given.outcomes), parts(work, given.outcomes)
    groups = groups_of(given.transformation, codebook)

    shuffle = Shuffle(work, partial(_roster, groups, person, time, rows), table)
    counting = work.map_and_put(partial(_count, len(groups.names)), shuffle.blocks)
    digests, counts = zip(*counting, strict=True)
    by_group = np.array([count.people for count in counts])
    people = int(by_group.sum())
    instantiations = _instantiations(given.sampling, by_group.sum(axis=0), holdout)
    cutoff = cutoff_of([count.latest for count in counts], holdout, time, person) if time else None

    blocks = list(map(_Numbered, shuffle.blocks, map(work.file, digests), seatings(by_group)))
    dealt, trained = shuffle.answer(partial(_deal, given, cutoff, instantiations), blocks)
    train_people, train_rows = map(sum, zip(*trained, strict=True))
    if given.sampling.instantiations != "auto" and 2 <= train_people < instantiations:
        raise InputError(
            f"sampling.instantiations = {instantiations:,} is more than the {train_people:,} "
            'people in training. Lower it, or use "auto".',
            key="sampling.instantiations",
        )

    outcomes: Sequence[Answers | None] = [None] * len(table)
    if given.sampling.individual == "features":
        # τ tells groups apart, so their columns are part of x even where the model ignores them.
        vector = (*codebook.features, *given.told_apart_by)
        alike = Shuffle(work, partial(_vectors, vector, rows), list(zip(table, dealt, strict=True)))
        outcomes, _ = alike.answer(_frozen, alike.blocks)

    written = work.map_and_put(_written, zip(table, dealt, outcomes, strict=True))
    no_id = sum(count.rows_without_id for count in counts)
    findings = [Finding.of("blank_ids", person, rows=no_id)] if no_id else []
    holdout_from = None
    if time and cutoff is not None:
        holdout_from = spelled(cutoff, codebook.columns[time].kind == "date")
        findings += lopsided(1 - train_rows / rows, holdout_from, holdout, time, person)
    return PartitionStage(
        files=part_files("partition.parquet", (digest for digest, _ in written)),
        facts=PartitionFacts(
            instantiations=instantiations,
            people=people,
            train_rows=train_rows,
            holdout_rows=rows - train_rows,
            holdout_from=holdout_from,
            holdout=holdout,
            train_people=train_people,
        ),
        findings=findings,
    )


@dataclass(frozen=True)
class _Count:
    """Counts of the people in one block of shuffled rows, with a sample of their latest times."""

    people: Ints
    """By group."""
    rows_without_id: int
    latest: TimeSample
    """Of each person's latest time. Empty if the study has no `data.time`."""


@dataclass(frozen=True)
class _Numbered:
    """A block of shuffled rows whose people are numbered, ready to be assigned to subsamples."""

    block: Block
    person: StoredFile
    """Each row's person within the block. Empty if the study has no id."""
    seating: Seating


def _roster(
    groups: Groups, person: str | None, time: str | None, rows: int, part: Part
) -> tuple[pl.DataFrame, Ints]:
    """Each row's group, time and id, and the number of the block that it is shuffled to."""
    group = groups.assign(part.people(groups.columns, coded=True))
    roster = pl.DataFrame({"group": group.astype(np.uint16)})
    if time:
        roster = roster.with_columns(time=times_of(part, time))
    ids = None if person is None else part.people([person]).to_series().alias("id")
    return roster if ids is None else roster.hstack([ids]), block_of(part.ints("row"), ids, rows)


def _count(groups: int, block: Block) -> tuple[bytes, _Count]:
    """Number the distinct people in a block of shuffled rows, and count them by group."""
    roster = block.read()
    group = roster["group"].to_numpy()
    person = numbered(roster["id"]) if "id" in roster.columns else np.zeros(0, np.uint32)
    latest = TimeSample.of(_latest(roster, person) if "time" in roster.columns else np.zeros(0))
    if not len(person):
        return b"", _Count(np.bincount(group, minlength=groups), 0, latest)
    # A person whose rows disagree is dealt with the last of their groups.
    people = np.bincount(greatest(group, person), minlength=groups)
    return person.tobytes(), _Count(people, roster["id"].null_count(), latest)


def _latest(roster: pl.DataFrame, person: NDArray[np.uint32]) -> Floats:
    """Each person's latest time."""
    times = roster["time"].to_numpy()
    return greatest(times, person) if len(person) else times


def _deal(
    given: PartitionInputs, cutoff: float | None, instantiations: int, block: _Numbered
) -> tuple[pl.DataFrame, tuple[int, int]]:
    """Assign a block's rows to the holdout or a subsample; also count training people and rows."""
    roster, seating = block.block.read(), block.seating
    person = np.frombuffer(block.person.read(), np.uint32)
    group = roster["group"].to_numpy()
    group = greatest(group, person) if len(person) else group
    if cutoff is None:
        dealt = deal(group, given.holdout, instantiations, given.seed, seating, given.fold)
    else:
        dealt = deal(group, 0, instantiations, given.seed, seating)
        dealt[_latest(roster, person) >= cutoff] = HELD_OUT
    columns: dict[str, NDArray[np.integer]] = {"instantiation": dealt}
    if len(person):
        columns = {
            "instantiation": dealt[person],
            "person": person + np.uint64(seating.first_person),
            "person_rows": np.bincount(person).astype(np.uint32)[person],
        }
    people, rows = (int(np.sum(each != HELD_OUT)) for each in (dealt, columns["instantiation"]))
    return pl.DataFrame(columns), (people, rows)


def _vectors(
    columns: Sequence[str], rows: int, task: tuple[Part, Answers]
) -> tuple[pl.DataFrame, Ints]:
    """Assign each row a shuffle block by a hash of its features, so that equal rows meet."""
    part, dealt = task
    features = row_hashes(part.people(columns, coded=True))
    sent = {
        "outcome": part.numbers("real_outcome"),
        "features": features + ~part.observed(),
        "instantiation": dealt.read()["instantiation"],
    }
    return pl.DataFrame(sent), (features % np.uint64(block_count(rows))).astype(np.int64)


def _frozen(block: Block) -> tuple[pl.DataFrame, None]:
    return pl.DataFrame({"outcome": frozen(*(column.to_numpy() for column in block.read()))}), None


def _written(task: tuple[Part, Answers, Answers | None]) -> tuple[bytes, None]:
    part, dealt, outcomes = task
    answers, row = dealt.read(), part.ints("row").view(np.uint64)
    instantiation = answers["instantiation"]
    outcome = outcomes.read()["outcome"] if outcomes else pl.Series(part.numbers("real_outcome"))
    columns = {
        "row": row,
        "split": _SPLITS.gather((instantiation == HELD_OUT).cast(pl.UInt32)),
        "instantiation": instantiation.cast(pl.UInt16, strict=False),
        "person": answers.get_column("person", default=row),
        "person_rows": answers.get_column("person_rows", default=np.ones(len(row), np.uint32)),
        "outcome": part.if_observed(outcome),
    }
    return encoded_part(pl.DataFrame(columns), Partition), None


def _instantiations(sampling: Sampling, people: Ints, holdout: float) -> int:
    """How many subsamples to split the training people into. `people` is counts by group."""
    if sampling.instantiations != "auto":
        return sampling.instantiations
    if sampling.labels == "expected":
        # Each fit then uses all parts but one, so small parts bias nothing.
        return int(np.clip(people.sum() * (1 - holdout) // 2, 2, MOST_AUTOMATIC))
    return automatic_instantiations(np.ceil(people * (1 - holdout)).astype(np.int64), sampling.mu)
