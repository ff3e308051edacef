from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from betterworld.core.drift.skill import Predictions, measured, skill_changes
from tests.operations.lending import applicants, current
from tests.operations.retraining import FROM_SCORE, drift_of, retrain, scored, shuffled

NAMES = [f"group {code}" for code in range(8)]


def predictions(random, people, repeats=1, shift=0.0):
    score = (1 / (1 + np.exp(shift - random.normal(0, 1.2, people)))).round(2).clip(0.01, 0.99)
    shares = 0.6 ** np.arange(len(NAMES))
    columns = (
        np.arange(people),
        random.choice(len(NAMES), people, p=shares / shares.sum()),
        random.lognormal(0, 0.5, people),
        (random.random(people) < score) * 1.0,
        score,
    )
    return Predictions(*(np.repeat(values, repeats) for values in columns))


def test_skill_equals_scikit_learns_with_ties_and_weights():
    rows = predictions(np.random.default_rng(0), 2_000)
    some = rows.take(np.flatnonzero(rows.group == 1))
    weighted = {"sample_weight": some.weight}
    flat = np.full(len(some.score), np.average(some.outcome, weights=some.weight))
    losses = [log_loss(some.outcome, score, **weighted) for score in (some.score, flat)]
    assert measured("auc", rows, NAMES)["group 1"].value == pytest.approx(
        roc_auc_score(some.outcome, some.score, **weighted)
    )
    assert measured("log_loss", rows, NAMES)["group 1"].value == pytest.approx(
        losses[0] / losses[1]
    )


@pytest.mark.parametrize("measure", ["auc", "log_loss"])
@pytest.mark.parametrize(("repeats", "shift"), [(1, 0), (4, 0), (1, 3)])
def test_the_stated_noise_is_the_true_one_and_is_seldom_exceeded(measure, repeats, shift):
    random = np.random.default_rng(1)
    draws = [measured(measure, predictions(random, 800, repeats, shift), NAMES) for _ in range(150)]
    whole = [draw["everyone"] for draw in draws]
    stated = np.sqrt(np.mean([one.variance for one in whole]))
    # A spread from 150 draws has a standard error of 6%.
    assert np.std([one.value for one in whole]) == pytest.approx(stated, rel=0.2)
    pairs = (skill_changes(measure, *pair, 0) for pair in pairwise(draws))
    # At 0.001 each, more than two alarms in 149 has a chance of 0.0005.
    assert sum(any(change.exceeded for change in changes) for changes in pairs) <= 2


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def test_shuffling_a_quarter_of_an_existing_score_holds_the_run_back(store):
    first = retrain(store, scored(applicants(20_000)), data=FROM_SCORE)
    joined = shuffled(scored(applicants(20_000, seed=1)), "old", 0.25)
    gate = retrain(store, joined, data=FROM_SCORE).gate
    assert current(store) == first.run
    assert "The AUC of data.score for everyone went from 0.7" in gate.reasons[0]
    assert "(gate.max_auc_change)" in gate.reasons[0]
    assert "bad join" in gate.reasons[0]
    allowed = "[gate]\nmax_auc_change = 0.1"
    assert retrain(store, joined, data=FROM_SCORE, more=allowed).gate.passed


def test_a_bad_join_in_one_small_group_is_found_there(store):
    def month(seed):
        table = scored(applicants(20_000, seed))
        return table.with_columns(
            group=pl.when(pl.int_range(pl.len()) < 1_500).then(pl.lit("c")).otherwise("group")
        )

    retrain(store, month(0), data=FROM_SCORE)
    run = retrain(store, shuffled(month(1), "old", 1, pl.col("group") == "c"), data=FROM_SCORE)
    moved = drift_of(store, run).filter("exceeded", measure="existing_auc")
    assert moved["subject"].to_list() == ["group = c"]


def test_a_sudden_rise_in_skill_is_called_a_leak(store):
    retrain(store, applicants(8_000))
    leaky = applicants(8_000, seed=1).with_columns(pl.col("income") + pl.col("repaid") - 0.45)
    reasons = retrain(store, leaky).gate.reasons
    assert any("held-out AUC" in reason and "leak" in reason for reason in reasons)
