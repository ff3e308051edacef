"""A comparison is made wherever it can be, and one that cannot be made holds the run back."""

import shutil

import numpy as np
import polars as pl
import pytest

from betterworld.core.drift.reasons import IMPOSSIBLE
from tests.operations.lending import PARITY, applicants, current
from tests.operations.retraining import drift_of, retrain, shuffled

ROWS = 3_000
HIGHER = PARITY + "\ntarget = 0.9"


def month(seed=1):
    """Applicants whose income says much of the outcome, and whose age says nothing."""
    table, random = applicants(ROWS, seed), np.random.default_rng([seed, 1])
    logit = 3 * pl.col("income") - 2 * (pl.col("group") == "b")
    repaid = logit > pl.Series(random.logistic(size=ROWS))
    return table.with_columns(age=random.normal(40, 9, ROWS), repaid=repaid.cast(int))


@pytest.fixture(scope="module")
def _first(tmp_path_factory):
    store = tmp_path_factory.mktemp("first") / "store"
    retrain(store, month(0))
    return store


@pytest.fixture
def store(_first, tmp_path):
    return shutil.copytree(_first, tmp_path / "store")


def past_the_limit(store, run):
    return set(drift_of(store, run).filter("exceeded").select("measure", "subject").rows())


def limits(keys, *more):
    return "\n".join(["[gate]", *(f"{key} = 1" for key in keys), *more])


CASES = {
    "groups": (
        month().with_columns(pl.col("group").replace_strict({"a": 0, "b": 1})),
        {},
        'ignore = ["group"]',
    ),
    "columns": (
        month().with_columns(age=pl.when(pl.col("age") > 40).then(pl.lit("old"))),
        {"data": 'categorical = ["age"]'},
        "",
    ),
    "skill": (
        month().sort("repaid", "income").with_row_index("day"),
        {"data": 'time = "day"\nholdout = 0.02'},
        "",
    ),
    "parameters": (month(), {"kind": PARITY.replace("group", "region")}, ""),
    "scores": (month().rename({"income": "pay"}), {}, 'ignore = ["income", "pay"]'),
}


@pytest.mark.parametrize("subject", IMPOSSIBLE)
def test_an_impossible_comparison_holds_the_run_back_unless_it_is_waived(store, subject):
    table, keys, ignored = CASES[subject]
    every = {key for keys in IMPOSSIBLE.values() for key in keys}
    needed = IMPOSSIBLE[subject][0]
    # Every other limit is lifted, so that nothing else can be what holds the run back.
    first, lenient = current(store), "[calibration]\nalpha = 0.5\n"
    held = retrain(store, table, **keys, more=lenient + limits(every - {needed}, ignored))
    assert current(store) == first
    assert ("not_compared", subject) in past_the_limit(store, held)
    assert any(
        f"The {subject} could not be compared" in r and needed in r for r in held.gate.reasons
    )
    assert "not compared" in (store / "runs" / held.run / "report.html").read_text()
    assert retrain(store, table, **keys, more=lenient + limits(every, ignored)).gate.reasons == ()


def test_scores_are_compared_from_the_table_when_the_study_ignores_a_column(store):
    run = retrain(store, month(), kind=HIGHER, data='ignore = ["age"]')
    assert ("mean_score", "group = b") in past_the_limit(store, run)

    def earlier_means(run):
        return drift_of(store, run).filter(measure="mean_score")["current"].to_list()

    assert earlier_means(run) == earlier_means(retrain(store, month(), kind=HIGHER))
    assert retrain(store, month(), data='ignore = ["age"]').gate.passed


def test_scores_are_compared_on_the_earlier_rows_when_the_table_has_lost_a_column(store):
    table, ignored = month().drop("age"), '[gate]\nignore = ["age"]'
    run = retrain(store, table, kind=HIGHER, more=ignored)
    means = (
        drift_of(store, run).filter(measure="mean_score", subject="group = b").row(0, named=True)
    )
    assert means["exceeded"]
    assert means["new"] > means["current"]
    assert retrain(store, table, more=ignored).gate.passed


@pytest.mark.parametrize(
    "edit",
    [{"more": "[decision]\nshare = 0.71"}, {"data": 'ignore = ["age"]'}],
    ids=["another section", "another column"],
)
def test_an_edit_does_not_excuse_a_column_that_the_table_lost(store, edit):
    found = past_the_limit(store, retrain(store, month().drop("income"), **edit))
    assert {("column", "income"), ("auc", "everyone")} <= found
    assert ("column", "age") not in found


def test_dropping_a_column_excuses_its_own_cost_in_skill_and_not_a_fault_in_the_table(store):
    keys = {"data": 'ignore = ["income"]', "more": limits(["max_score_change"])}
    joined = shuffled(month(), "repaid", 1, pl.col("group") == "a")
    assert ("auc", "everyone") in past_the_limit(store, retrain(store, joined, **keys))
    assert retrain(store, month(), **keys).gate.passed


def test_groups_that_are_cut_from_a_measurement_are_matched_from_run_to_run(tmp_path):
    store, by_age = tmp_path / "store", PARITY.replace("group", "age")
    retrain(store, month(0), kind=by_age)
    run = retrain(store, month(1), kind=by_age)
    assert run.gate.passed
    assert drift_of(store, run).filter(measure="parameter").height >= 4


def test_a_pruned_milestone_is_still_compared_when_its_groups_cannot_be(store, cli):
    first, (table, _, ignored) = current(store), CASES["groups"]
    waived = limits({key for keys in IMPOSSIBLE.values() for key in keys}, ignored)
    for _ in range(2):
        assert retrain(store, table, more=waived).gate.passed
    assert first in cli("prune", store, "--keep", 0).out
    run = retrain(store, table)
    slow = drift_of(store, run).filter(against="anchor")
    assert {"outcome_rate", "mix", "auc"} <= set(slow["measure"])
    assert any(r.startswith("Slow drift") and "groups could not be" in r for r in run.gate.reasons)
