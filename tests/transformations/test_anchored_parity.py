"""Distribution parity and selection parity, on people whom training never saw."""

import json

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.errors import InputError
from tests.transformations.anchored_world import applicants, findings, fitted, rates, study

TRAIN, NEW = applicants(12_000), applicants(40_000, seed=1)
FROM_TRUTH = {"score": "truth"}
SAME = {"kind": "distribution_parity", "by": "group"}
AT_LEAST = {"kind": "selection_parity", "by": "group", "ratio": 0.8}
BLIND = {"blind": ["group"]}
# A rate of 0.3 among 3,600 training rows has a relative error of 0.025, and new rows add 0.012.
RATIO_NOISE = 0.07


def better(trained, people=NEW):
    return trained.score(people)["better_world_score"].to_numpy()


def mean_of(score, group, people=NEW):
    return score[people["group"] == group].mean()


def test_distribution_parity_selects_alike_at_every_share_and_keeps_each_groups_order(tmp_path):
    scores = fitted(tmp_path, TRAIN, SAME).score(NEW)
    for share in (0.1, 0.5, 0.9):
        a, b = rates(NEW, scores["better_world_score"], share)
        # Four standard errors of a difference between 5,400 and 3,600 training rows.
        assert a == pytest.approx(b, abs=4 * np.sqrt(share * (1 - share) / 2_160))
    for _, group in scores.with_columns(NEW["group"]).sort("real_world_score").group_by("group"):
        assert (group["better_world_score"].diff().drop_nulls() > 0).all()


@pytest.mark.parametrize(
    ("keys", "a", "b"),
    [
        ({}, "a", "a"),
        ({"reference": {"group": "b"}}, "b", "b"),
        ({"target": "overall"}, "all", "all"),
        ({"target": 0.7}, 0.7, 0.7),
        ({"strength": 0.5}, "a", "half"),
    ],
)
def test_its_keys_choose_the_target(tmp_path, keys, a, b):
    truth, score = NEW["truth"].to_numpy(), better(fitted(tmp_path, TRAIN, SAME | keys, FROM_TRUTH))
    means = {"a": mean_of(truth, "a"), "b": mean_of(truth, "b"), "all": truth.mean(), 0.7: 0.7}
    means["half"] = (means["a"] + means["b"]) / 2
    # Three standard errors of a rate among 3,600 rows.
    found = mean_of(score, "a"), mean_of(score, "b")
    assert found == pytest.approx((means[a], means[b]), abs=0.025)


def test_groups_are_matched_only_within_their_stratum(tmp_path):
    train, new = (t.with_columns(able=pl.col("skill") + pl.col("noise") > 0) for t in (TRAIN, NEW))
    score = better(fitted(tmp_path, train, SAME | {"within": "able"}, FROM_TRUTH), new)
    means = new.select("able", "group", score=score).group_by("able", "group").mean()
    low_a, low_b, high_a, high_b = means.sort("able", "group")["score"]
    assert (low_b, high_b) == pytest.approx((low_a, high_a), abs=0.02)
    assert high_b > low_a + 0.15


def test_a_model_holds_nothing_of_a_tiny_group_and_an_unrecorded_one_sets_no_target(tmp_path):
    row, group = pl.int_range(pl.len()), pl.col("group")
    renamed = pl.when(row < 8).then(pl.lit("rare")).when(pl.col("skill") > 1).then(pl.lit("?"))
    trained = fitted(tmp_path, TRAIN.with_columns(group=renamed.otherwise(group)), SAME, FROM_TRUTH)
    assert trained.stages["learn"].facts.target_set_by == ("group = a",)
    assert findings(trained)["ranked_with_others"].figures["groups"] == ["group = rare"]
    stored = json.loads((tmp_path / "model/model.json").read_text())["model"]["correction"]
    # Its curve is that of everyone together, and no curve has more than a knot for ten people.
    knots = sorted(len(scores) - 2 for scores, _ in stored["curves"][:-1])
    assert knots[1:] == [200] * 3
    assert 0 < knots[0] <= (TRAIN["skill"] > 1).sum() / 10


def test_a_score_with_few_values_is_said_to_fall_short(tmp_path):
    coarse = TRAIN.with_columns((pl.col("truth") * 3).floor() / 3 + 0.16)
    assert (
        findings(fitted(tmp_path, coarse, SAME, FROM_TRUTH))["tied_scores"].figures["share"] > 0.3
    )


@pytest.mark.parametrize("model", [{}, BLIND], ids=["aware", "blind"])
@pytest.mark.parametrize(
    "rule",
    [
        {"share": 0.4},
        {"threshold": 0.5},
        {"share": 0.4, "select": "lowest"},
        {"threshold": 0.35, "select": "lowest"},
    ],
    ids=str,
)
def test_selection_parity_reaches_its_ratio_and_goes_no_further(tmp_path, rule, model):
    trained = fitted(tmp_path, TRAIN, AT_LEAST, FROM_TRUTH, decision=rule, model=model)
    before, after = (rates(NEW, score, **rule) for score in (NEW["truth"], better(trained)))
    assert before.min() / before.max() < 0.6
    assert after.min() / after.max() == pytest.approx(0.8, abs=RATIO_NOISE)


def test_among_four_groups_it_loses_almost_nothing_against_the_best_rule(tmp_path):
    train, new = (applicants(rows, rows, (0.4, 0.3, 0.2, 0.1)) for rows in (16_000, 60_000))
    score = better(fitted(tmp_path, train, AT_LEAST, FROM_TRUTH, decision={"share": 0.4}), new)
    found, truth = rates(new, score, 0.4), new["truth"].to_numpy()
    reached = found.min() / found.max()
    assert reached == pytest.approx(0.8, abs=0.1)
    # The best rule gives each group a cut-off of its own, held between two rates.
    groups = [np.sort(truth[new["group"] == name])[::-1] for name in "abcd"]
    best = 0
    for top in np.linspace(0.4, 0.5, 101):
        floors = [round(reached * top * len(group)) for group in groups]
        free = np.concatenate(
            [g[n : round(top * len(g))] for g, n in zip(groups, floors, strict=True)]
        )
        if 0 <= (left := 24_000 - sum(floors)) <= len(free):
            forced = sum(group[:n].sum() for group, n in zip(groups, floors, strict=True))
            best = max(best, forced + np.sort(free)[::-1][:left].sum())
    ours, unconstrained = (truth[np.argsort(-s)[:24_000]].sum() for s in (score, truth))
    assert best - ours < 0.25 * (unconstrained - best)


def test_the_groups_whose_selection_is_worth_most_keep_more_of_it(tmp_path):
    train, new = (applicants(rows, rows, (0.4, 0.3, 0.3)) for rows in (12_000, 40_000))
    train, new = (t.with_columns(worth=1.0 + (pl.col("group") == "b")) for t in (train, new))

    def value(name, **amounts):
        decision = {"share": 0.4, **amounts}
        score = better(fitted(tmp_path / name, train, AT_LEAST, FROM_TRUTH, decision=decision), new)
        found = rates(new, score, 0.4)
        assert found.min() / found.max() == pytest.approx(0.8, abs=RATIO_NOISE)
        return (new["truth"] * new["worth"]).to_numpy()[np.argsort(-score)[:16_000]].sum()

    assert value("amounts", gain="worth") > 1.01 * value("counts")


def test_a_score_that_meets_the_ratio_is_left_alone(tmp_path):
    keys = AT_LEAST | {"ratio": 0.3}
    trained = fitted(tmp_path, TRAIN, keys, FROM_TRUTH, decision={"share": 0.4})
    scores = trained.score(NEW)
    assert scores["better_world_score"].equals(scores["real_world_score"])
    assert findings(trained)["ratio_already_met"].severity == "note"


def test_a_ratio_out_of_reach_is_reported_with_how_far_it_got(tmp_path):
    # Many people share each score, so a shift moves whole blocks across the cut-off.
    table = TRAIN.with_columns((pl.col("truth") * 8).floor() / 8 + 0.05)
    keys, rule = AT_LEAST | {"ratio": 0.99}, {"threshold": 0.75}
    trained = fitted(tmp_path, table, keys, FROM_TRUTH, decision=rule)
    found, short = rates(table, better(trained, table), **rule), findings(trained)
    reached = short["ratio_not_reached"].figures["reached"]
    assert reached == pytest.approx(found.min() / found.max(), abs=0.03)
    assert reached > short["ratio_not_reached"].figures["before"]


def test_a_threshold_that_selects_nobody_is_not_said_to_meet_the_ratio(tmp_path):
    trained = fitted(tmp_path, TRAIN, AT_LEAST, FROM_TRUTH, decision={"threshold": 1})
    assert list(findings(trained)) == ["no_ratio_to_set"]


def test_the_belief_that_all_are_equal_asks_for_distribution_parity():
    def codes(keys):
        worldview = {"belief": "all_equal", "reason": "Talent is spread evenly."}
        return [f.code for f in betterworld.check(study(TRAIN, keys, worldview=worldview)).findings]

    assert codes(SAME) == []
    assert codes(SAME | {"kind": "statistical_parity"}) == ["distributions_left_unequal"]


def test_a_construct_that_differs_by_group_refutes_that_belief(tmp_path):
    worldview = {"belief": "all_equal", "reason": "We assume so.", "construct_columns": ["skill"]}
    trained = fitted(tmp_path, TRAIN.head(3_000), SAME, FROM_TRUTH, True, worldview=worldview)
    assert "groups_not_equal" in findings(trained)


def test_selection_parity_needs_a_decision(tmp_path):
    with pytest.raises(InputError, match=r"Add a \[decision\]"):
        fitted(tmp_path, TRAIN, AT_LEAST)


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    return fitted(folder, TRAIN, AT_LEAST, audited=True, decision={"share": 0.4}, model=BLIND)


def test_a_blind_model_neither_needs_nor_reads_the_group(blind):
    some = NEW.head(2_000)
    score = better(blind, some.drop("group"))
    assert (score == better(blind, some.with_columns(pl.col("group").reverse()))).all()
    assert score[7] == better(blind, some.row(7, named=True))[0]


def test_it_says_how_well_the_group_is_predicted_by_what_and_who_changes_order(blind):
    found = findings(blind)
    # Means that are √(2² + 0.8²) apart give an AUC of 0.936.
    assert found["group_predicted"].figures["auc"] == pytest.approx(0.936, abs=0.01)
    assert found["group_predicted"].figures["columns"][:2] == ["area", "skill"]
    assert found["order_changed"].figures["far"] > 0.1


def test_the_reasons_of_a_blind_correction_add_up_to_the_score_that_is_used(blind):
    scores = blind.score(NEW.head(500), explain=True)
    moved = pl.col("reasons", "correction_reasons").list.eval(pl.element().struct["moved"])
    parts = moved.list.sum(), "typical_score", "typical_correction", "calibration"
    total = scores.select(pl.sum_horizontal(*parts)).to_series()
    np.testing.assert_allclose(total, scores["better_world_score"], atol=1e-9)
    first = scores["correction_reasons"].list.first().struct["feature"]
    assert (first == "area").mean() > 0.7


def test_training_rows_are_anchored_out_of_fold_and_the_holdout_at_the_model(blind):
    scores, shipped = blind.table("scores"), blind.score(TRAIN)["better_world_score"]
    assert (scores["audited"] == (scores["fold"] == 0)).all()
    assert ((scores["better_world_score"] == shipped) == scores["audited"]).all()
