"""Split rows by time: the cut-off for holding out the latest rows, and periods for reporting.

Times are numbers throughout. Dates count days from 1970.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask, sums_by
from betterworld.core.columns.values import SECONDS_A_DAY, numbers

MOST_PERIODS = 15
_KEPT_A_BATCH = 1_000
_DAYS_END = 1 - 1e-9
_UNITS = {"1d": "%Y-%m-%d", "1w": "%G-W%V", "1mo": "%Y-%m", "1q": "%Y-Q%q", "1y": "%Y"}


@dataclass(frozen=True)
class TimeSample:
    """A compact summary of a time column: sorted distinct times, each with a count of rows."""

    times: Floats
    counts: Floats

    @classmethod
    def of(cls, times: Floats) -> "TimeSample":
        """Summarise a batch by the first time of each thousandth of it, and its very last. These
        times and their counts are the same in whatever order the batch comes."""
        ordered = np.sort(times)
        picks = np.linspace(0, len(ordered), min(len(ordered), _KEPT_A_BATCH), endpoint=False)
        kept = np.unique(np.append(ordered[picks.astype(np.int64)], ordered[-1:]))
        starts = np.searchsorted(ordered, kept)
        return cls(kept, np.diff(starts, append=len(ordered)).astype(np.float64))

    @classmethod
    def merged(cls, samples: Iterable["TimeSample"]) -> "TimeSample":
        times, counts = zip(*((sample.times, sample.counts) for sample in samples), strict=True)
        kept, place = np.unique(np.concatenate(times), return_inverse=True)
        return cls(kept, sums_by(place, np.concatenate(counts), len(kept)))

    def cutoff(self, share: float) -> float | None:
        """The time that splits off about the latest `share` of rows, leaving some before it. Equal
        times are never parted. None if all are equal."""
        later = 1 - np.cumsum(self.counts)[:-1] / self.counts.sum()
        return float(self.times[1 + np.abs(later - share).argmin()]) if len(later) else None


@dataclass(frozen=True)
class Periods:
    """Consecutive stretches of time, each from its start up to the next one's."""

    starts: Floats
    names: tuple[str, ...]

    @classmethod
    def covering(cls, sample: TimeSample, dates: bool) -> "Periods":
        """At most 15 periods over the sample: the finest calendar unit that fits, or deciles."""
        if dates and len(sample.times):
            moments = pl.from_epoch(
                pl.Series(np.rint(sample.times * SECONDS_A_DAY).astype(np.int64))
            )
            # A table of months has one date in each, and no use for days or weeks.
            monthly = 1 < len(moments) == moments.dt.truncate("1mo").n_unique()
            quarterly = monthly and (moments == moments.dt.truncate("1q")).all()
            for unit, form in [*_UNITS.items()][3 if quarterly else 2 if monthly else 0 :]:
                first, last = moments[[0, -1]].dt.truncate(unit)
                starts = pl.datetime_range(first, last, unit, eager=True)
                if len(starts) <= MOST_PERIODS:
                    return cls(numbers(starts), tuple(starts.dt.strftime(form)))
        if len(sample.times) <= MOST_PERIODS:
            return cls(sample.times, tuple(spelled(time, dates) for time in sample.times))
        shares = np.arange(10) / 10
        cuts = np.unique(
            np.quantile(sample.times, shares, weights=sample.counts, method="inverted_cdf")
        )
        return cls(cuts, tuple(f"from {spelled(time, dates)}" for time in cuts))


@dataclass(frozen=True)
class Period:
    """One period of a monitored model's history, with its first and last time if it has any."""

    name: str
    first: float | None = None
    last: float | None = None
    name_as_part: str = ""
    """Its name if another part of the same month has taken `name`."""

    @classmethod
    def each_of(cls, times: Floats, dates: bool) -> list["Period"]:
        """One period per calendar month in these sorted days or, if not dates, per number."""
        if not dates:
            return [cls(name := spelled(t, dates), t, t, f"from {name}") for t in times]
        months, places = np.unique(times.astype("M8[D]").astype("M8[M]"), return_index=True)
        return [
            cls(str(month), days[0], days[-1] + _DAYS_END, f"from {spelled(days[0], dates)}")
            for month, days in zip(months, np.split(times, places[1:]), strict=True)
        ]

    def holds(self, times: Floats) -> Mask:
        """A mask of the times that fall in this period; all of them if it has no bounds."""
        if self.first is None or self.last is None:
            return np.ones_like(times, np.bool_)
        return np.asarray((times >= self.first) & (times <= self.last))


def spelled(time: float, dates: bool) -> str:
    """Format a time as text: an ISO date if it counts days from 1970, or else a plain number."""
    return str(_moment(time)).removesuffix(" 00:00:00") if dates else f"{time:.15g}"


def parsed(text: str, dates: bool) -> float:
    """Parse an ISO date into days from 1970, or else a plain number. It undoes `spelled`."""
    return (datetime.fromisoformat(text) - _moment(0)) / timedelta(days=1) if dates else float(text)


def _moment(days: float) -> datetime:
    return datetime.fromisoformat("1970-01-01") + timedelta(seconds=round(days * SECONDS_A_DAY))
