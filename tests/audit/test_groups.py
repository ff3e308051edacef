from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, selection_rate
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from betterworld.core.audit.groups import GroupSums, group_table, skill_columns
from betterworld.core.drift.skill import Predictions, auc
from betterworld.core.groups import Crossed
from betterworld.schemas.audit import GroupAudit
from betterworld.schemas.table import validated
from tests.audit.scored import codebook_for, coins, scored


def table_for(batch, compared=False):
    groups = Crossed(codebook_for(batch.people).coders(batch.people.columns))
    real_world = GroupSums.of(batch, batch.real_score, groups) if compared else None
    sums = GroupSums.of(batch, batch.score, groups)
    table = group_table(sums, real_world, groups.names, 0.05)
    unbounded = dict.fromkeys(["error_at_least", "error_at_most"], pl.lit(None, pl.Float64))
    skill = skill_columns(sums, None, groups.names, 0.05)
    table = table.with_columns(**unbounded).join(skill, "group", "left", maintain_order="left")
    return validated(table, GroupAudit)


@pytest.mark.parametrize("weighted", [False, True])
def test_rates_agree_with_fairlearn_on_adult(weighted):
    adult = pl.read_parquet(files("betterworld.data").joinpath("adult.parquet").read_bytes())
    outcome, race = (adult["income"] == ">50K").to_numpy(), adult["race"].cast(str).to_numpy()
    logit = 0.35 * adult["education_num"] + 0.04 * adult["age"] - 6.5
    score = 1 / (1 + np.exp(-logit.to_numpy()))
    weight = adult["fnlwgt"].to_numpy() * 1.0 if weighted else np.ones(len(score))
    ours = table_for(scored({"race": race}, score, outcome, weight=weight)).filter(threshold=0.3)[
        1:
    ]

    metrics = {
        "real_rate": lambda y, _, sample_weight: selection_rate(y, y, sample_weight=sample_weight),
        "selection_rate": lambda y, s, **weights: selection_rate(y, s >= 0.3, **weights),
        "log_loss_real": log_loss,
        "auc_real": roc_auc_score,
    }
    theirs = MetricFrame(
        metrics=metrics,
        y_true=outcome,
        y_pred=score,
        sensitive_features=race,
        sample_params={name: {"sample_weight": weight} for name in metrics},
    ).by_group
    assert ours["group"].to_list() == [f"race = {name}" for name in theirs.index]
    for name in metrics:
        # Scores in one of 8,192 bins count as tied, which moves only the AUC.
        tolerance = 2e-4 if name == "auc_real" else 1e-9
        assert ours[name].to_numpy() == pytest.approx(theirs[name].to_numpy(), abs=tolerance)
    assert ours["impact_ratio"].min() == pytest.approx(
        demographic_parity_ratio(
            outcome, score >= 0.3, sensitive_features=race, sample_weight=weight
        )
    )


def test_a_fractional_label_counts_as_part_of_each_outcome():
    rng = np.random.default_rng(0)
    score, label = rng.integers(1, 10, 500) / 10, rng.random(500)
    row = table_for(scored({}, score, label, real=label > 0.5)).row(0, named=True)
    split = {"y_true": np.repeat([1, 0], 500), "sample_weight": np.append(label, 1 - label)}
    assert row["auc_better"] == pytest.approx(roc_auc_score(y_score=np.tile(score, 2), **split))
    expected_loss = -np.mean(label * np.log(score) + (1 - label) * np.log(1 - score))
    assert row["log_loss_better"] == pytest.approx(expected_loss)


def test_intervals_hold_the_true_rates_and_ratio():
    rng, held = np.random.default_rng(1), 0
    group = np.arange(600) < 150
    for _ in range(40):
        score = coins(rng, np.where(group, 0.3, 0.5))
        row = (
            table_for(scored({"g": group}, score, score))
            .filter(group="g = true")
            .row(0, named=True)
        )
        held += row["selection_lower"] < 0.3 < row["selection_upper"] and (
            row["impact_lower"] < 0.6 < row["impact_upper"]
        )
    assert held >= 0.95 * 40


def test_a_constant_score_selects_all_or_nobody_and_ranks_like_a_coin():
    table = table_for(scored({"g": np.arange(200) % 2}, np.full(200, 0.5), np.arange(200) < 80))
    assert set(table["auc_real"]) == {0.5}
    columns = "selection_rate", "impact_ratio", "status"
    assert set(table.filter(threshold=0.5).select(columns).rows()) == {(1, 1, "ok")}
    assert set(table.filter(threshold=0.6).select(columns).rows()) == {(0, None, "no reference")}


def test_a_two_row_group_is_marked_and_is_never_the_reference():
    group = np.repeat(["large", "passed over", "tiny"], [100, 100, 2])
    score = np.concatenate([np.tile([0.1, 0.9], 50), np.full(100, 0.1), [0.9, 0.9]])
    table = table_for(scored({"g": group}, score, score > 0.5)).filter(threshold=0.5)[1:]
    assert table["impact_ratio"].to_list() == [1, 0, 2]
    assert table["status"].to_list() == ["ok", "none selected", "few rows"]
    assert table["auc_real"].to_list() == [1, None, None]


@pytest.mark.parametrize("kept", [0.0, 0.4, 1.0])
def test_a_lift_spread_over_everyone_has_not_survived(kept):
    lifted = np.arange(1_000) < 250
    real = np.where(lifted, 0.2, 0.5)
    score = real + kept * 0.3 * lifted + (1 - kept) * 0.3 * 0.25
    batch = scored({"g": lifted}, score, real + 0.3 * lifted, real=real, real_score=real)
    table = table_for(batch, compared=True).filter(threshold=0.5, score="audited")
    assert table["survived"].to_list() == [None, pytest.approx(kept), pytest.approx(kept)]


@pytest.mark.parametrize(
    ("slope", "shift"), [(15, 0), (60, -400), (2, 25), (1, -12), (0.01, 0)], ids=str
)
def test_the_auc_is_right_wherever_the_scores_crowd(slope, shift):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.2, 5_000)
    score, outcome = expit(slope * z + shift), coins(rng, expit(z))
    batch = scored({"g": rng.integers(2, size=5_000)}, score, outcome)
    in_gate = Predictions(batch.person, batch.person * 0, batch.weight, outcome, score)
    exact = roc_auc_score(outcome, score)
    assert table_for(batch)["auc_real"][0] == pytest.approx(exact, abs=1e-4)
    assert auc(in_gate)[0] == pytest.approx(exact)
