"""Zones, quarters, and months that look like numbers."""

import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from betterworld.core.columns.values import numbers
from betterworld.core.errors import InputError
from betterworld.core.periods import Periods, TimeSample
from betterworld.scoring import load
from tests.pipeline import train
from tests.reading.tables import Ingested, applicants

MONTHS = [datetime(2020, 7, 1), datetime(2020, 10, 1), datetime(2021, 1, 1), datetime(2021, 4, 1)]


def read(cells, path, **keys):
    table = applicants().with_columns(on=pl.Series(cells).gather(np.arange(40) % 4))
    table.write_csv(path) if path.suffix == ".csv" else table.write_parquet(path)
    return Ingested(path, **{"time": "on", **keys})["on"][:4]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Asia/Kolkata", "UTC"])
def test_a_time_keeps_the_day_that_it_was_written_with(zone, name, tmp_path):
    zoned = pl.Series(MONTHS).dt.replace_time_zone(zone)
    assert read(zoned, tmp_path / name) == read(zoned, tmp_path / name, time=None) == MONTHS
    in_utc = zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_list()
    assert read(zoned, tmp_path / name, time_zone="UTC") == in_utc


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    ("cells", "form"),
    [
        (["2020Q3", "2020-Q4", "2021 q1", "2021Q2"], None),
        (["Q3 2020", "Q4/2020", "1Q2021", "Q2-2021"], None),
        (["07.2020", "10.2020", "01.2021", "04.2021"], None),
        (["07.2020", "10.2020", "01.2021", "04.2021"], "%m.%Y"),
        (["07/2020", "10/2020", "1/2021", "04-2021"], "%d/%m/%Y"),
        (["2020m7", "2020m10", "2021m1", "2021m4"], None),
        ([7.2020, 10.2020, 1.2021, 4.2021], None),
        ([72020, 102020, 12021, 42021], None),
        ([2020.07, 2020.10, 2021.01, 2021.04], "%Y.%m"),
        ([202007, 202010, 202101, 202104], "%Y%m"),
        ([720, 1020, 121, 421], "%m%y"),
        ([1072020, 1102020, 1012021, 1042021], "%d%m%Y"),
    ],
)
def test_a_period_is_read_as_its_first_day(cells, form, name, tmp_path):
    assert read(cells, tmp_path / name, date_format=form) == MONTHS


@pytest.mark.parametrize(
    "cells", [[2020, 2021, 2022, 2023], [1, 2, 3, 4], [21950, 21990, 22010, 22050], [0.5, 1, 2, 3]]
)
def test_other_numbers_stay_numbers_whatever_the_format_of_dates(cells, tmp_path):
    assert read(np.array(cells), tmp_path / "t.csv", date_format="%d.%m.%Y") == cells


def test_a_fifth_quarter_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs a date"):
        read(["2020Q3", "2020Q4", "2020Q5", "2021Q2"], tmp_path / "t.csv")


def test_a_few_quarters_are_named_as_quarters():
    periods = Periods.covering(TimeSample.of(numbers(pl.Series(MONTHS))), dates=True)
    assert periods.names == ("2020-Q3", "2020-Q4", "2021-Q1", "2021-Q2")


def test_an_older_model_reads_zones_and_zero_over_zero_as_it_was_trained_to(tmp_path):
    row = np.arange(600)
    on = pl.Series([datetime(2024, 3, 15), datetime(2024, 4, 15)]).gather(row % 2)
    debt = row // 2 % 2
    table = pl.DataFrame({"on": on, "debt": debt, "cap": 1, "y": row % 2 + debt + row % 7 % 2 > 1})
    named = {"april": "\"on\" >= DATE '2024-04-01'", "full": "debt / cap > 0.8"}
    data = {"path": table, "outcome": "y", "features": []}
    keys = {"data": data, "transformation": {"kind": "identity"}, "cohorts": {"named": named}}
    train(keys, tmp_path, audited=False)

    def score(on, debt, cap):
        person = pl.DataFrame({"on": on, "debt": debt, "cap": cap})
        return load(tmp_path / "model").score(person)["better_world_score"].item()

    midnight = pl.Series([datetime(2024, 4, 1)]).dt.replace_time_zone("Europe/Berlin")
    april, march_and_full = score([date(2024, 4, 1)], 0, 1), score([date(2024, 3, 31)], 1, 1)
    assert score(midnight, 0, 0) == april != march_and_full
    saved = tmp_path / "model/model.json"
    keys = json.loads(saved.read_text()) | {"format_version": 1, "checksum": None}
    saved.write_text(json.dumps(keys))
    assert score(midnight, 0, 0) == march_and_full
