"""`data.folds`: every row is audited, by a model that never saw it.

`benchmarks/folds.py` measures how far that evidence holds for the model that ships.
"""

import tomllib

import numpy as np
import polars as pl
import pytest

import betterworld
from benchmarks.folds import OVERFIT, by_pipeline, by_recipe, drawn
from betterworld.core.sampling.partition import HELD_OUT, deal
from betterworld.report.renderers.terminal import terminal_text
from betterworld.report.wording import RECIPE
from betterworld.schemas.study.data import Dialect
from betterworld.study_template import study_template
from tests.pipeline import train
from tests.report import cases

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


def keys(table, data=None, **sections):
    roles = {"path": table, "outcome": "repaid", "favourable": 1, "score": "old", "folds": 2}
    return {
        "data": roles | (data or {}),
        "transformation": {"kind": "statistical_parity", "by": ["sex"]},
    } | sections


@pytest.mark.parametrize("folds", [2, 3, 7, 10])
def test_each_person_is_in_one_fold_and_each_group_is_shared_out_evenly(folds):
    group = np.random.default_rng(0).integers(3, size=1_001)
    held = np.array([deal(group, 1 / folds, 4, 0, fold=k) == HELD_OUT for k in range(folds)])
    assert (held.sum(axis=0) == 1).all()
    assert np.ptp([np.bincount(group[fold]) for fold in held], axis=0).max() <= 1


def test_a_folds_outcomes_reach_the_shipped_model_and_never_its_own_scores(tmp_path):
    table = cases.applicants(900).with_columns(
        id=pl.int_range(900) // 3,
        weight=1 + pl.int_range(900) % 4,
        repaid=pl.when(pl.int_range(900) % 10 > 0).then("repaid"),
    )
    data = {"id": "id", "weight": "weight", "unobserved": True, "score_is": "favourable"}
    anchored = {"transformation": {"kind": "distribution_parity", "by": ["sex"]}}
    first = train(keys(table, data, **anchored), tmp_path / "first")
    scores, summary = first.table("scores"), first.table("audit/summary")
    assert scores["audited"].all()
    assert summary.select("rows", "folds").row(0) == (810, 2)
    assert (first.table("partition")["split"] == "train").all()
    assert (np.ptp(scores["fold"].to_numpy().reshape(-1, 3), axis=1) == 0).all()

    own = scores["fold"] == 1
    failed = table.with_columns(repaid=pl.col("repaid") * ~(own & (pl.col("id") % 2 == 0)))
    second = train(keys(failed, data, **anchored), tmp_path / "second")
    moved = second.table("scores")["better_world_score"] != scores["better_world_score"]
    assert (moved == ~own).all()
    assert not second.score(table).equals(first.score(table))


def test_each_possible_group_of_a_person_keeps_its_sample(tmp_path):
    woman = 0.1 + 0.8 * (pl.col("sex") == "female")
    table = cases.applicants(900).with_columns(f=woman, m=1 - woman).drop("sex")
    trained = train(keys(table, {"proxies": {"sex": {"female": "f", "male": "m"}}}), tmp_path)
    by_group = trained.table("group_samples")["better_probability"].to_numpy().reshape(-1, 2)
    average = (by_group * table.select("f", "m").to_numpy()).sum(axis=1)
    assert average == pytest.approx(trained.table("samples")["better_probability"].to_numpy())


@pytest.mark.parametrize("draw", [3, 10, 12])
def test_no_claim_is_false_of_an_overfit_model_whose_worst_cells_exceed_its_folds(draw):
    recipe, rng = OVERFIT["a mean for every 60 rows"], np.random.default_rng([20_000, draw])
    assert not any(by_recipe(recipe, rng, 20_000).row(0))


def test_the_bounds_allow_for_patches_that_differ_from_fold_to_fold():
    # The folds' errors cancel here: their pool is bounded by 0.036, and the model is off by 0.038.
    population = drawn("zigzag", np.random.default_rng(0), 50_000, whole=True)
    claims = by_pipeline("zigzag", population, np.random.default_rng([20_000, 0]), 20_000)
    assert not claims["error_at_most"].item()


def test_results_say_that_their_evidence_is_about_the_recipe():
    study = keys(cases.applicants(1_500))
    result = betterworld.fit(study)
    assert result.certificate.folds == 2
    assert "recipe" in repr(result)
    assert RECIPE in terminal_text(result.account, "")
    assert result.html.count(RECIPE) == 2
    swept = betterworld.sweep(study, {"transformation.strength": [1]}, progress=False)
    assert swept.table.drop("variant").equals(result.tables["decisions"])
    assert RECIPE in swept._repr_html_()


def test_the_gate_and_monitor_compare_the_shipped_models_scores(tmp_path):
    table = cases.applicants(1_500)
    cases.run(tmp_path, cases.study(tmp_path, table, {"folds": 2}))
    # Another order deals other folds, and teaches all but the same model.
    again = cases.run(tmp_path, cases.study(tmp_path, table.reverse(), {"folds": 2}))
    drift = pl.read_parquet(again / "audit/drift.parquet").filter(against="current")
    assert not drift["exceeded"].any()
    assert drift.filter(measure="score_movement")["change"].max() < 0.002
    later = betterworld.monitor(tmp_path / "store", cases.applicants(1_500, seed=1))
    assert later.passed
    assert later.certificate.folds is None
    assert "that of the recipe" in later.html


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"time": "income"}, "data.time is set"),
        ({"holdout": 0.3}, "take the place of data.holdout"),
        ({"folds": 1}, "greater than or equal to 2"),
        ({"folds": 10, "id": "id"}, "needs 20 people, and the table has 15"),
    ],
)
def test_folds_that_cannot_be_dealt_are_refused(data, message):
    table = cases.applicants(30).with_columns(id=pl.int_range(30) // 2)
    with pytest.raises(betterworld.InputError, match=message) as refused:
        betterworld.fit(keys(table, data))
    assert refused.value.key == "data.folds"


@pytest.mark.parametrize(("rows", "folds"), [(1_000, 5), (60_000, None)])
def test_init_proposes_folds_for_a_small_table(rows, folds, tmp_path):
    cases.applicants(rows).write_parquet(path := tmp_path / "table.parquet")
    assert (
        tomllib.loads(study_template(str(path), Dialect(), None)[0])["data"].get("folds") == folds
    )
