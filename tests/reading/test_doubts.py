"""Training and `init` name what they made of a doubtful column, and leave plain ones alone."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from betterworld.core.errors import InputError
from tests.reading.tables import Ingested, applicants, rows_of, save_text, scored, with_cells
from tests.reading.test_init import printed

ROWS = 400
DAYS = [date(2015, 1, 1) + timedelta(47 * step) for step in range(40)]
COHORT = {"cell": "cohorts.columns"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def with_column(path, values):
    applicants(len(values)).with_columns(cell=pl.Series(values)).write_csv(path)
    return path


@pytest.mark.parametrize(
    ("cell", "keys", "value"),
    [
        ("05APR2022", {}, datetime(2022, 4, 5)),
        ("05APR2022:10:30:00", {}, datetime(2022, 4, 5, 10, 30)),
        ("Jun-2017", {}, datetime(2017, 6, 1)),
        ("2017-06", {}, datetime(2017, 6, 1)),
        ("Jun-17", {"date_format": "%b-%y"}, datetime(2017, 6, 1)),
        ("2017-06", {"categorical": "cell"}, "2017-06"),
        ("2017-06", {"mentioned": COHORT}, "2017-06"),
        ("(880.00)", {}, -880),
        ("$(1,234.50)", {}, -1234.5),
        ("880.50-", {}, -880.5),
        ("6,20,000", {}, 620_000),
    ],
)
def test_dates_and_amounts_with_one_meaning_are_read(cell, keys, value, path):
    read = Ingested(with_cells(path, [cell]), **keys)
    assert (read["cell"][0], read.warnings) == (value, "")


def test_school_years_are_not_months(path):
    years = [f"{year}-{year % 100 + 1:02}" for year in range(2005, 2014)]
    assert Ingested(with_cells(path, years))["cell"][:9] == years


@pytest.mark.parametrize(
    ("cells", "looks"),
    [
        ([f"{day:%b-%y}" for day in DAYS], "dates"),
        ([f"{day:%m/%Y}" for day in DAYS], "dates"),
        ([f"{day:%Y}Q{day.month // 4 + 1}" for day in DAYS], "dates"),
        ([f"{day:%A, %B %d}th {day:%Y}" for day in DAYS], "dates"),
        ([f"USD {n},200" for n in range(1, 40)], "amounts"),
        ([f"{n}.5 kg" for n in range(40)], "amounts"),
        ([f"{n}.00 CR" for n in range(40)], "amounts"),
    ],
)
def test_other_dates_and_amounts_are_named_until_they_are_declared_codes(cells, looks, cli, path):
    said = f'Column "cell" is text that looks like {looks}'
    assert said in Ingested(with_cells(path, cells, rows=ROWS)).warnings
    assert f"DECIDE: {said}" in cli("init", path).out
    assert not Ingested(path, categorical="cell").warnings


def test_numbers_that_parquet_holds_as_text_are_named(path):
    applicants(ROWS).with_columns(pl.col("age").cast(str)).write_parquet(path)
    assert '"age" is text that looks like amounts' in Ingested(path).warnings


@pytest.mark.parametrize("form", ["AB{} 4CD", "V{}", "[{}-99)", "branch {}", "Marketing {}"])
def test_ordinary_codes_are_not_doubted(form, path):
    assert not Ingested(with_cells(path, [form.format(n) for n in range(40)], rows=ROWS)).warnings


def test_codes_in_blocks_are_named_if_they_are_cut_into_bands(cli, path):
    codes = np.random.default_rng(0).choice([*range(1, 8), *range(31, 38), 51, 52, 53], ROWS)
    with_column(path, codes.astype(float))
    assert '"cell" has whole numbers that may be codes' in Ingested(path, COHORT).warnings
    assert printed(cli, path)["data"]["categorical"] == ["cell"]
    assert not Ingested(path).warnings + Ingested(path, COHORT, categorical="cell").warnings


def test_a_name_can_show_codes_but_an_age_or_a_count_is_none(path):
    counts = np.random.default_rng(0).geometric(0.15, ROWS)
    applicants(ROWS).with_columns(visits=counts, ethnicity=counts).write_csv(path)
    said = Ingested(path, dict.fromkeys(["age", "visits", "ethnicity"], "cohorts.columns")).warnings
    assert [line.split('"')[1] for line in said.splitlines()] == ["ethnicity"]


@pytest.mark.parametrize(
    "counter",
    [
        np.arange(ROWS),
        np.arange(ROWS, 0.0, -1),
        np.arange(ROWS) * 10,
        np.tile(np.arange(ROWS // 2), 2),
        np.random.default_rng(0).permutation(5 * ROWS)[:ROWS] + 70_000,
    ],
    ids=["plain", "falling", "by tens", "started again", "filtered and shuffled"],
)
def test_a_row_counter_is_left_out_unless_it_is_named_as_a_feature(counter, cli, path):
    read = Ingested(with_column(path, counter))
    assert '"cell" only numbers the rows' in read.warnings
    assert read.codebook.features == ("age", "income", "region")
    named = Ingested(path, features=["age", "cell"])
    assert (named.codebook.features, named.warnings) == (("age", "cell"), "")
    assert printed(cli, path)["data"]["ignore"] == ["cell"]


def test_the_months_of_each_loan_are_no_counter(path):
    assert "cell" in Ingested(with_column(path, np.tile(np.arange(60), 20))).codebook.features


@pytest.mark.parametrize("form", ["{} USD", "Rs {}", "{}"])
def test_many_amounts_held_as_text_are_refused_and_not_dropped_as_ids(form, path):
    amounts = np.random.default_rng(0).lognormal(10, 1, ROWS).astype(int)
    applicants(ROWS).with_columns(cell=pl.Series(map(form.format, amounts))).write_parquet(path)
    with pytest.raises(InputError, match=r'"cell" is text that looks like amounts.*data\.ignore'):
        Ingested(path)
    assert "cell" not in Ingested(path, categorical="cell").codebook.features


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("area", [str(90_000 + n) for n in range(ROWS)]),
        ("area", [f"{1_000 + n} A{chr(65 + n % 26)}" for n in range(ROWS)]),
        ("loan_id", list(map(str, range(ROWS)))),
    ],
    ids=["digits of one length", "postcodes with letters", "called an id"],
)
def test_codes_held_as_text_are_not_refused(name, cells, path):
    applicants(ROWS).with_columns(pl.Series(name, cells)).write_parquet(path)
    assert "like a name or an id" in Ingested(path).warnings


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_many_numeric_codes_with_a_few_lettered_ones_stay_categories(save, path):
    codes = [f"{250 + n}.01" for n in range(80)] * 30 + [f"V{n}" for n in range(50, 58)]
    save(applicants(len(codes)).with_columns(cell=pl.Series(codes)), path)
    assert "cell" in Ingested(path).codebook.features


def test_a_sorted_amount_is_no_counter(path):
    amounts = np.sort(np.random.default_rng(0).integers(0, 10**6, ROWS))
    assert not Ingested(with_column(path, amounts)).warnings


def test_dates_in_the_future_are_counted_and_refused_if_they_may_be_a_century_late(path):
    with_cells(path, ["12-Dec-68", "03-Jul-12", "01-Jan-99", "01-Jan-05"])
    warnings = Ingested(path, date_format="%d-%b-%y").warnings
    assert '"cell" has dates in the future in 10 rows' in warnings
    with pytest.raises(InputError, match="save earlier ones with four digits"):
        Ingested(with_cells(path, ["12-Dec-68", "03-Jul-72"]), date_format="%d-%b-%y")


def test_days_as_a_spreadsheet_numbers_them_are_named(path):
    serials = [(day - date(1899, 12, 30)).days for day in DAYS[::2] + DAYS[1::2]] * 2
    assert '"cell" has numbers that may be dates' in Ingested(with_column(path, serials)).warnings


def test_a_date_can_stand_for_no_value_in_parquet_too(path):
    applicants().with_columns(end=pl.Series([date(9999, 12, 31), DAYS[0]] * 20)).write_parquet(path)
    read = Ingested(path, missing={"end": "9999-12-31"})
    assert (read["end"][:2], read.warnings) == ([None, datetime(2015, 1, 1)], "")


def test_a_list_of_missing_values_is_counted_by_column_and_a_table_blanks_only_its_own(path):
    save_text(path, [["age", "paid", "repaid"], *[[99, 99, 0], [30, 99.0, 1]] * 10])
    assert 'blanked values in "age" (10), "paid" (20)' in Ingested(path, missing=[99]).warnings
    read = Ingested(path, missing={"AGE": [99]})
    assert (read["age"][:2], read["paid"][:2], read.warnings) == ([None, 30], [99, 99], "")
    people, _ = scored(path, {"age": "number", "paid": "number"}, read.stage.facts.dialect)
    assert people.row(0) == (None, 99)
    with pytest.raises(InputError, match=r'data\.missing lists "aeg".*Did you mean "age"'):
        Ingested(path, missing={"aeg": [99]})


@pytest.mark.parametrize("keys", [{}, {"favourable": 1}, {"weight": "income", "features": []}])
def test_a_row_of_totals_is_refused(keys, path):
    frame = applicants()
    totals = [frame["age"].sum(), round(frame["income"].sum(), 2), "", 20]
    with pytest.raises(InputError, match=r'Row 41 of the data holds the sum .*"income"'):
        Ingested(save_text(path, [*rows_of(frame), totals]), **keys)


@pytest.mark.parametrize("most", [6, 5_000])
def test_a_count_as_the_outcome_is_told_how_to_become_yes_or_no(most, path):
    applicants(2_000).with_columns(repaid=pl.int_range(2_000) % most).write_csv(path)
    with pytest.raises(InputError, match=r"must be yes or no.*comparing it with a threshold"):
        Ingested(path)


def test_equal_columns_of_one_name_are_read_once(path):
    save_text(path, [[*row, row[0]] for row in rows_of(applicants())])
    assert Ingested(path)["age"] == applicants()["age"].to_list()
    path.write_text(path.read_text() + "30,1.5,north,1,31\n")
    with pytest.raises(InputError, match='2 columns named "age", which differ'):
        Ingested(path)


@pytest.mark.parametrize("last", ["north", ""])
def test_row_names_from_r_are_named_as_the_cause_and_never_shift_the_columns(last, path):
    rows = [[row + 1, 30, row % 2, "north" if row else last] for row in range(40)]
    with pytest.raises(InputError, match=r"write\.table.*row\.names = FALSE"):
        Ingested(save_text(path, [["age", "repaid", "region"], *rows]))


@pytest.mark.parametrize("role", [{"outcome": "cell"}, {"weight": "cell"}])
@pytest.mark.parametrize("form", ["p{}@example.org", "Given Family{}", "Family{}"])
def test_free_text_is_shown_only_by_its_shape(role, form, path):
    with pytest.raises(InputError, match="a#") as refusal:
        Ingested(with_cells(path, [form.format(n) for n in range(40)]), **role)
    assert not any(word in str(refusal.value) for word in ("example", "Family"))
