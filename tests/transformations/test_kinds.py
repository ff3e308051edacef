"""Each kind's exact values, and parity's keys."""

import numpy as np
import polars as pl
import pytest

from betterworld import InputError
from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.findings import messages
from tests.transformations.test_contract import bound

RNG = np.random.default_rng(0)
PARITY = {"kind": "statistical_parity", "by": "group"}


def corrected(keys, rates, rows=100):
    """The mean answer and the parameters of groups with these rates, each named "stratum group"."""
    sizes = [rows.get(name, 100) if isinstance(rows, dict) else rows for name in rates]
    names = pl.Series(np.repeat(list(rates), sizes))
    table = pl.DataFrame({"group": names.str.slice(-1), "stratum": names.str.head(1)})
    p = np.repeat(list(rates.values()), sizes).astype(float)
    correction = bound(keys, table)
    members = correction.members(table)
    parameters = correction.learn(members, p, RNG)
    answer = correction.apply(members, p, parameters, RNG)
    return [answer[(names == name).to_numpy()].mean() for name in rates], parameters


def test_a_boost_of_a_fifth_gives_halves_more_than_zeros_and_ones():
    (half, zero, one), _ = corrected(
        {"kind": "capped_boost", "amount": 0.2}, {"a": 0.5, "b": 0, "c": 1}
    )
    assert (half, (zero + one) / 2) == pytest.approx((0.7, 0.6))


def test_doubled_odds_take_a_half_to_two_thirds():
    assert corrected({"kind": "odds_ratio", "ratio": 2}, {"a": 0.5})[0] == pytest.approx([2 / 3])


def test_parity_lifts_toward_the_highest_rate():
    means, learned = corrected(PARITY, {"a": 0.6, "b": 0.55, "c": 0.35, "d": 0.2})
    assert [one["lift"] for one in learned.values()] == pytest.approx([0, 1 / 9, 5 / 13, 1 / 2])
    assert means == pytest.approx([0.6] * 4)
    assert corrected(PARITY, {"t": 0.8, "s": 0.2})[1]["group = s"]["lift"] == pytest.approx(0.75)


def test_balance_moves_by_three_fifths_on_probabilities_and_not_at_all_on_outcomes():
    balance = {"kind": "positive_class_balance", "by": "group"}
    assert corrected(balance, {"t": 0.8, "s": 0.2})[0] == pytest.approx([0.8, 0.8])
    outcomes = {"1t": 1, "0t": 0, "1s": 1, "0s": 0}
    _, learned = corrected(balance, outcomes, {"1t": 80, "0t": 20, "1s": 20, "0s": 80})
    assert [one["scale"] for one in learned.values()] == [1, 1]


def test_those_who_succeed_among_tenths_and_nine_tenths_have_a_mean_of_82_hundredths():
    moments = Moments.of(np.zeros(2, int), np.array([0.1, 0.9]), np.ones(2), 1)
    assert moments.positive_class_mean == pytest.approx([0.82])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"target": "overall"}, [0.4, 0.4, 0.4]),
        ({"target": 0.3}, [0.3, 0.3, 0.3]),
        ({"reference": {"group": "b"}}, [0.6, 0.4, 0.4]),
        ({"reference": {"group": ["a", "b"]}}, [0.6, 0.4, 0.5]),
        ({"strength": 0.25}, [0.6, 0.45, 0.3]),
        ({"target": "overall", "strength": 0.5}, [0.5, 0.4, 0.3]),
    ],
)
def test_paritys_keys_set_the_rate_that_each_group_reaches(keys, expected):
    assert corrected(PARITY | keys, {"a": 0.6, "b": 0.4, "c": 0.2})[0] == pytest.approx(expected)


def test_parity_within_strata_compares_groups_only_inside_each():
    rates = {"xa": 0.6, "xb": 0.4, "ya": 0.1, "yb": 0.3, "zb": 0.05}
    means, _ = corrected(PARITY | {"within": "stratum"}, rates)
    assert means == pytest.approx([0.6, 0.6, 0.3, 0.3, 0.05])


@pytest.mark.parametrize(("rate", "rows"), [(0.9, 3), (0.9, 14), (1.0, 500)])
def test_nobody_is_lifted_to_a_tiny_group_or_one_with_a_single_outcome(rate, rows):
    means, _ = corrected(PARITY, {"a": 0.5, "b": 0.2, "c": rate}, {"c": rows})
    assert means[:2] == pytest.approx([0.5, 0.5])
    assert means[2] >= rate - 1e-12


def test_where_needs_a_match_in_every_column():
    keys = {"kind": "affine", "intercept": 0.5, "slope": 0.5}
    where = {"where": {"group": ["a", "b"], "stratum": "x"}}
    means, _ = corrected(keys | where, {"xa": 0.2, "xb": 0.2, "xc": 0.2, "ya": 0.2})
    assert means == pytest.approx([0.6, 0.6, 0.2, 0.2])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"kind": "affine", "intercept": 0.2, "slope": 1}, "slope from -0.2 to 0.8"),
        ({"kind": "random_assignment", "where": {"region": "nort"}}, 'Did you mean "north"'),
        ({"kind": "random_assignment", "where": {"income": 3}}, "holds measurements"),
        (PARITY | {"target": 0.5, "reference": {"group": "a"}}, "Keep one"),
        (PARITY | {"reference": {"region": "north"}}, "not in by"),
        (PARITY | {"within": "group"}, "both by and within"),
        ({"kind": "odds_ratio", "ratio": True}, "transformation.ratio"),
        (PARITY | {"target": True}, "transformation.target"),
        ({"kind": "custom", "object": "mine.py"}, "file.py:name"),
    ],
)
def test_keys_that_cannot_be_meant_are_refused_with_the_cure(keys, said):
    with pytest.raises(InputError, match=said):
        bound(keys)


@pytest.mark.parametrize(("small_rate", "target"), [(0.7, 0.6), (0.9, 0.9)])
def test_a_small_group_sets_the_highest_rate_only_if_it_is_clearly_ahead(small_rate, target):
    # On 50 rows, 0.7 is within chance of 0.6 and 0.9 is not.
    groups = Crossed((Categories("g", ("low", "high", "small")),))
    group = np.repeat([0, 1, 2], [1_000, 1_000, 50])
    moments = Moments.of(group, np.array([0.3, 0.6, small_rate])[group], np.ones(len(group)), 3)
    parity = StatisticalParity(groups)
    assert parity.estimate(moments, moments)["target"] == pytest.approx(
        [target, target, small_rate]
    )
    said = messages(parity.cautions(moments, np.ones(3, bool)))
    assert any("too few rows to be sure: g = small" in s for s in said) == (target < small_rate)
