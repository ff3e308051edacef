"""Write applicants.parquet beside this file: an invented lender's loans. Nobody in it is real.

Defaults depend on income and debt alone. Group B earns less, and lives in poorer areas. The
lender's probability of default never reads the group, but does lean on the area.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit


def applicants(
    rows: int = 40_000, seed: int = 0, income_gap: float = 0.2, lean: float = 0.4
) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    in_b = random.random(rows) < 0.3
    income, debt, area = (random.normal(mean, 1, rows) for mean in (-income_gap * in_b, 0, in_b))
    risk = -1.7 - 0.8 * income + 0.7 * debt
    return pl.DataFrame(
        {
            "group": np.where(in_b, "B", "A"),
            "age": random.integers(21, 70, rows),
            "income": income.round(3),
            "debt": debt.round(3),
            "area": area.round(3),
            "pd": expit(risk + lean * (area - 0.3)).round(4),
            "defaulted": random.random(rows) < expit(risk),
        }
    )


if __name__ == "__main__":
    applicants().write_parquet(Path(__file__).with_name("applicants.parquet"))
