"""Read `data.time`: where the holdout begins, and the periods that an audit covers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.core.periods import Period, TimeSample
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part

_LOPSIDED = 2.5
"""The factor by which the odds of being held out may differ from `data.holdout` unremarked."""
_MOST_NUMBERED_PERIODS = 60


def times_of(part: Part, column: str) -> Floats:
    """Each row's time, with dates in days from 1970."""
    return numbers(part.people([column]).to_series())


def require_times(work: Workspace, table: Sequence[Part], column: str) -> None:
    """Refuse a table in which some rows have no time."""
    if gaps := sum(work.map(partial(_gaps, column), table)):
        raise InputError(
            f'Time column "{column}" has no value in {counted(gaps, "row")}. Fill them in, or '
            "remove those rows.",
            key="data.time",
            column=column,
        )


def cutoff_of(latest: Sequence[TimeSample], holdout: float, time: str, person: str | None) -> float:
    """The time at which the holdout begins, from samples of each person's latest time."""
    if (cutoff := TimeSample.merged(latest).cutoff(holdout)) is None:
        whose = f'every "{person}" has its latest row' if person else "every row is"
        raise InputError(
            f'By "{time}", {whose} at the same time, so there are no later people to hold '
            "out. Remove data.time, or bring a longer stretch of time.",
            key="data.time",
            column=time,
        )
    return cutoff


def lopsided(
    share: float, start: str, holdout: float, time: str, person: str | None
) -> list[Finding]:
    """Warn if tied times or returning people make a time-based holdout far from the size asked."""
    if 1 / _LOPSIDED < share * (1 - holdout) / ((1 - share) * holdout) < _LOPSIDED:
        return []
    figures = {"start": start, "share": share, "holdout": holdout, "id": person}
    return [Finding.of("lopsided_holdout", time, **figures)]


def sample_of_times(work: Workspace, table: Sequence[Part], column: str) -> TimeSample:
    """Sample the time column over the rows that are audited and have a positive weight."""
    return TimeSample.merged(work.map(partial(_sample, column), table))


def periods_in(work: Workspace, table: Sequence[Part], column: str, dates: bool) -> list[Period]:
    """List the periods that audited rows cover; empty if numeric times have too many values."""
    times = np.unique(np.concatenate([*work.map(partial(_distinct, column, dates), table)]))
    return Period.each_of(times, dates) if dates or len(times) <= _MOST_NUMBERED_PERIODS else []


def _distinct(column: str, dates: bool, part: Part) -> Floats:
    times = times_of(part, column)[part.numbers("audited")]
    return np.unique(np.floor(times)) if dates else np.unique(times)[: _MOST_NUMBERED_PERIODS + 1]


def _gaps(column: str, part: Part) -> int:
    return int(np.count_nonzero(~np.isfinite(times_of(part, column))))


def _sample(column: str, part: Part) -> TimeSample:
    kept = (part.floats("weight") > 0) & part.numbers("audited")
    return TimeSample.of(times_of(part, column)[kept])
