import shutil

import pytest

from tests.operations.lending import applicants, current
from tests.operations.retraining import FROM_SCORE, drift_of, retrain, scored

STEP = 0.13
"""Moves the outcome rate by 0.027, which is within the limit even without its noise."""


def month(store, steps):
    table = scored(applicants(20_000, seed=steps, shift=STEP * steps))
    return retrain(store, table, data=FROM_SCORE)


@pytest.fixture(scope="module")
def drifted(tmp_path_factory):
    store = tmp_path_factory.mktemp("drifted") / "store"
    return store, [month(store, steps) for steps in (0, 1)]


@pytest.fixture
def store(drifted, tmp_path):
    return shutil.copytree(drifted[0], tmp_path / "store")


def test_steps_that_each_pass_are_caught_against_the_first_run_until_a_person_promotes(
    drifted, store, cli
):
    first, second = drifted[1]
    assert second.gate.passed
    third = month(store, 2)
    assert (third.gate.compared_with, third.gate.anchor) == (second.run, first.run)
    assert set(drift_of(store, third).filter("exceeded")["against"]) == {"anchor"}
    assert f"Slow drift since the milestone, {first.run}: The outcome rate" in third.gate.reasons[0]

    assert cli("promote", store, third.run).code == 0
    fourth = month(store, 3)
    assert (fourth.gate.passed, fourth.gate.anchor) == (True, third.run)


def test_promoting_the_current_run_makes_it_the_milestone(drifted, store, cli):
    assert "and the milestone" in cli("promote", store, current(store)).out
    assert month(store, 2).gate.passed
    assert cli("rollback", store).code == 0
    assert cli("rollback", store).code == 0
    assert current(store) == drifted[1][0].run


def test_a_pruned_milestone_leaves_no_rows_and_gives_the_same_comparison(drifted, store, cli):
    first = drifted[1][0].run
    month(store, 1)
    before = drift_of(store, month(store, 2)).filter(against="anchor")
    assert first in cli("prune", store, "--keep", 0).out
    kept = {path.name for path in (store / "anchor" / first).iterdir()}
    assert kept == {"manifest.json", "profile.json", "columns.json", "parameters.parquet", "model"}
    assert drift_of(store, month(store, 2)).filter(against="anchor").equals(before)

    assert cli("verify", store).code == 0
    (store / "anchor" / first / "profile.json").write_text("{}")
    assert "profile.json is damaged" in cli("verify", store).err
    assert "compared with the milestone" in month(store, 1).gate.reasons[0]


def test_a_milestone_that_was_deleted_by_hand_does_not_let_slow_drift_through(drifted, store, cli):
    shutil.rmtree(store / "runs" / drifted[1][0].run)
    assert "compared with the milestone" in month(store, 2).gate.reasons[0]
    assert cli("promote", store, current(store)).code == 0
    assert month(store, 2).gate.passed
