import numpy as np
import pytest
from polars.testing import assert_frame_equal

from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.flags import kuiper_chance
from betterworld.core.audit.sums import Sums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from tests.audit.scored import audited, coins, scored


def crossed(**sizes):
    return Cohorts(tuple(Categories(c, tuple(map(str, range(n)))) for c, n in sizes.items()))


def test_a_true_score_with_ties_and_rows_sorted_by_outcome_is_seldom_flagged():
    rng, cohorts, flagged = np.random.default_rng(0), crossed(a=2, b=5), 0
    for _ in range(200):
        score = rng.choice([0.1, 0.3, 0.5, 0.7, 0.9], 2_000)
        label = coins(rng, score)
        order = np.argsort(label)
        people = {"a": rng.integers(0, 2, 2_000), "b": rng.integers(0, 5, 2_000)}
        _, by_cohort, by_cell = audited(scored(people, score[order], label[order]), cohorts)
        flagged += by_cohort["flagged"].any() or by_cell["flagged"].any()
    assert flagged <= 0.05 * 200


def test_a_bias_of_015_in_a_tenth_of_5000_rows_is_flagged_19_times_in_20():
    rng, cohorts, found = np.random.default_rng(1), crossed(a=10, b=2, c=4), 0
    for _ in range(100):
        people = {"a": np.arange(5_000) % 10, "b": rng.integers(0, 2, 5_000)}
        people["c"] = rng.integers(0, 4, 5_000)
        truth = rng.uniform(0.2, 0.7, 5_000)
        batch = scored(people, truth + 0.15 * (people["a"] == 3), coins(rng, truth))
        found += audited(batch, cohorts)[1].filter(cohort="a = 3")["flagged"].item()
    assert found >= 95


@pytest.mark.parametrize(
    "hazard",
    ["none", "tiny cohorts", "rare outcomes", "fractional labels", "heavy weights", "repeats"],
)
def test_the_chance_given_to_a_true_score_is_never_too_small(hazard):
    """Each of 2,000 disjoint cohorts is a trial of its own."""
    rng, trials = np.random.default_rng(2), 2_000
    size = 3 if hazard == "tiny cohorts" else 100
    rows = trials * size
    person = np.arange(rows) // (10 if hazard == "repeats" else 1)
    score = rng.uniform(0, 0.004 if hazard == "rare outcomes" else 1, rows)
    label = rng.random(rows)[person] < score
    if hazard == "fractional labels":
        score, label = 0.3 + 0.7 * score, 0.3 + 0.7 * label
    weight = rng.lognormal(0, 2, rows) if hazard == "heavy weights" else None
    batch = scored({"a": np.arange(rows) // size}, score, label, weight=weight, person=person)
    tally = CohortSums.of(batch, crossed(a=trials), Levels(1))
    chance = kuiper_chance(tally, Sums.of(tally.cells.keys, tally.cells.columns), "better")[1:]
    for risk in 0.005, 0.05, 0.5:
        assert (chance <= risk).mean() <= risk


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(3)
    score, a = rng.choice([0.25, 0.5], 4_000), rng.integers(0, 3, 4_000)
    label = coins(rng, score + 0.1 * (a == 0))
    order = np.argsort(label)
    shuffled = audited(scored({"a": a}, score, label))
    ordered = audited(scored({"a": a[order]}, score[order], label[order]))
    assert shuffled[1]["flagged"].any()
    assert_frame_equal(shuffled[1], ordered[1], check_exact=True)
    assert_frame_equal(shuffled[2], ordered[2], check_exact=True)


def test_errors_that_cancel_within_one_level_are_flagged_even_for_rare_outcomes():
    rng = np.random.default_rng(4)
    score = rng.choice([0.001, 0.004], 100_000)
    _, cohorts, cells = audited(scored({}, score, coins(rng, 0.005 - score)))
    assert cohorts["flagged"].item()
    assert not cells["flagged"].item()


def test_a_score_of_0_and_1_is_flagged_exactly_when_it_is_ever_wrong():
    score = np.arange(100) % 2
    assert not audited(scored({}, score, score))[1]["flagged"].item()
    assert audited(scored({}, score, np.append(score[:-1], 0)))[1]["flagged"].item()
