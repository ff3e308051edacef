"""What `monitor` remembers from one period to the next."""

import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.columns.outcome import check_outcomes
from betterworld.store.audit_folder import require_room
from tests.operations.lending import applicants, start
from tests.operations.retraining import retrain, scored
from tests.report.conftest import words

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


def month(number, rows=1_000, young_fail=0.0):
    """`young_fail` is the share of good outcomes that turn bad among those under 31."""
    random = np.random.default_rng([number, rows])
    age = random.integers(20, 60, rows)
    kept = pl.Series((age >= 31) | (random.random(rows) >= young_fail))
    return scored(applicants(rows, seed=number)).with_columns(
        age=age,
        repaid=pl.col("repaid") * kept,
        on=pl.date(2024, number, 1 + pl.int_range(rows) % 28),
    )


def periods(out):
    """Each period's rows, in order."""
    everyone = pl.read_parquet(out / "history.parquet").filter(cohort="everyone")
    return list(everyone.select("period", "rows").rows())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("history") / "store"
    assert retrain(store, month(1, 12_000), data='score = "old"\ntime = "on"').gate.passed
    return store


@pytest.fixture(scope="module")
def _february_and_march(store):
    betterworld.monitor(store, pl.concat([month(3, 900), month(2)]), store.with_name("out"))
    return store.with_name("out")


@pytest.fixture
def out(_february_and_march, tmp_path):
    return shutil.copytree(_february_and_march, tmp_path / "out")


def test_a_period_given_again_replaces_only_itself_and_a_few_late_rows_replace_nothing(store, out):
    assert periods(out) == [("2024-02", 1_000), ("2024-03", 900)]
    betterworld.monitor(store, pl.concat([month(2, 1_200), month(3, 30)]), out)
    assert periods(out) == [("2024-02", 1_200), ("2024-03", 900), ("from 2024-03-01", 30)]


def test_everyone_under_an_age_is_named_as_one_with_the_start_the_rates_and_the_cure(store, out):
    later = month(4, 8_000, young_fail=0.8)
    result = betterworld.monitor(store, later, out)
    top = words(out, "header")
    assert "Failed. The score is wrong for “age < 31”, probably since 2024-04." in top
    then, now = (t.filter(pl.col("age") < 31)["repaid"].mean() for t in (month(1, 12_000), later))
    assert f"was {then:.1%} in training, and is {now:.1%} now" in top
    assert "Change since 2024-03 Change since training" in top
    assert "retrain" in top.lower()
    assert "Shown right" not in top
    assert [f.subject for f in result.findings if f.code == "people_off"] == ["age < 31"]


def test_a_cohort_that_only_the_history_shows_off_fails_the_month(store):
    each = (month(number, 2_000) for number in range(2, 6))
    table = pl.concat(each).with_columns(
        region=pl.when(pl.int_range(pl.len()) % 125 == 0)
        .then(pl.lit("west"))
        .otherwise(pl.lit("north"))
    )
    west = pl.col("region") == "west"
    table = table.with_columns(
        repaid=pl.col("repaid") * ~west, old=pl.when(west).then(0.95).otherwise("old")
    )
    result = betterworld.monitor(store, table)
    own = result.tables["trend"].filter(cohort="region = west").tail(4)
    assert (own["rows"].to_list(), own["off_alone_by"].max()) == ([16] * 4, 0)
    assert (result.passed, "region = west" in result.certificate.off) == (False, True)


def test_a_table_without_outcomes_reports_drift_and_selection_and_erases_no_outcome(store, out):
    later = month(3, 2_000).filter(pl.col("old") > 0.4).drop("repaid")
    result = betterworld.monitor(store, later, out)
    assert periods(out)[1:] == [("2024-03", 900), ("from 2024-03-01", later.height)]
    shifted = result.tables["drift"].filter("exceeded").select("measure", "subject").rows()
    assert {("score_psi", "everyone"), ("psi", "old")} <= set(shifted)
    assert ("psi", "age") not in shifted
    assert (result.passed, result.certificate.certified) == (True, ())
    top = words(out, "header")
    for text in "No outcome has arrived", "Selected, %", "impact ratio", "Look at the data":
        assert text in top


def test_a_new_model_starts_afresh_and_a_table_with_no_time_is_named_by_its_hash(out, tmp_path):
    run = retrain(tmp_path / "new/store", applicants()).run
    result = betterworld.monitor(tmp_path / "new/store", applicants(500, seed=1), out)
    *earlier, (name, _) = periods(out)
    assert earlier == [("2024-02", 1_000), ("2024-03", 900)]
    assert f"Data SHA-256 {name}" in words(out, "header")
    trend = result.tables["trend"].select("run", "period").unique(maintain_order=True)
    assert trend.rows() == [(run, "training"), (run, name)]


@pytest.mark.parametrize(("every", "is_certified"), [(200, True), (2, False)])
def test_no_cohort_is_certified_while_many_outcomes_are_awaited(store, every, is_certified):
    arrived = pl.int_range(pl.len()) % every > 0
    table = month(2, 20_000).with_columns(pl.when(arrived).then("repaid"))
    certificate = betterworld.monitor(store, table).certificate
    assert ("everyone" in certificate.certified) == is_certified
    assert certificate.withheld == (None if is_certified else "50% of the rows have no outcome yet")


def test_outcomes_that_training_counted_as_failures_still_are_beside_blank_ones():
    counts = {"Paid": 70, "Default": 10, "Withdrawn": 10, None: 10}
    (found,) = check_outcomes("end", counts, ["Paid"], unobserved=True, failures_proven=True)
    assert found.code == "several_unfavourable"


def test_a_kill_at_any_moment_loses_no_period_and_leaves_a_folder_that_is_carried_on(store, out):
    left = []

    def copy_as_a_kill_would_leave_it(frame, event, called):
        if event == "c_return" and called in (os.replace, os.unlink):
            left.append(shutil.copytree(out, out.with_name(f"killed-{len(left)}")))

    sys.setprofile(copy_as_a_kill_would_leave_it)
    try:
        betterworld.monitor(store, month(4, 300), out)
    finally:
        sys.setprofile(None)
    assert any(not (folder / "report.html").exists() for folder in left)
    for folder in left:
        assert periods(folder)[:2] == [("2024-02", 1_000), ("2024-03", 900)]
        require_room(folder, "later.parquet", "monitor")


def test_two_monitors_at_once_keep_both_periods(store, out, tmp_path):
    month(4, 300).write_parquet(table := tmp_path / "later.parquet")
    both = [start("monitor", store, table, "--out", out, "--period", name) for name in "AB"]
    assert [process.wait() for process in both] == [0, 0]
    assert sorted(dict(periods(out))) == ["2024-02", "2024-03", "A", "B"]


def test_a_history_that_is_not_ours_is_left_as_it_is(store, out):
    pl.DataFrame({"mine": [1]}).write_parquet(out / "history.parquet")
    with pytest.raises(betterworld.InputError, match="damaged or foreign"):
        betterworld.monitor(store, month(4, 300), out)
    assert pl.read_parquet(out / "history.parquet").columns == ["mine"]
