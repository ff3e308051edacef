from math import sqrt

import numpy as np
import pytest

from tests.learnability.corrections import STYLES, WHO, Balance, Parity, arch, bump
from tests.learnability.population import probed


def test_the_boost_bends_most_where_it_meets_its_cap():
    found = probed(lambda people, p: np.minimum(p + 0.2, 1))
    assert (found.gap, found.witness.probability) == pytest.approx((0.16, 0.8))
    assert (found.witness.answer_if_chance, found.witness.answer_if_certain) == pytest.approx(
        (1, 0.84)
    )


def test_doubled_odds_have_their_exact_gap():
    assert probed(lambda people, p: 2 * p / (1 + p)).gap == pytest.approx(3 - 2 * sqrt(2), abs=1e-8)


def test_over_100_seeds_no_line_is_refused_and_no_gap_of_a_twentieth_is_accepted():
    """Every style has its turn, the slow randomised ones least. The benchmark runs them all."""
    styles = ["function", "learned", "function", "predictions"] * 25
    styles[::33] = ["randomised", "learned and randomised"] * 2
    for seed, name in enumerate(styles):
        rng, style = np.random.default_rng(seed), STYLES[name]
        low, high, who = *rng.random(2), list(WHO)[seed // 4 % 4]
        line = style(lambda p, low=low, high=high: low + (high - low) * p, who)
        assert probed(line, seed, 500).learnable == "yes", seed
        assert probed(style(arch, who), seed, 500).learnable == "no", seed


@pytest.mark.parametrize("who", ["category", "range", "remainder"])
def test_a_bend_on_a_fiftieth_of_people_is_caught_under_coins(who):
    found = probed(STYLES["randomised"](arch, who))
    assert found.learnable == "no"
    assert found.gap <= 0.05 + found.margin


@pytest.mark.parametrize("style", STYLES)
def test_a_bump_a_fiftieth_wide_is_caught_anywhere(style):
    for at in [0.6137] if "randomised" in style else [0.01, 0.2525, 0.6137, 0.99]:
        found = probed(STYLES[style](lambda p, at=at: bump(p, at)))
        assert found.learnable == "no"
        assert found.witness.probability == pytest.approx(at, abs=0.01)


@pytest.mark.parametrize("style", ["function", "learned"])
def test_so_is_such_a_bump_on_a_fiftieth_of_people(style):
    assert probed(STYLES[style](lambda p: bump(p, 0.3317), "remainder")).learnable == "no"


def test_a_ripple_with_the_spacing_of_the_grid_is_caught():
    ripple = probed(
        lambda people, p: 0.1 + 0.8 * p + 0.1 * np.sin(200 * np.pi * p) * (p > 0.1) * (p < 0.9)
    )
    assert ripple.learnable == "no"


@pytest.mark.parametrize("column", ["group", "region"])
def test_undeclared_groups_are_found_so_that_balance_is_refused_and_tied_parity_is_not(column):
    balance, parity = probed(Balance(column)), probed(Parity(column))
    assert (balance.learnable, balance.gap) == ("no", pytest.approx(0.6))
    assert f"{column} = " in balance.witness.setting
    assert (parity.learnable, parity.gap) == ("yes", pytest.approx(0, abs=1e-9))


def test_a_bend_that_only_unequal_groups_bring_out_is_caught():
    class BoostByTheGap(Parity):
        learns_from = "outcomes"

        def apply(self, people, p, parameters, rng):
            return np.minimum(p + self.each(people, parameters, "lift", 0.0), 1)

    assert probed(BoostByTheGap("region")).learnable == "no"


def test_so_is_one_that_only_a_low_overall_rate_brings_out():
    class BoostToAHalf:
        def learn(self, people, p, weight, rng):
            return {"everyone": {"boost": max(0.5 - p.mean(), 0)}}

        def apply(self, people, p, parameters, rng):
            return np.minimum(p + parameters["everyone"]["boost"], 1)

    # A boost of ¼ meets its cap at ¾, where its chord is ¼ × ¾ short.
    assert probed(BoostToAHalf()).gap == pytest.approx(3 / 16, abs=0.001)


def test_coins_that_are_used_up_differently_at_each_p_are_no_fault():
    class Binomial:
        randomised = True

        def apply(self, people, p, parameters, rng):
            return rng.binomial(3, p) / 3

    assert probed(Binomial()).learnable == "yes"


def test_bends_that_cancel_over_a_persons_coins_are_no_bend():
    class EitherWay:
        randomised = True

        def apply(self, people, p, parameters, rng):
            return arch(p, rng.choice([-0.2, 0.2], len(p)))

    assert probed(EitherWay()).learnable == "yes"
