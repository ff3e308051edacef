from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from scipy.stats import binom

from betterworld.core.audit import intervals
from betterworld.core.audit import residuals as residuals_module
from betterworld.core.audit.average_error import error_at_least, error_at_most
from betterworld.core.audit.certificate import certified_share
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.intervals import bias_columns
from betterworld.core.audit.pooling import least_evidence
from betterworld.core.audit.residuals import Residuals
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from tests.audit import known_errors
from tests.audit.known_errors import SMALL_REFERENCE, WORLDS, learned_correction, misses
from tests.audit.scored import audited, coins, scored


def residuals(score, label, levels):
    sums = CohortSums.of(scored({}, score, label), Cohorts(), levels)
    return Residuals.of(sums.cells, levels, "better")


@pytest.mark.parametrize("world", WORLDS)
def test_no_claim_is_false_in_a_few_draws_of_each_world(world):
    """The benchmark finds a miss in under 1 draw in 200. The exact chances below have the power."""
    rng = np.random.default_rng(0)
    assert not any(any(misses(*WORLDS[world](rng)).values()) for _ in range(5))


def chances_of_a_miss(score, truth, rows=400, risk=0.05):
    """The exact chance that each bound on one cell is false, with no draws: every possible count
    of favourable outcomes is a cohort, and has its binomial probability."""
    count, error = np.arange(rows + 1), abs(score - truth)
    labels = np.arange(rows) < count[:, None]
    batch = scored({"count": count.repeat(rows)}, np.full(labels.size, score), labels.ravel())
    cohorts, levels = Cohorts((Categories("count", tuple(map(str, count))),)), Levels(1)
    sums = CohortSums.of(batch, cohorts, levels).cells
    cells, sets = Residuals.of(sums, levels, "better"), len(sums)
    bias = bias_columns(sums, "better", risk * sets)
    evidence = least_evidence(cells, np.full((1, sets), error), -np.log(risk))[0]
    false = {
        "at most": error_at_most(cells, risk) < error,
        "at least": error_at_least(cells, risk) > error,
        "interval": (bias["lower"] > score - truth) | (bias["upper"] < score - truth),
        "within α": evidence >= -np.log(risk),
    }
    # The first cohort is everyone.
    return {claim: binom.pmf(count, rows, truth) @ wrong[1:] for claim, wrong in false.items()}


# A Chernoff bound at a risk of e^−L lies √(2L) standard deviations out, where a normal tail holds
# 0.7% for a risk of 5%. Twice that allows for skew, and for counts being whole.
MOST_CHANCE = 2 * ndtr(-np.sqrt(2 * np.log(20)))


@pytest.mark.parametrize(("score", "truth"), [(0.5, 0.6), (0.1, 0.2), (0.02, 0.06), (0.9, 0.6)])
def test_the_exact_chance_of_a_false_bound_is_within_the_inequalitys_own(score, truth):
    assert max(chances_of_a_miss(score, truth).values()) <= MOST_CHANCE


def test_bounds_that_pay_nothing_for_squared_residuals_fail_that_test(monkeypatch):
    for module in intervals, residuals_module:
        monkeypatch.setattr(module, "penalty", np.zeros_like)
    chances = chances_of_a_miss(0.5, 0.6)
    assert min(chances[claim] for claim in ("at most", "interval", "within α")) > MOST_CHANCE


def test_bounds_that_take_five_times_their_risk_fail_that_test():
    chances = chances_of_a_miss(0.1, 0.2, risk=0.25)
    assert min(chances[claim] for claim in ("at most", "interval", "within α")) > MOST_CHANCE


def test_a_learned_correction_taken_as_given_breaks_the_bounds():
    rng = np.random.default_rng(0)
    worlds = (learned_correction(rng, **SMALL_REFERENCE, allowed=False) for _ in range(10))
    assert sum(misses(*world)["any cohort's error"] for world in worlds) >= 4


def test_the_bound_on_one_cell_has_its_exact_value():
    # V = Q = 250, R = 20 and L = ln 20, so b = 0.13405, ψ = 0.009879 and the margin is 40.772.
    cells = residuals(np.full(1_000, 0.5), np.arange(1_000) < 520, Levels(1))
    assert error_at_most(cells, 0.05) == pytest.approx([0.060772], abs=2e-5)


def test_a_zigzag_is_shown_to_be_off_though_its_mean_is_right():
    everyone = audited(known_errors.zigzag(np.random.default_rng(1))[0])[1].row(0, named=True)
    assert everyone["lower"] < 0 < everyone["upper"]
    assert 0.13 < everyone["error_at_least"] < 0.2 < everyone["error_at_most"] < 0.25


def test_a_cohort_that_fails_definition_3_is_never_certified():
    rng = np.random.default_rng(2)
    score = rng.choice([0.3, 0.6], 100_000, p=[0.85, 0.15])
    summary, cohorts, _ = audited(scored({}, score, coins(rng, score + 0.2 * (score > 0.5))))
    assert cohorts["error_at_most"].item() < 0.05
    assert (summary["verdict"], summary["cohorts_certified"]) == ("fail", 0)
    assert summary["certified_share"] is None


def test_a_true_score_is_certified_from_the_largest_cohort_down():
    summary, cohorts, _ = audited(known_errors.perfect(np.random.default_rng(3))[0], alpha=0.09)
    assert cohorts["certified"].to_list() == [True, True, True, True, False, False]
    assert (summary["cohorts_certified"], summary["certified_share"]) == (4, cohorts["share"][3])
    assert summary["least_certain_cohort"] == "group = 3"
    assert summary["error_at_most"] < cohorts["error_at_most"][4]


@pytest.mark.parametrize(
    ("certified", "share"), [("1111", 0.1), ("1101", 1), ("1011", 1), ("1110", 0.4), ("0111", None)]
)
def test_the_certified_share_stops_above_the_first_miss_and_its_ties(certified, share):
    assert certified_share(np.array([1, 0.4, 0.4, 0.1]), np.array(list(certified)) == "1") == share


@pytest.mark.parametrize("seed", range(5))
def test_pooled_evidence_is_at_most_that_of_the_weakest_set_of_cells(seed):
    rng, levels, alpha = np.random.default_rng(seed), Levels(6), 0.25
    score = rng.uniform(0.05, 0.95, 300)
    cells = residuals(score, coins(rng, score**1.5), levels)
    off = alpha * cells.weight
    bet = np.minimum(off / (off * cells.reach + 2 * cells.variance), 0.9 / cells.reach)
    possible = np.stack([1 - cells.mean_score, cells.mean_score]) > alpha
    each = np.where(possible, bet * off - cells.cost(bet), np.inf).min(axis=0)
    sets = np.array(list(product([False, True], repeat=6)))
    weakest = min(each[chosen].sum() for chosen in sets if cells.share[chosen].sum() > alpha)
    floor = least_evidence(cells, np.array([[alpha]]), 3).item()
    assert weakest - each.max() <= floor <= weakest + 1e-9


def test_pooling_passes_a_score_that_no_cell_alone_could():
    rng = np.random.default_rng(4)
    score = rng.random(60_000)
    summary, _, cells = audited(scored({}, score, coins(rng, score)))
    unsure = cells.filter(pl.max_horizontal(-pl.col("lower"), "upper") > 0.05)
    assert unsure["share"].sum() > 0.05
    assert summary["verdict"] == "pass"


def test_the_bound_covers_every_value_of_a_label_that_rows_share():
    rng = np.random.default_rng(5)
    real = rng.random(3_000)
    score, outcome, levels = 0.3 + 0.7 * real, coins(rng, real), Levels(20)

    def bound(label, least, most, shared):
        ranges = np.where(outcome[:, None], [1, 1, 0], [least, most, shared])
        batch = replace(scored({}, score, np.maximum(outcome, label)), label_range=ranges)
        sums = CohortSums.of(batch, Cohorts(), levels)
        return error_at_most(Residuals.of(sums.cells, levels, "better"), 0.05).item()

    known = [bound(label, label, label, 0) for label in np.linspace(0.27, 0.33, 7)]
    together, apart = bound(0.3, 0.27, 0.33, 0.06), bound(0.3, 0.27, 0.33, 0)
    assert max(known) <= together < max(known) + 0.001
    assert together < apart - 0.003
