"""False alarms and power over simulated years: `python -m benchmarks.monitoring [YEARS]`.

Each month goes through the audit's own sums and bounds, and each year through `over_time`.
"""

import sys

import numpy as np
import polars as pl

from betterworld.core.audit.calibration import Standard, WorldAudit
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from betterworld.core.drift.over_time import SKETCH_SIZE, over_time
from betterworld.core.holdout import Scored

STANDARD = Standard(alpha=0.05, gamma=0.01, beta=0.05, withheld="upper bounds are not needed")
LEVELS = Levels.for_alpha(STANDARD.alpha)
COLUMNS = {"group": ("a", "b"), "region": ("north", "south", "west"), "branch": ("large", "small")}
COHORTS = Cohorts(tuple(Categories(name, values) for name, values in COLUMNS.items()))
SMALL, SMALL_ROWS = "branch = small", 150


def month(random, rows, bias=0.0, small_bias=None):
    """New people, whose score is too high by `bias`. The first 150 are in the small branch.

    True chances lie around one half, where outcomes are noisiest.
    """
    small = np.arange(rows) < SMALL_ROWS
    people = {name: random.choice(COLUMNS[name], rows) for name in ("group", "region")}
    people["branch"] = np.where(small, "small", "large")
    chance, ones = random.uniform(0.25, 0.75, rows), np.ones(rows)
    score = chance + np.where(small, bias if small_bias is None else small_bias, bias)
    outcome, person = (random.random(rows) < chance) * 1.0, random.integers(2**62, size=rows)
    return Scored(pl.DataFrame(people), person, ones, ones, outcome, outcome, score, score)


def audited(rows):
    """The columns of a period's history that `over_time` reads."""
    sums = CohortSums.of(rows, COHORTS, LEVELS)
    cohorts = WorldAudit(sums, COHORTS.names, LEVELS, STANDARD, "better").tables()["cohorts"]
    sketch = np.unique(rows.person)[:SKETCH_SIZE].tobytes()
    return cohorts.with_columns(off_alone_by=pl.col("off_by") * pl.col("off"), sketch=sketch)


def history(months):
    """The history of these audited months, which are named from "1" on."""
    named = (one.with_columns(period=pl.lit(str(n))) for n, one in enumerate(months, 1))
    return over_time(pl.concat(named), STANDARD)


def false_alarms(years, bias):
    random = np.random.default_rng(1)
    each = (history(audited(month(random, 5_000, bias)) for _ in range(12)) for _ in range(years))
    alarms = sum(year["off"].any() for year in each)
    print(f"Every score too high by {bias}: some cohort is off in {alarms} of {years} years")


def power(years, rows):
    random, named, alone = np.random.default_rng(2), np.zeros(6), np.zeros(6)
    for _ in range(years):
        own = history(audited(month(random, rows, small_bias=0.2)) for _ in range(6))
        own = own.filter(cohort=SMALL)
        named += np.maximum.accumulate(own["off"].to_numpy())
        alone += np.maximum.accumulate(own["off_alone_by"].to_numpy() > 0)
    print(
        f"{SMALL_ROWS} of {rows:,} rows off by 0.2: share of {years} years named by months 1 to 6"
    )
    print("  with the history", (named / years).round(3))
    print("  each month alone", (alone / years).round(3))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    false_alarms(count, STANDARD.alpha)
    power(min(count, 200), 16_000)  # The branch is below γ, so no month can judge it alone.
    power(min(count, 200), 5_000)
