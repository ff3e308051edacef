"""Evidence that adds up over periods. `benchmarks/monitoring.py` has the full simulation."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.monitoring import COHORTS, SMALL, audited, history, month
from betterworld.core.audit.conditions import Conditions
from betterworld.core.columns.codebook import Column
from betterworld.core.drift.changes import psi_changes
from betterworld.core.drift.explanation import simplest_sets


@pytest.fixture(scope="module")
def months():
    """Three like months, then six with the small branch off by 0.2, then one that refutes it."""
    random = np.random.default_rng(0)
    return [audited(month(random, 16_000, small_bias=b)) for b in [0] * 3 + [0.2] * 6 + [-0.1]]


def test_a_cohort_too_small_for_any_month_is_named_from_when_its_fault_began(months):
    found = history(months)
    own = found.filter(cohort=SMALL)
    assert not own["judged"].any()
    assert own["off"].to_list()[:3] + own["off"].to_list()[-2:] == [False] * 3 + [True, False]
    assert set(own["since"].drop_nulls()) == {"4"}
    assert 0.05 < own["off_by"][-2] < 0.2
    assert all(SMALL in name for name in found.filter("off")["cohort"])


def test_the_same_people_again_are_no_more_evidence(months):
    assert not history([months[3]] * 12)["off"].any()
    others = (months[3].with_columns(sketch=other["sketch"]) for other in months)
    assert history(others)["off"].any()


def test_a_bias_that_the_corrections_own_error_could_cause_does_not_add_up(months):
    assert not history(one.with_columns(correction_error=0.15) for one in months)["off"].any()


def test_a_score_at_the_edge_of_alpha_is_not_called_off_however_often_it_is_looked_at():
    random = np.random.default_rng(1)
    assert not history(audited(month(random, 5_000, bias=0.05)) for _ in range(24))["off"].any()


@pytest.mark.parametrize(
    ("faults", "off", "named"),
    [
        (lambda age, a: (age < 31) * (0.1 + 0.2 * a), "group = a", ["age < 31"]),
        (lambda age, a: (age < 31) * 0.3 * a, "group = a", ["age < 31 & group = a"]),
        (lambda age, a: 0.1 + 0.2 * a, "group = a", ["everyone"]),
        (lambda age, a: -0.2 * ~a, "group = b", ["group = b"]),
    ],
)
def test_the_set_that_is_named_is_all_of_those_who_are_off_and_nobody_else(faults, off, named):
    random = np.random.default_rng(2)
    rows, age = month(random, 20_000), random.integers(20, 60, 20_000)
    score = rows.score + faults(age, (rows.people["group"] == "a").to_numpy())
    rows = replace(rows, people=rows.people.with_columns(age=age), score=score.clip(0, 1))
    ages = Conditions.of("age", Column("number", False, None), rows, np.arange(2, 99) / 100)
    found = simplest_sets(rows, COHORTS, [COHORTS.names.index(off)], [ages], 0.05)
    assert [" & ".join(sorted(name.split(" & "))) for name, *_ in found] == named


def test_the_stability_index_is_the_textbooks_and_needs_ten_people():
    rows = month(np.random.default_rng(3), 10_000)
    then = replace(rows, people=rows.people.with_columns(x=np.arange(10_000)))
    now = then.filter((np.arange(10_000) >= 5_000) | (np.arange(10_000) % 4 == 0))
    (found,) = psi_changes("psi", {"x": None}, then, now)
    # Five deciles fall from 10% to 4%, and five rise to 16%.
    assert found.change == pytest.approx(5 * 0.06 * np.log(0.16 / 0.04), abs=0.002)
    assert found.exceeded
    assert psi_changes("psi", {"x": None}, then, then.filter(np.arange(10_000) < 9)) == []
