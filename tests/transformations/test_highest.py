import numpy as np
import pytest

from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.highest import Ranking
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.findings import messages


def moments(rates, rows):
    rows = np.broadcast_to(rows, np.shape(rates)).astype(float)
    return Moments(np.stack([rows, rows, rows * rates, rows * rates]))


def targets(rates, rows, draws=400):
    """The target and the highest recorded rate, with each draw as a stratum."""
    drawn = moments(
        np.random.default_rng(0).binomial(rows, rates, (draws, len(rates))) / rows, rows
    )
    return Ranking.of(drawn).highest(drawn.rate), drawn.rate.max(axis=1, keepdims=True)


@pytest.mark.parametrize(("groups", "rows"), [(10, 450), (50, 450), (200, 100), (50, 5_000)])
def test_the_target_of_equal_groups_is_their_common_rate(groups, rows):
    target, luckiest = targets(np.full(groups, 0.5), rows)
    error = 0.5 / np.sqrt(rows)
    assert luckiest.mean() > 0.5 + 1.4 * error
    assert target.mean() == pytest.approx(0.5, abs=0.25 * error)


def test_equal_leaders_are_not_averaged_with_groups_far_behind():
    target, _ = targets(np.repeat([0.5, 0.3], 25), 450)
    assert target.mean() == pytest.approx(0.5, abs=0.006)


@pytest.mark.parametrize("rates", [[0.5, 0.5], [0.5, 0.5, 0.5, 0.2], [0.7] + [0.5] * 49])
def test_a_clear_leader_or_one_of_a_few_keeps_its_own_rate(rates):
    target, luckiest = targets(rates, 450)
    assert np.array_equal(target, luckiest)


@pytest.mark.parametrize(
    ("rates", "rows", "setter", "said"),
    [
        ([0.6, 0.3, 0.2, 0.2], 1_000, "g = a", None),
        ([0.6, 0.3, 0.2, 0.2], 100, "g = a", None),
        ([0.3, 0.7, 0.2, 0.2], [2_000, 60, 900, 900], "g = b", "few people"),
        ([0.5, 0.49, 0.52, 0.5], 500, "g = c", "too close to tell apart"),
    ],
)
def test_the_group_that_sets_the_target_is_named_with_any_doubt(rates, rows, setter, said):
    groups = Crossed((Categories("g", ("a", "b", "c", "d")),))
    parity, whole = StatisticalParity(groups), moments(np.array(rates), rows)
    assert np.array(groups.names)[parity.target_setters(whole)].tolist() == [setter]
    cautions = messages(parity.cautions(whole, np.ones(4, bool)))
    assert [said in text and setter in text for text in cautions] == [True] * bool(said)


@pytest.mark.parametrize(
    ("value", "doubted"),
    [(text, True) for text in ("?", "N/A", "Unknown/Invalid", "Not stated", "Prefer not to say")]
    + [(text, True) for text in (None, "Race Not Available", "Undisclosed")]
    + [(text, False) for text in ("Other", "Nat", "Unkel", "0")],
)
def test_text_that_stands_for_no_answer_never_sets_the_target(value, doubted):
    parity = StatisticalParity(Crossed((Categories("g", ("a", value)),)))
    whole = moments(np.array([0.3, 0.6]), 1_000)
    assert parity.estimate(whole, whole)["target"] == pytest.approx([0.3 if doubted else 0.6, 0.6])
    cautions = messages(parity.cautions(whole, np.ones(2, bool)))
    assert ["not recorded" in text for text in cautions] == [True] * doubted


def test_a_stratum_of_missing_values_is_no_reason_to_doubt_its_target():
    groups = Crossed((Categories("region", ("north", None)), Categories("g", ("a", "b"))))
    parity, whole = StatisticalParity(groups, strata=2), moments(np.array([0.5, 0.2] * 2), 1_000)
    assert parity.target_setters(whole).tolist() == [True, False, True, False]
    assert not parity.cautions(whole, np.ones(4, bool))
