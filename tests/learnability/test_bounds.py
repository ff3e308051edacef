import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import betterworld
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.coders import Categories
from betterworld.core.learnability.bounds import bounds, tangents
from betterworld.core.learnability.curves import GRID, Curves
from betterworld.core.learnability.subjects import Rows
from tests.learnability.population import study

SHAPES = {
    "boost": lambda p: np.minimum(p + 0.2, 1),
    "odds": lambda p: 2 * p / (1 + p),
    "smoothstep": lambda p: 3 * p**2 - 2 * p**3,
    "step": lambda p: np.where(p > 0.5001, 0.9, 0.1),
}
COHORTS = Cohorts((Categories("c", ("a", "b")),), 1)
BOOST = {"kind": "capped_boost", "amount": 0.2}


def envelopes(curves, mean):
    """The least and the greatest mean answer of people whose mean probability is `mean`."""
    (low, fall), (high, rise) = tangents(-curves, mean, 1e6), tangents(curves, mean, 1e6)
    return -(low + fall * mean), high + rise * mean


@pytest.mark.parametrize(
    ("shape", "mean", "ends"),
    [
        ("boost", 0.5, (0.6, 0.7)),
        ("boost", 0.9, (0.92, 1)),
        ("odds", 0.5, (1 / 2, 2 / 3)),
        ("smoothstep", 0.5, (0.4375, 0.5625)),
    ],
)
def test_the_envelopes_have_their_exact_values(shape, mean, ends):
    found = envelopes(SHAPES[shape](GRID)[None], np.array([mean]))
    assert np.concatenate(found) == pytest.approx(ends, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_envelopes_are_the_extremes_over_all_worlds_of_two_probabilities(seed):
    rng = np.random.default_rng(seed)
    curve, mean = np.interp(GRID, np.linspace(0, 1, 9), rng.random(9)), rng.random()
    left, right = np.flatnonzero(mean > GRID)[:, None], np.flatnonzero(mean < GRID)
    share = (mean - GRID[left]) / (GRID[right] - GRID[left])
    worlds = (1 - share) * curve[left] + share * curve[right]
    found = np.concatenate(envelopes(curve[None], np.array([mean])))
    assert found == pytest.approx([worlds.min(), worlds.max()], abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "world"),
    [
        ("boost", [0.5]),
        ("boost", [0.0, 1.0]),
        ("odds", [0.03]),
        ("smoothstep", [0.0, 0.75, 0.75]),
        ("step", [0.0, 0.5002]),
    ],
)
def test_the_bounds_hold_as_often_as_they_claim_in_worlds_that_attain_them(shape, world):
    """With uneven weights, a small cohort, and a score that is no better than noise."""
    rng, rows, trials, beta = np.random.default_rng(0), 1_500, 60, 0.2
    truth, misses = SHAPES[shape](np.array(world)).mean(), 0
    curves = Curves(SHAPES[shape](GRID)[None], np.zeros(rows, int))
    for trial in range(trials):
        outcome = (rng.random(rows) < rng.choice(world, rows)) * 1.0
        weight, score = (
            (rng.uniform(0.2, 2, rows), rng.random(rows)) if trial % 2 else (np.ones(rows), None)
        )
        people = pl.DataFrame({"c": np.where(rng.random(rows) < 0.05, "b", "a")})
        found = bounds(curves, Rows(people, outcome, weight, score), COHORTS, beta)
        misses += not all(one.lower <= truth <= one.upper for one in found)
    assert misses <= binom.ppf(0.5, trials, beta)


def everyone(table, folder, **data):
    return betterworld.check(study(table, folder, BOOST, data)).bounds[0]


def test_with_many_rows_the_bounds_close_in_on_the_envelopes(tmp_path):
    table = pl.DataFrame({"chance": 0.5, "y": np.random.default_rng(0).random(100_000) < 0.5})
    found = everyone(table, tmp_path)
    assert (found.cohort, found.rows) == ("everyone", 100_000)
    assert 0.59 < found.lower < 0.6
    assert 0.7 < found.upper < 0.71


def test_an_existing_score_narrows_the_bounds(tmp_path):
    rng = np.random.default_rng(0)
    chance = rng.choice([0.02, 0.98], 20_000)
    table = pl.DataFrame({"chance": chance, "old": chance, "y": rng.random(20_000) < chance})
    blind, informed = everyone(table, tmp_path), everyone(table, tmp_path, score="old")
    assert informed.lower < 0.61 < informed.upper < 0.64 < 0.69 < blind.upper


def test_rows_of_one_person_are_not_counted_as_more_evidence(tmp_path):
    people = pl.DataFrame({"id": range(400), "chance": 0.5, "y": [0, 1] * 200})
    once, repeated = everyone(people, tmp_path), everyone(pl.concat([people] * 25), tmp_path)
    assert repeated.rows == 400
    assert (repeated.lower, repeated.upper) == pytest.approx((once.lower, once.upper), abs=0.01)
