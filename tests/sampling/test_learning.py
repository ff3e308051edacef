"""How the number of instantiations bears on what is learned."""

import numpy as np
import pytest
from scipy.stats import binom

from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Crossed
from betterworld.core.sampling.learning import (
    as_table,
    from_table,
    parameter_error,
)
from betterworld.core.sampling.partition import automatic_instantiations, enough_instantiations
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.parity import StatisticalParity

GROUPS = Crossed((Categories("group", ("a", "b")),))
PARITY = StatisticalParity(GROUPS)


def learned(count, rows, rates, rng):
    """From `count` parts, each with this many rows of both groups."""
    size = np.full((count, 2), float(rows))
    wins = rng.binomial(rows, rates, (count, 2))
    return PARITY.learn_from_sums(np.stack([size, size, wins, wins]), np.ones(2, bool))


def lift(sets):
    return np.mean([one["group = b"]["lift"] for one in sets])


def test_hoeffding_asks_for_hundreds_of_instantiations():
    assert [enough_instantiations(mu, 0.05) for mu in (0.1, 0.05, 0.02)] == [185, 738, 4_612]


@pytest.mark.parametrize(
    ("rows", "count"),
    [([50_000, 50_000], 10), ([1_000, 500], 5), ([40, 40], 2), ([9_000, 9_000, 3, 0], 10)],
)
def test_the_automatic_number_follows_the_sizeable_groups(rows, count):
    assert automatic_instantiations(np.array(rows), 0.05) == count


@pytest.mark.parametrize(
    ("rows", "bias"), [(5, 0.160479), (20, 0.095458), (50, 0.065342), (200, 0.035312)]
)
def test_small_parts_learn_a_lift_where_there_is_no_gap(rows, bias):
    """Exactly: every pair of counts is one stratum, weighted by its chance."""
    sizes = np.array([4.0 * rows, rows])
    wins = np.stack(np.meshgrid(np.arange(4 * rows + 1), np.arange(rows + 1)), -1).reshape(-1, 2)
    size = np.tile(sizes, len(wins))
    part = Moments(np.stack([size, size, wins.ravel(), wins.ravel()]))
    whole = Moments(np.stack([size, size, 0.6 * size, 0.6 * size]) * 100)
    parity = StatisticalParity(GROUPS, strata=len(wins))
    lifts = parity.estimate(part, whole)["lift"][1::2]
    assert lifts @ binom.pmf(wins, sizes, 0.6).prod(axis=1) == pytest.approx(bias, abs=1e-6)


def test_leaving_one_part_out_keeps_the_whole_tables_accuracy_at_400_parts():
    rng = np.random.default_rng(0)
    fits = [learned(400, 25, [0.6, 0.6], rng) for _ in range(8)]
    # With no gap, 10,000 rows a group teach a mean lift of 0.007, and 25 rows one of 0.12.
    assert np.mean([lift(fit.others) for fit in fits]) < 0.02
    assert np.mean([lift(fit.own) for fit in fits]) > 0.1


@pytest.mark.parametrize("drawn", [False, True])
def test_the_reported_error_is_seldom_exceeded_and_not_idle(drawn):
    rng, lifted = np.random.default_rng(0), PARITY.everyone().take(np.array([1]))
    errors, claims = [], []
    for _ in range(150):
        fit = learned(10, 100, [0.6, 0.35], rng)
        errors.append(0.65 * abs(lift(fit.used(drawn)) - 5 / 13))
        claims.append(parameter_error(PARITY, lifted, 0.35, fit, drawn, 0.05))
    assert np.sum(np.array(errors) > claims) <= binom.ppf(0.999, 150, 0.05)
    assert np.mean(claims) < 2 * np.quantile(errors, 0.95)


def test_parameters_come_back_from_their_table():
    fit = learned(3, 100, [0.6, 0.35], np.random.default_rng(0))
    table = as_table(fit.others, fit.own)
    assert (from_table(table, 3), from_table(table, 3, "own_value")) == (fit.others, fit.own)
