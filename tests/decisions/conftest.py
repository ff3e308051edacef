import numpy as np
import polars as pl
import pytest
from scipy.special import expit


def applicants(rows, seed=0):
    """Group B defaults more often at the same income and debt, which `pd` does not know."""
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


@pytest.fixture(scope="session")
def loans():
    return applicants(4_000)


@pytest.fixture
def study(loans, tmp_path):
    """`study(table, data={...})` gives the lender's study, with these keys added to sections."""

    def made(table=loans, **changes):
        table.write_parquet(path := tmp_path / "loans.parquet")
        keys = {
            "data": {
                "path": str(path),
                "outcome": "defaulted",
                "favourable": False,
                "score": "pd",
                "score_is": "unfavourable",
            },
            "transformation": {"kind": "statistical_parity", "by": ["group"]},
            "decision": {"share": 0.7, "gain": "margin", "loss": "exposure"},
        }
        for section, more in changes.items():
            merged = None if more is None else keys.get(section, {}) | more
            keys[section] = merged and {k: v for k, v in merged.items() if v is not None}
        return {section: given for section, given in keys.items() if given is not None}

    return made
