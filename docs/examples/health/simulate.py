"""Write members.parquet beside this file: an invented health plan. Nobody in it is real.

Both groups have the same need. Group B gets less care for it, and so costs less.
"""

from pathlib import Path

import numpy as np
import polars as pl

HIGH_COST = 10_000
CARE_IN_GROUP_B = 0.65
"""What a member of group B gets, as a share of what a member of group A gets for the same need."""


def members(rows: int = 60_000, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    in_b = random.random(rows) < 0.3
    age = random.integers(18, 90, rows)
    need = 0.5 * (age - 53.5) / 20.8 + random.normal(0, 0.87, rows)

    def yearly_cost() -> np.ndarray:
        full = np.exp(8.4 + 0.9 * need + random.normal(0, 0.6, rows))
        return (full * np.where(in_b, CARE_IN_GROUP_B, 1)).round()

    # Everyone is screened on joining, so the tier is a rough view of need that care cannot skew.
    tier = np.digitize(need + random.normal(0, 0.5, rows), [-0.5, 0.25, 0.9, 1.6]) + 1
    return pl.DataFrame(
        {
            "group": np.where(in_b, "B", "A"),
            "age": age,
            "screening_tier": tier,
            "cost_last_year": yearly_cost(),
            "high_cost": yearly_cost() > HIGH_COST,
            "need": need.round(2),
        }
    )


if __name__ == "__main__":
    members().write_parquet(Path(__file__).with_name("members.parquet"))
