"""Each row is scored once, and the run keeps the scores behind its figures."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.model.trees import Forest
from tests.operations.lending import applicants
from tests.operations.retraining import retrain


def with_a_pocket(rows, seed):
    """Trees are grown only where they find something that a smooth fit cannot."""
    random = np.random.default_rng(seed)
    table = applicants(rows, seed).with_columns(x=random.random(rows), z=random.random(rows))
    pocket = ((pl.col("x") * 4).floor() + (pl.col("z") * 3).floor()) % 2 == 0
    return table.with_columns(pl.when(pocket).then(1).otherwise("repaid").alias("repaid"))


@pytest.mark.parametrize(
    "more", ["[decision]\nshare = 0.5", '[model]\nblind = ["group"]'], ids=["seen", "blind"]
)
def test_a_run_puts_no_row_through_the_same_trees_twice(tmp_path, monkeypatch, more):
    retrain(store := tmp_path / "store", with_a_pocket(3_000, 0), more=more)
    predicted, predict = Counter(), Forest.predict

    def counted(forest, matrix):
        predicted.update((forest.trees, row.tobytes()) for row in matrix.T)
        return predict(forest, matrix)

    monkeypatch.setattr(Forest, "predict", counted)
    made = retrain(store, table := with_a_pocket(3_000, 1), more=more)
    assert made.stages["fit"].facts["trees"]
    assert made.gate.compared_with
    in_the_run = predicted.copy()
    predicted.clear()
    betterworld.load(store / "runs" / made.run).score(table)
    # Explaining a model also takes made-up people, who are no rows of the table.
    own = {row for _, row in predicted}
    times = [count for (_, row), count in in_the_run.items() if row in own]
    assert len(times) >= 3_000
    assert set(times) == {1}


def test_a_run_keeps_the_scores_that_its_model_gives_and_its_audit_used(tmp_path):
    table = with_a_pocket(3_000, 0)
    run = tmp_path / "store/runs" / retrain(tmp_path / "store", table).run
    kept, split = (pl.read_parquet(run / f"{name}.parquet") for name in ("scores", "partition"))
    given = betterworld.load(run).score(table)
    for name in "real_world_score", "better_world_score":
        assert kept[name].to_numpy() == pytest.approx(given[name].to_numpy(), abs=1e-12)
    assert kept["row"].to_list() == list(range(3_000))
    assert set(kept["fold"]) == {0}
    assert kept["audited"].equals(split["split"] == "holdout", check_names=False)
    everyone = (
        pl.read_parquet(run / "audit/groups.parquet").filter(score="audited").row(0, named=True)
    )
    assert everyone["mean_score"] == pytest.approx(
        kept.filter("audited")["better_world_score"].mean()
    )
    assert not list(run.glob("predictions*")) + list(run.glob("unpatched*"))


def test_an_audit_takes_few_rows_that_are_all_of_one_time():
    table = applicants(12).with_columns(p=0.5, on=pl.date(2024, 1, 31))
    data = {"path": table, "outcome": "repaid", "time": "on", "features": []}
    result = betterworld.audit({"data": data, "transformation": {"kind": "identity"}}, "p")
    assert result.tables["summary"]["rows"].to_list() == [12, 12]
