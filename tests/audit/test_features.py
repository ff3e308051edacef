"""Each input's importance and shape, in a world where they are known, and as they are shown."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.model.test_monotone import keys, world
from tests.pipeline import train


def test_importance_and_shape_are_those_of_the_truth(tmp_path):
    rng, rows = np.random.default_rng(0), 12_000
    late, noise, group = (
        rng.integers(0, 3, rows),
        rng.normal(size=rows),
        rng.choice(["a", "b"], rows),
    )
    by_late = np.array([1.5, 0.0, -1.0])
    outcome = rng.random(rows) < expit(by_late[late] - 0.6 * (group == "b"))
    people = pl.DataFrame({"late": late, "noise": noise, "group": group, "y": outcome})
    study = {
        "data": {"path": people, "outcome": "y", "features": ["late", "noise"]},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["group"]},
    }
    table = train(study, tmp_path).table("audit/features")
    each = table.unique("feature", keep="first", maintain_order=True)
    assert each["feature"].to_list() == ["late", "group", "noise"]
    true = expit(by_late[:, None] - np.array([0, 0.6]))
    # A rate has a standard error of 0.01 in the fit, and as much again in the sample.
    assert each["importance"][0] == pytest.approx(abs(true - true[:, None]).mean(), abs=0.03)
    assert each["accuracy"][0] == pytest.approx(2 * true.var(axis=0).mean(), abs=0.025)
    assert each["importance"][2] < 0.02
    shape = table.filter(feature="late")["moved"].to_numpy()
    assert shape == pytest.approx(true.mean(axis=1) - true.mean(), abs=0.04)


def test_a_constrained_columns_shape_keeps_to_its_constraint(tmp_path):
    table = train(keys(world(0)), tmp_path).table("audit/features")
    for column, sign in {"income": 1, "arrears": -1}.items():
        assert (sign * np.diff(table.filter(feature=column)["moved"]) >= 0).all()


def test_a_table_too_small_to_show_any_value_has_an_empty_one(tmp_path):
    assert train(keys(world(0, 36), monotone={}), tmp_path).table("audit/features").is_empty()
