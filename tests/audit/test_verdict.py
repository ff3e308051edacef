import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from betterworld.core.audit.calibration import Standard, calibration_tables
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.intervals import kl_interval
from betterworld.core.audit.sums import HEAVIEST, Sums
from betterworld.core.audit.verdict import passing_alpha
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from tests.audit.scored import audited, cohorts_for, coins, scored


@pytest.mark.parametrize(
    ("successes", "trials", "expected"),
    [(0, 10, (0, 0.308497)), (50, 100, (0.366657, 0.633343)), (700, 1000, (0.659723, 0.738314))],
)
def test_kl_intervals_have_their_exact_values(successes, trials, expected):
    ends = kl_interval(np.array([successes / trials]), np.array([trials]), 0.05)
    assert np.concatenate(ends) == pytest.approx(expected, abs=1e-6)


def test_a_bad_cell_is_excused_only_while_it_is_small():
    alphas = passing_alpha(
        np.array([0, 0, 1, 1]), np.array([0.3, 0.02, 0.02, 0.3]), np.array([0.04, 0.96, 0.9, 0.1])
    )
    assert alphas == pytest.approx([0.04, 0.10])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 50)), min_size=1, max_size=8))
def test_the_passing_alpha_is_the_least_that_meets_definition_3(cells):
    error, size = np.array(cells).T
    share = size / size.sum()
    (alpha,) = passing_alpha(np.zeros(len(cells), int), error, share)
    assert share[error > alpha].sum() <= alpha + 1e-12
    less = alpha - 1e-9
    assert less < 0 or share[error > less].sum() > less


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(-2, 3) | st.integers(0, 10**9), st.integers(0, 9))))
def test_sums_match_a_loop_whether_keys_are_dense_or_sparse(pairs):
    keys, values = np.array(pairs, np.int64).reshape(-1, 2).T
    sums = Sums.of(keys, {"total": values * 1.0, HEAVIEST: values * 1.0})
    assert sums.keys.tolist() == sorted({key for key in keys if key >= 0})
    assert sums["total"].tolist() == [values[keys == key].sum() for key in sums.keys]
    assert sums[HEAVIEST].tolist() == [values[keys == key].max() for key in sums.keys]


def test_a_cohort_right_on_average_but_wrong_within_its_levels_fails():
    rng = np.random.default_rng(0)
    inside, score = rng.random(40_000) < 0.2, rng.choice([0.22, 0.78], 40_000)
    batch = scored({"inside": inside}, score, coins(rng, np.where(inside, 0.5, score)))
    summary, cohorts, cells = audited(batch)

    culprit = cohorts.filter(cohort="inside = true").row(0, named=True)
    assert culprit["lower"] < 0 < culprit["upper"]
    assert summary["bias_refuted"] == 0
    assert (summary["verdict"], summary["worst_cohort"]) == ("fail", "inside = true")
    # Each cell has 4,000 rows, so its bias of 0.28 has a standard error of 0.008.
    assert 0.22 < summary["alpha_refuted"] < 0.28
    assert cells.filter(cohort="inside = true")["bias"].to_list() == pytest.approx(
        [-0.28, 0.28], abs=0.032
    )
    assert culprit["flagged"]
    assert not cohorts.filter(cohort="inside = false")["flagged"].item()


def test_a_cohort_too_thin_for_its_cells_to_speak_still_fails_on_its_mean():
    rng = np.random.default_rng(1)
    score = rng.uniform(0.3, 0.95, 600)
    summary, _, _ = audited(scored({}, score, coins(rng, score - 0.2)))
    assert summary["verdict"] == "fail"
    assert summary["alpha_refuted"] == summary["bias_refuted"]


def test_a_cohort_below_gamma_is_flagged_but_does_not_decide_the_verdict():
    rng = np.random.default_rng(2)
    inside, score = np.arange(60_000) < 300, np.full(60_000, 0.7)
    batch = scored({"inside": inside}, score, coins(rng, np.where(inside, 0.1, score)))
    summary, cohorts, _ = audited(batch, gamma=0.01)
    assert summary["verdict"] == "pass"
    assert cohorts.filter(cohort="inside = true").select("judged", "flagged").row(0) == (
        False,
        True,
    )
    assert audited(batch, gamma=0.001)[0]["verdict"] == "fail"


def test_a_true_score_is_inconclusive_on_few_rows_and_passes_on_the_rows_it_asks_for():
    def summary_at(rows, seed):
        rng = np.random.default_rng(seed)
        score = rng.beta(2, 2, rows)
        batch = scored({"tenth": rng.random(rows) < 0.1}, score, coins(rng, score))
        return audited(batch, alpha=0.1)[0]

    first = summary_at(1_000, 0)
    assert first["verdict"] == "inconclusive"
    assert summary_at(first["rows_needed"], 1)["verdict"] == "pass"
    assert summary_at(first["rows_needed"] // 4, 2)["verdict"] == "inconclusive"


def test_a_true_score_at_the_edge_of_a_level_has_no_error():
    score = np.full(200_000, 0.001)
    summary, _, cells = audited(scored({}, score, coins(np.random.default_rng(3), score)))
    assert cells["level"].to_list() == [0.025]
    assert summary["alpha_certified"] < 0.001


@pytest.mark.parametrize("hazard", ["heavy weights", "repeated people", "rare outcomes"])
def test_intervals_hold_the_true_bias_as_often_as_they_claim(hazard):
    rng, rows, trials, misses = np.random.default_rng(4), 400, 60, 0
    for _ in range(trials):
        person = np.arange(rows) // (10 if hazard == "repeated people" else 1)
        truth = np.full(rows, 0.004 if hazard == "rare outcomes" else 0.3)
        weight = rng.lognormal(0, 2, rows) if hazard == "heavy weights" else None
        label = coins(rng, truth)[person]
        batch = scored({}, truth + 0.1, label, weight=weight, person=person)
        cell = audited(batch, beta=0.2)[2].row(0, named=True)
        misses += not cell["lower"] <= 0.1 <= cell["upper"]
    assert misses <= 0.1 * trials


def test_one_heavy_row_does_not_make_every_row_count_for_little():
    rng = np.random.default_rng(5)
    score = np.full(20_000, 0.5)
    weight = np.where(np.arange(20_000) == 0, 20.0, 1.0)
    plain, uneven = (
        audited(scored({}, score, coins(rng, score), weight=w))[2].row(0, named=True)
        for w in (None, weight)
    )
    # Counting every row as 1/20 of the heaviest would widen it 4.5 times.
    assert uneven["upper"] - uneven["lower"] < 1.5 * (plain["upper"] - plain["lower"])


def test_batches_add_up_to_the_audit_of_the_whole():
    rng = np.random.default_rng(6)
    score = rng.random(3_000)
    people = {"a": rng.integers(0, 4, 3_000), "b": rng.normal(size=3_000)}
    batch = scored(people, score, coins(rng, score**2), weight=rng.uniform(1, 3, 3_000))
    cohorts, levels = cohorts_for(batch), Levels(20)
    pieces = [batch.filter(keep) for keep in (score < 0.3, score < 0, score >= 0.3)]
    first, empty, last = (CohortSums.of(piece, cohorts, levels) for piece in pieces)
    whole, added = (
        calibration_tables(tally, cohorts.names, levels, Standard(0.05, 0.01, 0.05))
        for tally in (CohortSums.of(batch, cohorts, levels), first + empty + last)
    )
    for name, table in whole.items():
        assert_frame_equal(table, added[name])


def test_cohorts_that_hold_nobody_cost_nothing_and_are_left_out():
    many = [Categories(name, tuple(map(str, range(300)))) for name in "ab"]
    batch = scored({"a": [0, 299], "b": [7, 7]}, [0.2, 1.0], [0, 1])
    summary, cohorts, _ = audited(batch, Cohorts(tuple(many), 2, {"nobody": "a < 0"}), alpha=0.005)
    assert summary["cohorts"] == 6
    assert cohorts.filter(pl.col("rows") == 2)["cohort"].to_list() == ["everyone", "b = 7"]


def test_an_audit_of_no_rows_shows_nothing():
    summary, cohorts, cells = audited(scored({}, [], []), Cohorts())
    assert (summary["verdict"], summary["alpha_refuted"]) == ("inconclusive", 0)
    assert (summary["alpha_certified"], summary["rows_needed"]) == (1, None)
    assert cohorts.is_empty()
    assert cells.is_empty()
