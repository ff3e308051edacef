"""The fit against known truth."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from benchmarks import gains, worlds
from betterworld import BetterworldWarning
from tests.pipeline import train


def fitted(table, folder, from_score=False, **sections):
    keys = worlds.study(table.drop("truth", strict=False), from_score=from_score)
    for name, more in sections.items():
        keys[name] = more if name == "transformation" else keys.get(name, {}) | more
    return train(keys, folder, audited=False)


def better(run, people):
    return run.score(people)["better_world_score"].to_numpy()


def test_from_features_it_keeps_over_half_of_its_gain_on_lightgbm():
    # `make accuracy` asks the same in eight more worlds, and on Adult.
    assert gains.ratios_to_lightgbm("pairwise")[0] < (1 + gains.RATIOS["pairwise"][0]) / 2


def test_from_a_score_it_keeps_over_half_of_its_gain_on_the_cohorts(tmp_path):
    table, test = (
        worlds.population("pairwise", 133_333),
        worlds.population("pairwise", 100_000, 0, 1),
    )
    run, truth = fitted(table, tmp_path, True), worlds.better_truth(test)
    # Textbook patching and MCGrad, given the cohorts, leave 0.04 here, and we leave 0.02.
    assert worlds.errors(test, better(run, test), truth)["worst_cohort"] < 0.03


@pytest.mark.parametrize("rows", [1_000, 40_000])
def test_a_true_score_is_left_nearly_alone(rows, tmp_path):
    table = worlds.population("pairwise", rows, law=2).with_columns(old_score="truth")
    run = fitted(table, tmp_path, True, transformation={"kind": "identity"})
    # Estimating d parameters from n rows costs about √(d / 4n). Of 450, at most six may act.
    assert np.std(better(run, table) - table["truth"].to_numpy()) < np.sqrt(6 / (4 * 0.75 * rows))
    assert run.stages["fit"].facts.patches == 0


def test_a_pocket_deeper_than_the_listed_cohorts_is_found(tmp_path):
    people = worlds.population("none", 40_000)
    inside = people.select(
        (pl.col("gender") == "g0") & (pl.col("tenure") == "t1") & (pl.col("sector") == "s2")
    ).to_numpy()[:, 0]
    truth = expit(logit(people["truth"].to_numpy()) + 1.0 * inside)
    outcome = np.random.default_rng(0).random(len(truth)) < truth
    table = people.with_columns(old_score="truth", outcome=outcome)
    run = fitted(table, tmp_path, True, transformation={"kind": "identity"})
    # The pocket has 900 training rows, so 0.045 is three standard errors. It is 0.19 off.
    assert np.mean((better(run, table) - truth)[inside]) == pytest.approx(0, abs=0.045)


def test_patches_mend_a_cohort_that_no_shift_or_slope_can(tmp_path):
    rng, rows = np.random.default_rng(1), 60_000
    score, side = rng.uniform(0.2, 0.8, rows), rng.choice(["a", "b"], rows)
    truth = score + np.where(side == "a", 0.15, -0.15) * np.sign(np.sin(10 * np.pi * score))
    table = pl.DataFrame({"side": side, "score": score, "y": rng.random(rows) < truth})
    keys = {
        "data": {"path": table, "outcome": "y", "score": "score"},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["side"]},
    }
    run = train(keys, tmp_path)
    before, after = (worlds.errors(table, s, truth, ["side"]) for s in (score, better(run, table)))
    assert before["worst_cohort"] == pytest.approx(0.15, abs=0.001)
    assert after["worst_cohort"] < 0.05
    assert run.stages["audit"].facts.verdict != "fail"


def test_on_adult_parity_by_sex_closes_the_gap_in_held_out_scores(tmp_path):
    run, people = (
        train("data/adult.toml", tmp_path, audited=False),
        pl.read_parquet("data/adult.parquet"),
    )
    with pytest.warns(BetterworldWarning, match="native_country.*too rarely, in 1 row"):
        scores = run.score(people)
    held = people.hstack(scores).filter(run.table("partition")["split"] == "holdout")
    better_means, real_means = (
        worlds.rates(held, "sex", f"{w}_world_score") for w in ("better", "real")
    )
    assert better_means["Female"] == pytest.approx(better_means["Male"], abs=0.02)
    assert real_means == pytest.approx({"Female": 0.109, "Male": 0.304}, abs=0.01)


@pytest.mark.parametrize("from_score", [False, True])
def test_weights_undo_a_sample_that_was_drawn_on_the_outcome(from_score, tmp_path):
    people = worlds.population("none", 40_000)
    kept = people.filter((pl.col("outcome") == 0) | (pl.int_range(pl.len()) % 4 == 0))
    table = kept.with_columns(w=1e-3 * (1 + 3 * pl.col("outcome")))
    run = fitted(
        table, tmp_path, from_score, data={"weight": "w"}, transformation={"kind": "identity"}
    )
    # Unweighted, the mean would be about 0.22. Its standard error is 0.004.
    assert better(run, people).mean() == pytest.approx(people["truth"].mean(), abs=0.016)


def test_repeating_each_person_adds_no_false_confidence(tmp_path):
    people = worlds.population("none", 1_000).with_columns(old_score="truth").with_row_index("who")
    run = fitted(
        pl.concat([people] * 30),
        tmp_path,
        True,
        data={"id": "who"},
        transformation={"kind": "identity"},
    )
    assert np.std(better(run, people) - people["truth"].to_numpy()) < np.sqrt(6 / (4 * 750))


@pytest.mark.parametrize("from_score", [False, True])
def test_a_blind_model_neither_needs_nor_uses_the_column(from_score, tmp_path):
    table = worlds.population("pairwise", 20_000)
    run = fitted(table, tmp_path, from_score, model={"blind": ["community"]})
    scores = better(run, table.drop("community"))
    assert np.array_equal(scores, better(run, table.with_columns(community=pl.lit("c4"))))
    assert scores.mean() == pytest.approx(
        run.table("samples")["better_probability"].mean(), abs=0.01
    )
    assert any("learns it from the better-world samples" in warning for warning in run.warnings)


def test_a_blind_column_that_the_correction_does_not_read_costs_it_nothing(tmp_path):
    table = worlds.population("pairwise", 20_000)
    run = fitted(table, tmp_path, model={"blind": ["gender"]})
    scored = table.with_columns(score=better(run, table.drop("gender")))
    assert np.ptp(list(worlds.rates(scored, "community", "score").values())) < 0.02


@pytest.mark.parametrize(
    ("score", "expected"),
    [([0.0, 0.0], [0.5, 0.5]), ([0.0, 1.0], [0.2, 0.8]), ([1.0, 0.0], [0.2, 0.8])],
)
def test_a_score_of_only_zeros_and_ones_becomes_the_rates_behind_it(score, expected, tmp_path):
    side = np.arange(8_000) % 2
    outcome = np.random.default_rng(0).random(len(side)) < np.array([0.2, 0.8])[side]
    table = pl.DataFrame({"s": np.array(score)[side], "y": outcome})
    keys = {
        "data": {"path": table, "outcome": "y", "score": "s", "score_is": "favourable"},
        "transformation": {"kind": "identity"},
    }
    assert better(train(keys, tmp_path), table[:2]) == pytest.approx(expected, abs=0.03)


def test_with_no_features_each_group_gets_its_corrected_rate(tmp_path):
    table = worlds.population("pairwise", 8_000)
    run = fitted(table, tmp_path, data={"features": []}, cohorts={"columns": []})
    highest = max(worlds.rates(table, "community", "outcome").values())
    assert better(run, table.select("community")) == pytest.approx(highest, abs=0.04)


def test_thousands_of_cohorts_are_each_shrunk_as_the_ideal_estimator_would(tmp_path):
    rng, branches, each = np.random.default_rng(0), 2_000, 40
    branch = np.repeat(np.arange(branches), each)
    truth = expit(rng.normal(0, 0.5, branches))[branch]
    table = pl.DataFrame({"branch": branch, "y": rng.random(len(truth)) < truth})
    keys = {
        "data": {"path": table, "outcome": "y", "features": [], "categorical": ["branch"]},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["branch"]},
    }
    score = better(train(keys, tmp_path, audited=False), table)
    # The posterior's own spread, from the prior and 30 training rows a branch.
    ideal = (1 / truth.var() + 0.75 * each / np.mean(truth * (1 - truth))) ** -0.5
    assert np.std(score - truth) == pytest.approx(ideal, rel=0.08)
