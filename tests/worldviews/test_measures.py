import re
from dataclasses import astuple
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import wasserstein_distance, wasserstein_distance_nd

from betterworld import InputError, distortion, group_skew


@pytest.mark.parametrize(
    ("source", "target", "between", "within", "skew", "worst"),
    [
        ([0, 1, 0, 1], [0, 1, 2, 3], 1 / 2, 0, None, 2),
        ([0, 1, 0, 1], [0, 1, 2, 4], 5 / 8, 1 / 8, 5, 3),
        ([0, 1, 2, 3], [0, 10, 20, 30], 9 / 2, 9 / 4, 2, 27),
        ([0, 1, 0, 1, 0, 1], [0, 1, 1, 2, 3, 4], 2 / 9, 0, None, 3),
        ([0.4, 0.8, 0.1, 0.3], [0.4, 0.8, 0.55, 0.65], 1 / 16, 1 / 80, 5, 0.45),
    ],
)
def test_small_maps_have_their_exact_values(source, target, between, within, skew, worst):
    result = group_skew(source, target, np.arange(len(source)) // 2, normalise=False)
    assert (result.between, result.within, result.skew) == pytest.approx((between, within, skew))
    assert result.status == ("ok" if within else "no_within")
    assert distortion(source, target).maximum == pytest.approx(worst)


def test_a_change_of_units_is_no_distortion_once_normalised():
    source, target = [0, 1, 2, 3], [0, 10, 20, 30]
    result = group_skew(source, target, list("aabb"))
    assert (result.between, result.within, result.skew) == (pytest.approx(0), 0, None)
    assert distortion(source, target, normalise=True).maximum == pytest.approx(0)


def random_map(seed, rows, dimensions=(1, 1), groups=3):
    random = np.random.default_rng(seed)
    group = random.permutation(np.arange(rows) % groups)
    # Rounding makes ties, where sorting and sampling go wrong first.
    source, target = (
        (random.normal(size=(rows, d)) + random.normal(size=(groups, d))[group]).round(seed % 3)
        for d in dimensions
    )
    return source, target, group, random.integers(1, 4, rows).astype(float)


def by_definition(source, target, group, weight, normalise):
    parts = [np.flatnonzero(group == label) for label in np.unique(group)]
    shares = [weight[part] / weight[part].sum() for part in parts]

    def inside(points):
        return [cdist(points[part], points[part]) for part in parts]

    def apart(points, a, b):
        if points.shape[1] == 1:
            return wasserstein_distance(points[a, 0], points[b, 0], weight[a], weight[b])
        return wasserstein_distance_nd(points[a], points[b], weight[a], weight[b])

    if normalise:
        source, target = (
            points / np.mean([w @ d @ w for w, d in zip(shares, inside(points), strict=True)])
            for points in (source, target)
        )
    changes = zip(shares, inside(source), inside(target), strict=True)
    within = np.mean([w @ np.abs(x - y) @ w / 2 for w, x, y in changes])
    between = sum(
        weight[a].sum() * weight[b].sum() * abs(apart(source, a, b) - apart(target, a, b))
        for a, b in combinations(parts, 2)
    )
    return between / weight.sum() ** 2 / comb(len(parts), 2), within


@pytest.mark.parametrize("dimensions", [(1, 1), (3, 1), (2, 4)])
@pytest.mark.parametrize("normalise", [True, False])
def test_skew_agrees_with_its_definition(dimensions, normalise):
    for seed in range(9):
        source, target, group, weight = random_map(seed, 20 + seed, dimensions, 2 + seed % 2)
        result = group_skew(source, target, group, normalise, weights=weight)
        expected = by_definition(source, target, group, weight, normalise)
        assert (result.between, result.within) == pytest.approx(expected, abs=1e-7)
        assert result.exact


@pytest.mark.parametrize("seed", range(3))
def test_on_a_line_the_worst_and_mean_distortion_stay_exact_when_pairs_are_sampled(seed):
    source, target, _, _ = random_map(seed, 1_200)
    changes, result = np.abs(pdist(source) - pdist(target)), distortion(source, target)
    assert not result.exact
    assert (result.maximum, result.mean) == pytest.approx((changes.max(), changes.mean()))
    # The share of pairs below a sampled quantile has a standard error of 0.0003.
    assert (changes < result.p95).mean() - 0.002 < 0.95 < (changes <= result.p95).mean() + 0.002


def test_distortion_in_several_dimensions_agrees_with_every_pair():
    source, target, _, _ = random_map(2, 300, (3, 2))
    changes, result = np.abs(pdist(source) - pdist(target)), distortion(source, target)
    quantiles = np.quantile(changes, [0.95, 0.5])
    assert astuple(result)[:4] == pytest.approx((changes.max(), *quantiles, changes.mean()), 1e-3)
    assert result.exact


def test_one_far_pair_among_billions_is_found():
    source = np.random.default_rng(0).normal(size=(60_000, 2))
    target = source.copy()
    source[:2], target[:2] = 0, [[50, 0], [-50, 0]]
    assert distortion(source, target).maximum == pytest.approx(100)


def test_sampled_skew_is_near_the_truth_and_says_that_it_was_sampled():
    random = np.random.default_rng(0)
    source, group = random.normal(size=(6_000, 2)), np.arange(6_000) % 2
    source[group == 1, 0] += 3
    result = group_skew(source, 2 * source, group, normalise=False)
    # The groups go from 3 to 6 apart, and members are √π apart on average. The gap between two
    # samples of 1,000 has a standard error of 0.045, a quarter of which reaches `between`.
    assert (result.between, result.within) == pytest.approx((3 / 4, np.pi**0.5 / 2), abs=0.045)
    assert not result.exact


@pytest.mark.parametrize(
    ("rows", "dimensions", "groups"),
    [(60, (1, 1), 3), (3_000, (1, 1), 2), (1_500, (2, 1), 6), (140, (1, 1), 70)],
)
def test_row_order_and_group_names_change_nothing(rows, dimensions, groups):
    source, target, group, weight = random_map(1, rows, dimensions, groups)
    random = np.random.default_rng(5)
    order, names = random.permutation(rows), random.permutation(groups).astype(str)
    moved = (source[order], target[order])
    assert group_skew(*moved, names[group][order], weights=weight[order]) == group_skew(
        source, target, group, weights=weight
    )
    assert distortion(*moved, weights=weight[order]) == distortion(source, target, weights=weight)


def test_a_weight_counts_as_that_many_rows():
    source, target, group, weight = random_map(4, 40)
    weight[:3] = 0
    repeated = np.repeat(np.arange(40), weight.astype(int))
    weighted = group_skew(source, target, group, weights=weight)
    copied = group_skew(source[repeated], target[repeated], group[repeated])
    assert astuple(weighted)[:3] == pytest.approx(astuple(copied)[:3])


def test_the_floor_shows_a_skew_that_comes_only_from_the_dimensions():
    source = np.random.default_rng(0).normal(size=(600, 10))
    result = group_skew(source, source[:, 0], np.arange(600) % 2)
    assert result.between > 0.08
    assert result.floor == pytest.approx(result.between, rel=0.25)


def test_a_shift_far_from_zero_is_still_only_a_shift():
    source, group = np.random.default_rng(0).normal(size=500) + 1e5, np.arange(500) % 2
    assert group_skew(source, source + 0.1 * group, group).status == "no_within"


@pytest.mark.parametrize(
    ("source", "target", "groups", "status", "has_skew"),
    [
        ([1, 2, 4], [1, 5, 6], "aaa", "one_group", False),
        ([1], [2], "a", "one_group", False),
        ([1, 2, 4, 9], [1, 5, 6, 2], "aaab", "one_row_group", True),
        ([1, 2, 4, 9], [7, 7, 7, 7], "aabb", "constant", False),
        ([1, 2, 4, 9], [0, 0, 1, 1], "aabb", "constant", False),
        ([[1, 1]] * 4, [[1, 2], [3, 1], [0, 0], [5, 2]], "aabb", "constant", False),
        ([1, 2, 3], [4, 1, 9], "abc", "constant", False),
    ],
)
def test_a_degenerate_map_gives_a_status(source, target, groups, status, has_skew):
    result = group_skew(source, target, list(groups))
    assert (result.status, result.skew is not None) == (status, has_skew)
    assert np.isfinite([result.between, result.within, result.floor]).all()


def test_a_degenerate_distortion_gives_a_status():
    assert distortion([1], [5]).status == "one_row"
    flattened = distortion([0, 3], [5, 5], normalise=True)
    assert (flattened.status, flattened.maximum) == ("constant", 2)


def test_missing_labels_are_one_group_in_any_container():
    source, target = [0, 1, 0, 1], [0, 1, 2, 4]
    expected = group_skew(source, target, [0, 0, 1, 1])
    for labels in (
        ["a", "a", None, float("nan")],
        np.array([1, 1, np.nan, np.nan]),
        pl.Series(["a", "a", None, None]),
        pl.Series(["a", "a", None, None], dtype=pl.Categorical),
        pl.Series(["a", "a", None, None]).to_pandas().astype("string"),
        [1, 1, "1", "1"],
    ):
        assert group_skew(pl.DataFrame({"x": source}), pl.Series(target), labels) == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": [1, 2]}, "source has 3 rows and target has 2"),
        ({"groups": ["a"]}, "source has 3 rows and groups has 1"),
        ({"groups": "aab"}, "one label for each row"),
        ({"source": [1, np.nan, np.inf]}, "source has 2 rows with a value that is missing"),
        ({"source": ["low", "high", "low"]}, "source must be numbers"),
        ({"source": []}, "at least one person"),
        ({"weights": [1, -1, 1]}, "must not be negative"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(changes, message):
    with pytest.raises(InputError, match=message):
        group_skew(**{"source": [1, 2, 3], "target": [3, 1, 2], "groups": [0, 0, 1]} | changes)


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "worldviews.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names := {})
    assert names["result"].status == "ok"
