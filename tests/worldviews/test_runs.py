import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.worldviews import EXAMPLE, gaps_at_equal_need, members
from betterworld import InputError
from tests.pipeline import train
from tests.worldviews.audited import row


@pytest.fixture(scope="module")
def health(tmp_path_factory):
    """The manual's example, from its own two files."""
    folder = Path(shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "health"))
    runpy.run_path(str(folder / "simulate.py"), run_name="__main__")
    return folder / "study.toml", train(folder / "study.toml", folder / "run")


def test_the_health_example_closes_four_fifths_of_the_gap_at_equal_need(health):
    real, better = gaps_at_equal_need(health[1].score, members(100_000, seed=1_000))
    assert (real < 0).all()
    assert np.abs(better).mean() <= 0.2 * np.abs(real).mean()


def test_the_health_example_finds_what_the_manual_says(health):
    table = health[1].table("audit/worldviews")
    assert row(table, "structural_bias", target="outcome")["finding"] == "supported"
    assert row(table, "all_equal")["finding"] == "supported"
    assert row(table, "non_discrimination", world="real")["finding"] == "refuted"
    assert row(table, "non_discrimination", world="better")["finding"] == "supported"
    assert set(table.filter(measure="direct_discrimination")["finding"]) == {"supported"}
    assert table.filter(measure="rows")["group"].to_list() == ["group = A", "group = B"]
    assert not health[1].warnings


def test_the_model_never_reads_the_construct(health):
    people = members(100, seed=1)
    assert health[1].score(people.drop("need")).equals(health[1].score(people))


def small_study(people, data=None, **worldview):
    return {
        "data": {"path": "members.parquet", "outcome": "high_cost", "favourable": 1} | (data or {}),
        "transformation": {"kind": "statistical_parity", "by": [people.columns[0]]},
        "worldview": {"belief": "structural_bias", "reason": "Costs follow care."} | worldview,
    }


def trained_on(people, keys, folder):
    return train(keys | {"data": keys["data"] | {"path": people}}, folder)


@pytest.mark.parametrize("observed", ["cost_last_year", "high_cost"])
def test_an_observed_column_need_not_be_a_feature(tmp_path, observed):
    people = members(2_000)
    keys = small_study(
        people, {"features": []}, construct_columns="need", observed_columns=observed
    )
    trained = trained_on(people, keys, tmp_path)
    table = trained.table("audit/worldviews")
    assert row(table, "unit", source="observed")["note"].startswith(observed)
    assert row(table, "mean_gap", source="observed")["value"] < 0


def test_the_outcome_cannot_stand_for_the_construct(tmp_path):
    people = members(200)
    with pytest.raises(InputError, match="lists the outcome"):
        trained_on(people, small_study(people, construct_columns="high_cost"), tmp_path)
