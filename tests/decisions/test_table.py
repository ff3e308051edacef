"""The table of decisions, against a row-by-row calculation, Fairlearn and known truth."""

import operator
from dataclasses import asdict, replace
from functools import reduce

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, selection_rate
from polars.testing import assert_frame_equal

from benchmarks.decisions import WORLDS, coverage
from betterworld.core.columns.coders import UNSEEN, Categories
from betterworld.core.decisions import cutoffs
from betterworld.core.decisions.attributes import Attribute, attributes_of
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.cautions import decision_warnings
from betterworld.core.decisions.headline import headline
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.table import Comparison
from betterworld.core.groups import Crossed, Selection
from betterworld.schemas.decisions import Decisions
from betterworld.schemas.table import validated
from tests.decisions.brute_force import chance_of_selection, figures

GROUP, TIER = Categories("group", ("a", "b", "c")), Categories("tier", ("1", "2"))
RULES = [
    Rule(threshold=0.5),
    Rule(threshold=0.25, select="lowest"),
    Rule(share=0.7),
    Rule(share=0.05, select="lowest"),
    Rule(),
]
SCORES = {
    "smooth": lambda p: p,
    "tied": lambda p: np.round(p * 4) / 4,
    "all equal": lambda p: np.full(len(p), 0.5),
    "a rounding apart": lambda p: 0.5 + np.round(p * 50) * 2.0**-53,
    "of every magnitude": lambda p: np.where(p < 0.02, -0.0, p**200),
}


def candidates(seed, rows=600, shape=SCORES["smooth"], weighted=True):
    rng = np.random.default_rng(seed)
    group, truth = rng.integers(0, 3, rows), rng.random(rows)
    existing = np.clip(truth - 0.1 * group + rng.normal(0, 0.1, rows), 0, 1)
    favourable = rng.random(rows) < truth
    return Candidates(
        scores={"existing": shape(existing), "audited": shape(truth)},
        groups=[group],
        weight=rng.lognormal(size=rows) if weighted else np.ones(rows),
        person_rows=np.ones(rows),
        favourable=favourable,
        correction=np.zeros(rows),
        value=np.where(favourable, 0.15, -rng.lognormal(size=rows)),
    )


def taken(batch, rows):
    arrays = {n: a[rows] for n, a in vars(batch).items() if isinstance(a, np.ndarray)}
    scores = {name: score[rows] for name, score in batch.scores.items()}
    return Candidates(scores, [group[rows] for group in batch.groups], **arrays)


def table_of(batches, rule, attribute=None):
    def over_all(function):
        return reduce(operator.add, map(function, batches))

    attributes = [attribute or Attribute.of([GROUP])]
    return Comparison(list(batches[0].scores), attributes, rule).tables(over_all, 0.05)[0]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SCORES)
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_every_figure_equals_a_calculation_by_rows(rule, shape, weighted, monkeypatch):
    batch = candidates(0, shape=SCORES[shape], weighted=weighted)
    whole = table_of([batch], rule)

    # Histograms this coarse take many passes. One of the shuffled parts is empty.
    monkeypatch.setattr(cutoffs, "MOST_BINS", 16)
    parts = np.split(np.random.default_rng(1).permutation(600), [7, 7, 300])
    assert_frame_equal(table_of([taken(batch, rows) for rows in parts], rule), whole, rel_tol=1e-7)

    if rule.kind == "stand-in":
        rule = replace(rule, share=np.average(batch.favourable, weights=batch.weight))
    chances = {
        name: chance_of_selection(score, batch.weight, **asdict(rule))
        for name, score in batch.scores.items()
    }
    members = {"everyone": np.ones(600, bool)}
    members |= {name: batch.groups[0] == code for code, name in enumerate(GROUP.names)}
    for score, (chance, cutoff) in chances.items():
        numbers = chance, chances["existing"][0], batch.weight, batch.favourable, batch.value
        expected = {name: figures(inside, *numbers) for name, inside in members.items()}
        highest = max(expected[name]["selection_rate"] for name in GROUP.names)
        for name, wanted in expected.items():
            found = whole.filter(score=score, group=name).row(0, named=True)
            assert {column: found[column] for column in wanted} == pytest.approx(wanted, abs=1e-8)
            assert found["cutoff"] == cutoff
            if name != "everyone" and highest:
                assert found["impact_ratio"] == pytest.approx(wanted["selection_rate"] / highest)
                assert found["impact_lower"] <= found["impact_ratio"] <= found["impact_upper"]
            else:
                assert found["impact_ratio"] is None


@pytest.mark.parametrize("rule", [Rule(threshold=0.6), Rule(share=0.3)], ids=str)
def test_rates_and_ratios_agree_with_fairlearn(rule):
    batch = candidates(2, weighted=rule.share is None)
    table = table_of([batch], rule).filter(score="existing", attribute="group")
    selected = batch.scores["existing"] >= table["cutoff"][0]
    given = {"y_true": batch.favourable, "y_pred": selected, "sensitive_features": batch.groups[0]}
    weights = {"sample_weight": batch.weight}

    rates = MetricFrame(metrics=selection_rate, sample_params=weights, **given).by_group
    assert table["selection_rate"].to_list() == pytest.approx(rates.to_list())
    assert table["impact_ratio"].min() == pytest.approx(
        demographic_parity_ratio(**given, **weights)
    )


@pytest.mark.parametrize("rule", [Rule(threshold=0.75), Rule(share=0.7)], ids=str)
def test_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(rule):
    found = coverage(WORLDS["weights"], rule, draws=150, population=300_000)
    # Three standard errors of a rate of 0.95 over 150 draws are 0.053.
    assert min(found.impact, found.value) >= 0.89
    # An exact interval reaches 1.96 standard deviations, which 150 draws measure to 6%.
    assert found.value_width == pytest.approx(1, abs=0.2)


def test_copies_of_a_person_do_not_narrow_an_interval():
    once = candidates(3)
    thrice = replace(taken(once, np.arange(600).repeat(3)), person_rows=np.full(1_800, 3.0))
    ends = ["selection_lower", "selection_upper", "impact_lower", "impact_upper"]
    rule = Rule(share=0.4)
    assert_frame_equal(table_of([thrice], rule).select(ends), table_of([once], rule).select(ends))


def test_only_the_proportions_of_weights_matter():
    batch, rule = candidates(4), Rule(share=0.4)
    scaled = replace(batch, weight=batch.weight * 1e40)
    assert_frame_equal(table_of([scaled], rule), table_of([batch], rule))


def test_a_small_group_is_never_the_reference_and_an_unseen_value_is_in_no_group():
    batch = candidates(5, weighted=False)
    group = np.minimum(batch.groups[0], 1)
    best = np.argsort(-batch.scores["audited"])
    group[best[:5]], group[best[5:8]] = 2, UNSEEN
    table = table_of([replace(batch, groups=[group])], Rule(share=0.5)).filter(score="audited")

    assert table["rows"][0] == 600 == table["rows"][1:].sum() + 3
    assert "group = c" not in table["reference"]
    assert table["impact_ratio"][-1] == pytest.approx(1 / table["selection_rate"][1:3].max())


def test_groups_are_compared_inside_their_own_stratum():
    batch = candidates(6, weighted=False)
    tier = (batch.scores["audited"] > 0.5).astype(int)
    batch = replace(batch, groups=[tier * 3 + batch.groups[0]])
    table = table_of([batch], Rule(share=0.6), Attribute.of([GROUP], [TIER]))[1:7]

    assert table["attribute"].unique().sort().to_list() == [
        f"group within tier = {t}" for t in "12"
    ]
    rate = pl.col("selection_rate")
    assert table["impact_ratio"].to_list() == pytest.approx(
        table.select(rate / rate.max().over("attribute")).to_series().to_list()
    )


def test_a_lone_score_has_no_baseline():
    batch = candidates(7)
    table = table_of([replace(batch, scores={"audited": batch.scores["audited"]})], Rule())
    assert table["gained"].is_null().all()
    assert table["value_change"].is_null().all()
    assert table["value"].is_not_null().all()


@pytest.mark.parametrize(
    ("groups", "within", "expected"),
    [
        (Crossed((GROUP,)), (), ["group", "tier"]),
        (Crossed((GROUP, TIER)), (), ["group & tier", "group", "tier"]),
        (Crossed((TIER, GROUP)), ("tier",), ["group", "group within tier = 1", "tier"]),
        (Selection((GROUP.only({1}),)), (), ["group = b", "group", "tier"]),
        (Selection((TIER.only({1}),)), (), ["tier", "group"]),
        (Selection(), (), ["group", "tier"]),
    ],
)
def test_the_corrected_groups_come_first_and_no_attribute_comes_twice(groups, within, expected):
    assert [a.strata[0] for a in attributes_of(groups, within, (GROUP, TIER))] == expected


@pytest.mark.parametrize("seed", range(8))
def test_odd_little_tables_give_a_valid_table_and_a_headline(seed):
    rng = np.random.default_rng(seed)
    batch = candidates(seed, int(rng.choice([1, 2, 40, 200])), rng.choice(list(SCORES.values())))
    batch = replace(
        batch,
        weight=batch.weight ** rng.choice([0, 1, 30]),
        value=batch.value * rng.choice([0, 1e48]),
        favourable=batch.favourable & rng.choice([False, True]),
        groups=[batch.groups[0] * rng.integers(2)],
    )
    for rule in (*RULES, Rule(threshold=1), Rule(share=1e-9)):
        table = table_of([batch], rule)
        assert (table["selection_lower"] <= table["selection_rate"]).all()
        assert (table["impact_ratio"] <= table["impact_upper"] + 1e-9).all()
        assert headline(table).rows == len(batch.weight)
        assert not decision_warnings(table)
        validated(pl.concat([Decisions.empty(), table], how="diagonal_relaxed"), Decisions)
