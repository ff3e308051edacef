import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.cohorts import Cohorts
from betterworld.core.errors import InputError
from betterworld.flows.monitoring import monitor
from tests.operations.lending import applicants
from tests.operations.retraining import retrain
from tests.pipeline import train

ACCOUNTS = pl.DataFrame(
    {"debt": [0, 9, 5, 1, None], "cap": [0, 10, 0, 10, 1], "vip": list("yynnn")}
)


@pytest.mark.parametrize(
    ("rule", "members"),
    [
        ("debt / cap > 0.8", [1, 2]),
        ("NOT (debt / cap > 0.8)", [3]),
        ("debt / cap <> 0.1", [1, 2]),
        ("debt / cap > 5 OR vip = 'y'", [0, 1, 2]),
        ("debt / cap IS NULL", [0, 4]),
        ("COALESCE(debt / cap, 0) < 0.5", [0, 3, 4]),
        ("ROUND(100 * debt / cap) >= 90", [1, 2]),
        ("SQRT(debt - cap) > 0", [2]),
    ],
)
def test_a_step_that_has_no_value_counts_as_missing(rule, members):
    assert np.flatnonzero(Cohorts(named={"it": rule}).encode(ACCOUNTS)[0] == 0).tolist() == members


def test_a_rule_that_nobody_meets_is_refused_in_training_and_auditing(tmp_path):
    keys = {
        "data": {"path": applicants(200).with_columns(p=0.5), "outcome": "repaid"},
        "transformation": {"kind": "identity"},
        "cohorts": {"named": {"rich": "income > 0", "lost": "\"group\" = 'nobody'"}},
    }
    for command in lambda: train(keys, tmp_path), lambda: betterworld.audit(keys, "p"):
        with pytest.raises(InputError, match=r"cohorts.named.lost = .*'nobody'.* matches no row"):
            command()


def test_a_later_month_may_lack_a_named_cohort(tmp_path):
    store, later = tmp_path / "store", tmp_path / "later.parquet"
    retrain(store, applicants(1_500), more='[cohorts.named]\nrich = "income > 1"')
    applicants(500).filter(pl.col("income") <= 1).write_parquet(later)
    monitor(store, later, tmp_path / "out")
    assert "rich" not in pl.read_parquet(tmp_path / "out/audit/cohorts.parquet")["cohort"]
