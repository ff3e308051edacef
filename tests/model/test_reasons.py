"""Reasons by feature, against worlds in which each feature's part is known."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from benchmarks import families
from betterworld.batch_scoring import score_file
from betterworld.core.fitting.trees import Booster, joined
from betterworld.core.model.features import Feature
from betterworld.core.model.smooth import Factor, Smooth
from tests.pipeline import train


def fitted(table, folder, **data):
    keys = {"data": {"path": table, "outcome": "y", **data}, "transformation": {"kind": "identity"}}
    return train(keys, folder, audited=False)


def by_feature(parts):
    return pl.DataFrame([{r["feature"]: r["moved"] for r in row} for row in parts["reasons"]])


def test_each_feature_is_given_its_true_part(tmp_path):
    rng, rows = np.random.default_rng(0), 12_000
    debt, income, noise = rng.normal(size=(3, rows))
    late = rng.random(rows) < 0.2
    true = {"debt": -0.8 * debt, "income": 0.4 * income, "late": -1.0 * (late - 0.2)}
    table = pl.DataFrame({"debt": 50 + 9 * debt, "income": income, "late": late, "noise": noise})
    run = fitted(table.with_columns(y=rng.random(rows) < expit(1 + sum(true.values()))), tmp_path)
    parts = run.score(table[:500], explain=True)
    base, typical = parts["base_score"].to_numpy(), parts["typical_score"][0]
    on_logit = by_feature(parts) * pl.Series((logit(base) - logit(typical)) / (base - typical))
    # A slope's standard error is 0.03, and that of the intercept is the same.
    assert logit(typical) == pytest.approx(1, abs=0.1)
    for name, part in {**true, "noise": 0 * noise}.items():
        assert np.sqrt(np.mean((on_logit[name].to_numpy() - part[:500]) ** 2)) < 0.1


def test_reasons_follow_lookups_and_trees_and_survive_a_csv(tmp_path):
    table = families.population("sets", 12_000, 0).drop("truth").rename({"outcome": "y"})
    run, some = fitted(table, tmp_path), table[:60]
    stored = json.loads((run.folder / "model/model.json").read_text())["model"]["real"]
    assert all([stored["base"]["lookups"], stored["base"]["forest"], stored["start_weight"] < 1])
    parts = run.score(some, explain=True)
    assert set(by_feature(parts).columns) == set(table.drop("y").columns)
    assert run.score(some[7:8], explain=True)["reasons"][0].equals(parts["reasons"][7])
    assert run.score(some[:0], explain=True).schema == parts.schema
    some.write_parquet(tmp_path / "in.parquet")
    score_file(run.folder / "model", tmp_path / "in.parquet", tmp_path / "out.csv", explain=True)
    written = [json.loads(text) for text in pl.read_csv(tmp_path / "out.csv")["reasons"]]
    assert written == parts["reasons"].to_list()


def test_an_existing_score_is_its_own_only_reason(tmp_path):
    rng = np.random.default_rng(0)
    score = rng.uniform(0.2, 0.8, 2_000)
    table = pl.DataFrame({"old": score, "y": rng.random(2_000) < score})
    row = fitted(table, tmp_path, score="old").score(pl.DataFrame({"old": [0.7]}), explain=True)
    assert row["reasons"][0].to_list() == [
        {"feature": "old", "moved": pytest.approx(0.2, abs=0.02)}
    ]


def test_a_product_is_split_by_its_shapley_values():
    a, b = Factor(0, "ramp", -1, 1, mean=0.5), Factor(1, "equals", 1, mean=0.25)
    origin, steps = Smooth(1.0, ((a, b),), (8.0,)).contributions(np.float32([[-0.5], [1]]))
    # Alone, a takes 1 to -1 and b takes it to 4. Together they take it to -4.
    assert origin == 2
    assert steps[:, 0].tolist() == [(-2 - 8) / 2, (3 - 3) / 2]


def test_joined_trees_predict_their_weighted_sum_and_their_parts_add_up_to_it():
    rng, rows = np.random.default_rng(0), 4_500
    matrix = np.vstack([rng.normal(size=(2, rows)), np.zeros(rows)]).astype(np.float32)
    label = (rng.random(rows) < expit(matrix[0] + (matrix[1] > 0))).astype(float)
    features, watched = tuple(map(Feature, "abc")), np.arange(rows) % 5 == 0
    booster = Booster(features, matrix, label, np.ones(rows), watched)
    (plain, first), (random, second) = (
        booster.grow(np.zeros(rows), s) for s in ("plain", "random")
    )
    forest = joined([(plain, 0.25), (None, 1.0), (random, 0.5)])
    assert forest.predict(matrix) == pytest.approx(0.25 * first + 0.5 * second, abs=1e-9)
    mean, steps = forest.contributions(matrix)
    assert mean + steps.sum(axis=0) == pytest.approx(forest.predict(matrix), abs=1e-9)
    assert mean == pytest.approx(forest.predict(matrix[:, ~watched]).mean(), abs=1e-9)
    assert not steps[2].any()
