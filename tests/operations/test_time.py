from datetime import date

import polars as pl
import pytest

import betterworld
from betterworld.core.columns.values import numbers
from betterworld.core.periods import Periods, TimeSample
from tests.operations.lending import applicants
from tests.pipeline import train

ROWS = 4_000
DAYS = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()).shuffle(0) * 366 // pl.len())


def trained(table, folder, audited=False, **data):
    keys = {
        "data": {"path": table, "outcome": "repaid", "favourable": 1, "time": "on", **data},
        "transformation": {"kind": "statistical_parity", "by": ["group"]},
    }
    run = train(keys, folder, audited=audited)
    return run, table.with_columns(held=run.table("partition")["split"] == "holdout")


@pytest.mark.parametrize("part_rows", [None, 700])
def test_the_latest_rows_are_held_out_and_time_is_no_feature(tmp_path, monkeypatch, part_rows):
    if part_rows:
        monkeypatch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", part_rows)
    run, rows = trained(applicants(ROWS).with_columns(on=DAYS), tmp_path)
    assert rows.filter(~pl.col("held"))["on"].max() < rows.filter("held")["on"].min()
    assert rows["held"].mean() == pytest.approx(0.25, abs=1 / 366)
    assert run.stages["partition"].facts.holdout_from == str(rows.filter("held")["on"].min())
    assert "on" not in betterworld.load(tmp_path / "model").columns


def test_a_person_with_rows_on_both_sides_is_held_out_whole(tmp_path):
    table = applicants(ROWS).with_columns(on=DAYS, who=pl.int_range(ROWS) // 2)
    run, rows = trained(table, tmp_path, id="who")
    start = date.fromisoformat(run.stages["partition"].facts.holdout_from)
    assert rows.select(pl.col("held") == (pl.col("on").max().over("who") >= start))["held"].all()
    assert rows.filter("held")["on"].min() < start
    assert rows["held"].mean() == pytest.approx(0.25, abs=0.005)


def test_equal_times_stay_together_and_a_lopsided_holdout_is_named(tmp_path):
    table = applicants(ROWS).with_columns(on=2023 + (pl.int_range(ROWS) >= 1_200))
    run, rows = trained(table, tmp_path)
    assert rows["held"].to_list() == (table["on"] == 2024).to_list()
    assert any('"on" is 2024, and has 70% of the rows' in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("times", "data", "said"),
    [
        (pl.col("region"), {}, '"on" needs a date'),
        (pl.when(pl.int_range(ROWS) > 2).then(DAYS), {}, "no value in 3 rows"),
        (pl.lit(1), {}, "at the same time"),
        (pl.int_range(ROWS) % 2, {"id": "who"}, 'every "who" has its latest row'),
        (DAYS, {"features": ["on", "income"]}, "Take it out of data.features"),
    ],
)
def test_times_that_cannot_order_the_rows_are_refused(tmp_path, times, data, said):
    table = applicants(ROWS).with_columns(on=times, who=pl.int_range(ROWS) // 2)
    with pytest.raises(betterworld.InputError, match=said):
        trained(table, tmp_path, **data)


@pytest.mark.parametrize(
    ("last", "names"),
    [
        (date(2024, 3, 1), ("2024-02-28", "2024-02-29", "2024-03-01")),
        (date(2024, 3, 20), ("2024-W09", "2024-W10", "2024-W11", "2024-W12")),
        (date(2024, 6, 30), ("2024-02", "2024-03", "2024-04", "2024-05", "2024-06")),
        (date(2028, 1, 1), ("2024", "2025", "2026", "2027", "2028")),
    ],
)
def test_periods_follow_the_calendar(last, names):
    sample = TimeSample.of(numbers(pl.date_range(date(2024, 2, 28), last, eager=True)))
    assert Periods.covering(sample, dates=True).names == names


def test_months_written_as_text_are_times_and_periods(tmp_path):
    table = applicants(400).with_columns(on=DAYS.dt.strftime("%Y-%m"))
    run, _ = trained(table, tmp_path, audited=True, features=[])
    periods = run.table("audit/periods").filter(world="better")["period"]
    assert periods.to_list() == ["2024-10", "2024-11", "2024-12"]


def test_the_audit_shows_the_period_in_which_outcomes_turned(tmp_path):
    table = applicants(20_000).with_columns(on=DAYS)
    late = (table["on"] >= date(2024, 12, 1)) & (pl.int_range(20_000) % 5 < 2)
    table = table.with_columns(repaid=pl.col("repaid") * ~late)
    run, rows = trained(table, tmp_path, audited=True, holdout=0.4)
    periods = run.table("audit/periods").filter(world="real")
    months = rows.filter("held").group_by(period=pl.col("on").dt.strftime("%Y-%m"))
    expected = months.agg(pl.len(), pl.col("repaid").mean()).sort("period")
    assert periods.select("period", "rows").rows() == expected.select("period", "len").rows()
    assert periods["mean_label"].to_list() == pytest.approx(expected["repaid"].to_list())
    better = run.table("audit/periods").filter(world="better")
    assert better.filter(pl.col("error_at_least") > 0.05)["period"].to_list() == ["2024-12"]
