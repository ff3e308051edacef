import numpy as np
import pytest

from betterworld.core.drift import changes
from betterworld.core.drift.changes import Parameter
from betterworld.core.drift.reasons import reasons
from betterworld.core.drift.weighted_sums import WeightedSums
from betterworld.findings import messages


def tally(codes, size, values=None, weight=None, repeats=1):
    ones = np.ones(len(codes))
    weight, values = (ones if given is None else given for given in (weight, values))
    return WeightedSums.of(np.asarray(codes), size, weight, ones * repeats, values)


def at_rate(rate, rows):
    return tally(np.zeros(rows, int), 1, (np.arange(rows) < rate * rows).astype(float))


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize("rate", [0.03, 0.5])
def test_samples_of_one_population_seldom_exceed_their_noise_even_with_no_limit(rate, repeats):
    random = np.random.default_rng(0)
    shares = 0.75 ** np.arange(25)
    names = [f"group {code}" for code in range(25)]

    def sample():
        codes = random.choice(25, 1_000, p=shares / shares.sum())
        person = (codes, (random.random(1_000) < rate) * 1.0, random.lognormal(0, 0.5, 1_000))
        codes, outcome, weight = (np.repeat(values, repeats) for values in person)
        return tally(codes, 25, outcome, weight, repeats)

    alarms = 0
    for _ in range(200):
        pair = sample(), sample()
        found = [
            *changes.rate_changes(*pair, names, 0),
            *changes.share_changes(*pair, names, 0),
            *changes.mix_changes({"group": pair}, 0),
        ]
        alarms += any(change.exceeded for change in found)
    # Three measures at 0.001 each give 0.6 alarms; more than 4 has a chance of 0.0004.
    assert alarms <= 4


def test_three_points_matter_for_a_rare_outcome_and_not_for_a_common_one():
    def exceeded(before, after, limit=0.03):
        pair = at_rate(before, 50_000), at_rate(after, 50_000)
        return changes.rate_changes(*pair, ["everyone"], limit)[0].exceeded

    assert exceeded(0.03, 0.06)
    assert not exceeded(0.5, 0.53)
    assert not exceeded(0.0, 1.0, limit=1)


def test_a_small_group_that_vanishes_is_caught_though_the_mix_hardly_moves():
    before, after = tally([0] * 9_700 + [-1] * 300, 1), tally([0] * 10_000, 1)
    (mix,) = changes.mix_changes({"group": (before, after)}, 0.15)
    assert mix.change == pytest.approx(0.03)
    assert not mix.exceeded
    (reason,) = list(
        messages(reasons(changes.share_changes(before, after, ["large"], 0.3)), "failure")
    )
    assert "no longer present fell from 3.0% to 0.0% (gate.max_rows_lost)" in reason


def test_a_parameter_may_move_as_far_as_its_instantiations_disagree():
    def exceeded(spread, size=100_000):
        own = spread * np.tile([-1.0, 1.0], 5)
        before, after = ({"lift": Parameter(v, v + own, size)} for v in (0.2, 0.4))
        return changes.parameter_changes(before, after, 0.1)[0].exceeded

    assert exceeded(0.01)
    assert not exceeded(0.2)
    assert not exceeded(0.0, size=14)


@pytest.mark.parametrize(
    ("rows", "key"), [(690, "lost"), (3_010, "gained"), (710, ""), (2_990, "")]
)
def test_a_table_may_shrink_by_three_tenths_or_triple(rows, key):
    said = list(messages(reasons([changes.row_change(1_000, rows, 0.3, 2.0)]), "failure"))
    expected = f"The table went from 1,000 rows to {rows:,} (gate.max_rows_{key})."
    assert said == ([expected] if key else [])
