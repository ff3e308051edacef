"""What every built-in kind promises, whatever it does."""

import pickle

import numpy as np
import pytest

from betterworld.core.columns.survey import Survey
from betterworld.core.learnability.decision import decide
from betterworld.schemas.study.loading import KINDS, load_study
from betterworld.tasks.binding import correction_of, transformation_of
from tests.learnability.population import population

WHERE = {"where": {"group": "b"}}
PARITY = {"kind": "statistical_parity", "by": "group"}
CASES = [
    ("yes", {"kind": "identity"}),
    ("yes", {"kind": "affine", "intercept": 0.1, "slope": 0.7, **WHERE}),
    ("yes", {"kind": "affine", "intercept": 1, "slope": -1}),
    ("yes", PARITY),
    ("yes", PARITY | {"target": "overall", "strength": 0.5}),
    ("yes", PARITY | {"target": 0.5, "within": "region"}),
    ("yes", PARITY | {"reference": {"group": "a"}}),
    ("yes", PARITY | {"by": ["group", "region", "income"], "learn_from": "predictions"}),
    ("yes", {"kind": "random_assignment", **WHERE}),
    ("no", {"kind": "capped_boost", "amount": 0.2, **WHERE}),
    ("no", {"kind": "capped_boost", "amount": -0.1}),
    ("yes", {"kind": "capped_boost", "amount": 0}),
    ("yes", {"kind": "capped_boost", "amount": 1}),
    ("no", {"kind": "odds_ratio", "ratio": 2, **WHERE}),
    ("yes", {"kind": "odds_ratio", "ratio": 1}),
    ("no", {"kind": "positive_class_balance", "by": "group"}),
]
TABLE = population(4_000)
P, Y = TABLE["chance"].to_numpy(), TABLE["y"].to_numpy().astype(float)
rng = np.random.default_rng


def bound(keys, table=TABLE):
    survey = Survey()
    survey.add(table)
    study = load_study(
        {"data": {"path": "", "outcome": "y", "favourable": 1}, "transformation": keys}
    )
    return correction_of(transformation_of(study), survey.codebook([], table.columns)[0])


@pytest.fixture(params=CASES, ids=lambda case: str(list(case[1].values())))
def case(request):
    return request.param


@pytest.fixture
def kind(case):
    correction = bound(case[1])
    members = correction.members(TABLE)
    return correction, members, correction.learn(members, P, rng(0))


def test_the_suite_has_every_built_in_kind_that_needs_no_model():
    assert {keys["kind"] for _, keys in CASES} == set(KINDS) - {
        "custom",
        "distribution_parity",
        "selection_parity",
    }


def test_it_gives_a_probability_for_every_probability(kind):
    correction, members, parameters = kind
    for p in (P, Y, np.full(len(P), 1e-300)):
        answer = correction.apply(members, p, parameters, rng(1))
        assert answer.shape == p.shape
        assert ((answer >= 0) & (answer <= 1)).all()


def test_a_persons_answer_does_not_depend_on_who_else_is_asked(kind):
    correction, members, parameters = kind
    rows = rng(2).permutation(len(P))[:50]
    whole = correction.expected(members, P, parameters, rng(1))
    assert (
        correction.expected(members.take(rows), P[rows], parameters, rng(1)) == whole[rows]
    ).all()


def test_it_tosses_coins_only_if_it_says_so_and_they_average_to_its_expectation(kind):
    correction, members, parameters = kind
    draws = np.array([correction.apply(members, P, parameters, rng(seed)) for seed in range(16)])
    assert (draws[0] != draws[1]).any() == correction.randomised
    # Four standard errors of 64,000 even coins.
    expected = correction.expected(members, P, parameters, rng(1))
    assert draws.mean() == pytest.approx(expected.mean(), abs=0.008)


def test_it_has_parameters_only_if_it_says_that_it_learns(kind):
    correction, _, parameters = kind
    assert bool(parameters) == (correction.learns_from != "nothing")


@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_it_learns_finite_parameters_from_one_outcome_value_or_one_row(kind, outcome):
    correction, members, _ = kind
    for some in (members, members.take(np.array([0]))):
        parameters = correction.learn(some, np.full(len(some), outcome), rng(0))
        assert np.isfinite([v for values in parameters.values() for v in values.values()]).all()
        assert np.isfinite(correction.apply(members, P, parameters, rng(0))).all()


def test_a_weight_of_two_counts_as_the_row_twice(case):
    # The highest of many tied groups is shrunk by the evidence, to which a weight adds nothing.
    many_groups = isinstance(case[1].get("by"), list)
    correction = bound(case[1] | {"target": "overall"} if many_groups else case[1])
    members = correction.members(TABLE)
    # Only in the large groups: the smallest are judged by their effective rows.
    twice = (Y == 1) & (TABLE["region"] != "isles").to_numpy()
    rows = np.append(np.arange(len(P)), np.flatnonzero(twice))
    repeated = correction.learn(members.take(rows), P[rows], rng(0))
    weighted = correction.learn(correction.members(TABLE, 1.0 + twice), P, rng(0))
    answers = (correction.expected(members, P, one, rng(0)) for one in (repeated, weighted))
    np.testing.assert_allclose(*answers, atol=1e-12)


def test_its_chord_is_its_canonical_predictor_at_both_ends(kind):
    correction, members, parameters = kind
    learned = [parameters, correction.learn(members, Y, rng(0))]
    for end, answer in enumerate(correction.ends(members, learned, rng(0))):
        at = np.full(len(P), float(end))
        np.testing.assert_allclose(answer, correction.canonical(members, at, learned, rng(0)))


def test_it_can_be_sent_to_a_worker(kind):
    correction, members, parameters = kind
    sent = pickle.loads(pickle.dumps(correction))
    there = sent.apply(sent.members(TABLE), P, parameters, rng(1))
    assert (there == correction.apply(members, P, parameters, rng(1))).all()


def test_probing_gives_its_verdict_from_what_it_does(case):
    correction = bound(case[1])
    finding, _ = decide(correction, correction.everyone(), {}, 0)
    assert finding.learnable == case[0]
    assert finding.gap >= 0.05 if case[0] == "no" else finding.gap < 1e-9
