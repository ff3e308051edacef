"""Read `data.time`: where the holdout begins, and the periods that an audit covers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError, counted
from betterworld.core.periods import TimeSample
from betterworld.schemas.study.data import Data
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part

_LOPSIDED = 2.5
"""The factor by which the odds of being held out may differ from `data.holdout` unremarked."""


def times_of(part: Part, column: str) -> Floats:
    """Each row's time, with dates in days from 1970."""
    return numbers(part.people([column]).to_series())


def require_times(work: Workspace, table: Sequence[Part], column: str) -> None:
    """Refuse a table in which some rows have no time."""
    if gaps := sum(work.map(partial(_gaps, column), table)):
        raise InputError(
            f'Time column "{column}" has no value in {counted(gaps, "row")}. Fill them in, or '
            "remove those rows."
        )


def cutoff_of(latest: Sequence[TimeSample], data: Data) -> float:
    """Where the holdout begins, from samples of each person's latest time."""
    if (cutoff := TimeSample.merged(latest).cutoff(data.holdout)) is None:
        whose = f'every "{data.id}" has its latest row' if data.id else "every row is"
        raise InputError(
            f'By "{data.time}", {whose} at the same time, so there are no later people to hold '
            "out. Remove data.time, or bring a longer stretch of time."
        )
    return cutoff


def lopsided(share: float, start: str, data: Data) -> list[str]:
    """A warning if equal times, or people who return, leave the holdout far from its share."""
    if 1 / _LOPSIDED < share * (1 - data.holdout) / ((1 - share) * data.holdout) < _LOPSIDED:
        return []
    why = "Equal times, and a person's rows, stay" if data.id else "Equal times stay"
    return [
        f'The holdout begins where "{data.time}" is {start}, and has {share:.0%} of the rows, not '
        f"{data.holdout:.0%}. {why} on one side."
    ]


def sample_of_times(
    work: Workspace, table: Sequence[Part], column: str, held_out: bool
) -> TimeSample:
    """The times of the rows that have weight: those in the holdout, or all."""
    return TimeSample.merged(work.map(partial(_sample, column, held_out), table))


def _gaps(column: str, part: Part) -> int:
    return int(np.count_nonzero(~np.isfinite(times_of(part, column))))


def _sample(column: str, held_out: bool, part: Part) -> TimeSample:
    kept = (part.floats("weight") > 0) & (part.held_out() if held_out else True)
    return TimeSample.of(times_of(part, column)[kept])
