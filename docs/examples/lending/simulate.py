"""Write applicants.parquet beside this file: an invented lender's loans. Nobody in it is real.

Group B defaults more often at the same income and debt, for reasons that the table does not hold.
The lender's probability of default never reads the group.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit


def applicants(rows: int = 40_000, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    in_b = random.random(rows) < 0.3
    income, debt = random.normal(-0.25 * in_b), random.normal(size=rows)
    risk = -1.7 - 0.8 * income + 0.7 * debt
    return pl.DataFrame(
        {
            "group": np.where(in_b, "B", "A"),
            "age": random.integers(21, 70, rows),
            "amount": np.exp(random.normal(9 + 0.2 * income, 0.4)).round(-2),
            "pd": expit(risk).round(4),
            "defaulted": random.random(rows) < expit(risk + 0.4 * (in_b - 0.3)),
        }
    ).with_columns(margin=(0.12 * pl.col("amount")).round(), exposure=pl.col("amount") / 2)


if __name__ == "__main__":
    applicants().write_parquet(Path(__file__).with_name("applicants.parquet"))
