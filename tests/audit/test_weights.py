"""Weights that depend on the outcome, as in a sample that keeps one good loan in 20."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binom

from betterworld.core.audit.cohort_sums import CohortSums, row_terms
from betterworld.core.audit.flags import kuiper_chance
from betterworld.core.audit.intervals import bias_columns
from betterworld.core.audit.sums import Sums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from betterworld.core.fitting.examples import Batch
from betterworld.core.sampling.weighting import Weighting, weight_histogram
from tests.audit.known_errors import COHORTS, DESIGNS, undersampled
from tests.audit.scored import audited, coins, scored
from tests.operations.retraining import drift_of, retrain
from tests.pipeline import train

TRIALS = 1_000


def samples(design, people, shift=0.0):
    """One batch that holds many samples as its cohorts, each from a population of `people`."""
    rng, rows = np.random.default_rng(0), TRIALS * people
    truth = np.tile(np.linspace(0.75, 0.99, people), TRIALS)
    outcome = coins(rng, truth)
    weight = DESIGNS[design](rng, rng.integers(2, size=rows), outcome)
    kept = rng.random(rows) < 1 / weight
    trial = {"trial": np.flatnonzero(kept) // people}
    return scored(trial, truth[kept] + shift, outcome[kept], weight=weight[kept])


def by_trial(batch):
    return Sums.of(batch.people["trial"].to_numpy(), row_terms(batch))


def allowed(risk):
    """The most misses that a true risk gives, but for one time in a thousand."""
    return binom.isf(0.001, TRIALS, risk)


def flags(batch):
    cohorts = Cohorts((Categories("trial", tuple(map(str, range(TRIALS)))),))
    sums = CohortSums.of(batch, cohorts, Levels(1), drawn=False)
    return np.sum(kuiper_chance(sums, sums.cells, "better")[1:] <= 0.01)


@pytest.mark.parametrize("people", [30, 300])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_true_score_is_flagged_no_more_often_than_the_risk(design, people):
    assert flags(samples(design, people)) <= allowed(0.01)


def test_a_rows_own_weight_alone_would_flag_a_true_score():
    assert flags(replace(samples("1 good in 20", 30), other_weight=None)) > allowed(0.01)


@pytest.mark.parametrize("shift", [0, -0.3])
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_populations_bias(design, shift):
    sums = by_trial(samples(design, 200, shift))
    bias = bias_columns(sums, "better", 0.01 * len(sums))
    assert np.sum((bias["lower"] > shift) | (bias["upper"] < shift)) <= allowed(0.01)


def test_a_true_score_is_still_certified_and_a_wrong_one_still_flagged():
    def everyone(shift):
        batch = undersampled(np.random.default_rng(1), DESIGNS["1 good in 20"], shift, 80_000)[0]
        return audited(batch, COHORTS, drawn=False)[1].row(0, named=True)

    assert everyone(0)["certified"]
    assert everyone(0.03)["flagged"]


@pytest.mark.parametrize(
    ("good", "bad", "factors"),
    [
        ([20], [1], (1 / 20, 20)),
        ([1], [5], (5, 1 / 5)),
        ([1, 20], [1], (1, 20)),
        ([20, 50], [1, 50], (1, 20)),
        ([1, 1, 1, 50], [1, 50], None),
        ([3], [], None),
    ],
)
def test_a_design_is_read_from_the_weights_even_if_each_part_has_one_outcome(good, bad, factors):
    parts = [np.array(weights * 50, float) for weights in (bad, good)]
    bads, goods = (weight_histogram(w, np.full(len(w), y)) for y, w in enumerate(parts))
    found = Weighting.of(bads + goods)
    assert (found and found.factors) == factors


def test_survey_weights_that_ignore_the_outcome_cost_little_width():
    rng = np.random.default_rng(2)
    score, weight = rng.uniform(0, 0.1, 20_000), rng.lognormal(0, 0.7, 20_000)
    batch = scored({}, score, coins(rng, score), weight=weight)
    ours, plain = (audited(b, drawn=False)[0] for b in (batch, replace(batch, other_weight=None)))
    assert ours["error_at_most"] < 1.1 * plain["error_at_most"]


@pytest.mark.parametrize("design", ["1 good in 20", "1 bad in 20"])
def test_the_fit_counts_no_more_rows_than_the_rates_true_variance_allows(design):
    batch = samples(design, 2_000)
    sums, first = by_trial(batch), batch.filter(batch.people["trial"].to_numpy() < 100)
    arrays = first.person, first.person_rows, first.weight, first.real_outcome
    rows = Batch(first.people, *arrays, other_weight=first.other_weight[:, 1]).evidence.sum() / 100
    rates = sums.mean("real")
    # Three standard errors of a variance from 1,000 samples.
    assert rates.mean() * (1 - rates.mean()) / rows > rates.var() * (1 - 3 * np.sqrt(2 / TRIALS))


def loans(seed, good, bad, people):
    rng = np.random.default_rng(seed)
    group, income = rng.choice(["a", "b"], people), rng.normal(size=people)
    truth = expit(3 + income - (group == "b"))
    repaid = coins(rng, truth).astype(int)
    table = {"group": group, "income": income, "region": "north", "old": truth, "repaid": repaid}
    weight = np.where(repaid, good, bad)
    return pl.DataFrame(table | {"w": weight}).filter(rng.random(people) < 1 / weight)


def test_a_run_from_a_true_score_flags_nothing_and_keeps_the_score(tmp_path):
    table = loans(0, 20, 1, 60_000)
    data = {"path": table, "outcome": "repaid", "weight": "w", "score": "old"}
    keys = {"data": data, "transformation": {"kind": "identity"}, "cohorts": {"columns": ["group"]}}
    run = train(keys, tmp_path)
    assert not run.table("audit/cohorts")["flagged"].any()
    assert run.table("audit/discovered").is_empty()
    # The rate of 45,000 such people is known to 0.002.
    moved = (run.score(table)["better_world_score"] - table["old"]).to_numpy()
    assert np.average(np.abs(moved), weights=table["w"]) < 3 * 0.002


def test_the_allowance_and_the_gate_allow_for_the_heavy_rows_that_a_sample_lacks(tmp_path):
    store, data = tmp_path / "store", 'weight = "w"\nscore = "old"'
    retrain(store, loans(1, 1, 20, 20_000), data=data)
    run = retrain(store, loans(2, 1, 20, 20_000), data=data)
    rates = pl.read_parquet(store / "runs" / run.run / "rates.parquet")
    assert rates["squares"].to_list() == pytest.approx((20 * rates["weight"]).to_list())
    # The variance of each sample's rate is that of 20,000 / (20p + 1 − p) plain rows.
    change = drift_of(store, run).filter(measure="outcome_rate").row(0, named=True)
    rate = change["current"]
    assert change["noise"] > 3.29 * np.sqrt(2 * rate * (1 - rate) * (19 * rate + 1) / 20_000)
