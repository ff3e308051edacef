"""What a cell is read as, and what is refused as ambiguous."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from betterworld.core.errors import InputError
from betterworld.tables.frames import conform
from tests.reading.tables import Ingested, applicants, save_text, save_workbook, scored, with_cells

MANY = [str(number) for number in range(20, 39)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("cells", "separator", "keys", "values"),
    [
        (["1.234", "5"], ",", {}, [1.234, 5]),
        (["1.234", "5"], ",", {"decimal": ","}, [1234, 5]),
        (["1.234", "5"], ";", {"decimal": "."}, [1.234, 5]),
        (["1.234", "0.125"], ";", {}, [1.234, 0.125]),
        (["1.234", "2,5"], ";", {}, [1234, 2.5]),
        (["1,234", "1,234,567"], ",", {}, [1234, 1234567]),
        (["1\xa0234,5", "−3", "12 %", "4 €", "1e3"], ";", {}, [1234.5, -3, 0.12, 4, 1000]),
        (["01/02/2024", "13/02/2024"], ",", {}, [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        (["01/02/2024"], ",", {"date_format": "%m/%d/%Y"}, [datetime(2024, 1, 2)]),
        (["01/02/24 9:30"], ",", {"date_format": "%d/%m/%y"}, [datetime(2024, 2, 1, 9, 30)]),
        (["20240102"], ",", {"date_format": "%Y%m%d"}, [datetime(2024, 1, 2)]),
        (
            ["2024-01-02T03:00:00+02:00", "2024-01-02T01:00:00Z"],
            ",",
            {},
            [datetime(2024, 1, 2, 3), datetime(2024, 1, 2, 1)],
        ),
        (["March 5, 2024"], ",", {}, [datetime(2024, 3, 5)]),
        (["007", "7"], ",", {}, ["007", "7"]),
        (["12345678901234567891", "1"], ",", {}, ["12345678901234567891", "1"]),
        (["None", "NA", "high"], ",", {}, ["None", "NA", "high"]),
        (["?", "high"], ",", {"missing": "?"}, [None, "high"]),
        (["-999", "4.5"], ",", {"missing": -999}, [None, 4.5]),
        (["0", "1", "2", "3+"], ",", {}, ["0", "1", "2", "3+"]),
    ],
)
def test_cells_are_read_as_their_writer_meant(cells, separator, keys, values, path):
    read = Ingested(with_cells(path, cells, separator), **keys)
    assert read["cell"][: len(cells)] == values
    people, _ = scored(path, {"cell": read.codebook.columns["cell"].kind}, **keys)
    assert people["cell"].to_list() == read["cell"]


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["1.234", "5"], ";", r"such as 1\.234.*data\.decimal"),
        (["1,234", "5"], ",", r"such as 1,234.*data\.decimal"),
        (["01/02/2024"], ",", r"such as 01/02/2024.*data\.date_format"),
        (["13/02/24"], ",", r"two-digit years.*data\.date_format"),
        ([*MANY, "about 40"], ",", r"in 2 rows, such as 'about 40'.*data\.missing"),
        ([*MANY[:14], *["unknown"] * 26], ",", "in 26 rows, such as 'unknown'"),
        ([*MANY, "inf"], ",", "finite number.*in 2 rows"),
        (["2024-01-02", "2024-01-03", "2024-02-30"], ",", "needs a date.*in 13 rows"),
    ],
)
def test_doubtful_cells_stop_the_run_and_name_the_key(cells, separator, message, path):
    with pytest.raises(InputError, match=message):
        Ingested(with_cells(path, cells, separator))


@pytest.mark.parametrize("marker", ["?", "NA", "n/a", "NaN", "#DIV/0!"])
def test_a_marker_among_numbers_is_a_counted_missing_value(marker, path):
    read = Ingested(with_cells(path, [marker, *MANY]))
    assert read["cell"][:2] == [None, 20]
    assert 'missing values in "cell" (2)' in read.warnings


def test_numbers_that_become_categories_are_reported_unless_declared(path):
    with_cells(path, [*MANY, *(f"V{code}" for code in range(6))], rows=(len(MANY) + 6) * 10)
    assert f"numbers in {len(MANY) * 10} rows and other values in 60" in Ingested(path).warnings
    assert not Ingested(path, categorical="cell").warnings


WORDS = ["refused", "retired", "n/k", "student", "ask", "see notes", "varies", "withheld"]


@pytest.mark.parametrize(
    "others",
    [
        WORDS,
        WORDS * 100,
        [f"{41_000 + n} USD" for n in range(30)],
        [f"USD {41_000 + n}" for n in range(30)],
        [f"{n}k" for n in range(30)],
        [f"about {n}000" for n in range(30)],
    ],
    ids=lambda others: f"{len(others)} like {others[0]}",
)
def test_words_and_units_among_amounts_are_refused_however_many(others, path):
    cells = [*map(str, range(20_000, 50_000, 100)), *others]
    with pytest.raises(InputError, match=f"needs a finite number.* in {len(others)} rows"):
        Ingested(with_cells(path, cells, rows=len(cells)))


def test_words_among_dates_are_refused_however_many(path):
    with pytest.raises(InputError, match="needs a date"):
        Ingested(with_cells(path, ["2024-01-02"] * 32 + WORDS))


def test_two_stray_quotes_that_enclose_a_row_are_refused(path):
    rows = "30,1.5,north,1\n30,1.5,south,0\n" * 20
    path.write_text(f'age,income,region,repaid\n{rows}31,2.5,"north,1\n32,2.5,east",0\n')
    with pytest.raises(InputError, match="stray quote"):
        Ingested(path)


def test_the_last_row_can_settle_a_type_and_a_convention(path):
    rows = [["1", "01/02/2024", row % 2] for row in range(130_000)] + [["0.5", "13/02/2024", 1]]
    read = Ingested(save_text(path, [["late", "day", "repaid"], *rows]))
    assert (read["late"][-1], read["day"][0]) == (0.5, datetime(2024, 2, 1))
    assert scored(path, {"day": "date"})[0][0, 0] == datetime(2024, 2, 1)


def test_scoring_trusts_the_file_first_and_says_when_it_relies_on_training(path):
    trained = Ingested(with_cells(path, ["1,5", "2,25"], ";")).stage.facts.dialect
    people, said = scored(with_cells(path, ["1.234", "2.5"], ";"), {"cell": "number"}, trained)
    assert (people[0, 0], said) == (1.234, "")
    people, said = scored(with_cells(path, ["1,234"], ";"), {"cell": "number"}, trained)
    assert people[0, 0] == 1.234
    assert "as in training" in said
    assert scored(path, {"cell": "number"}, trained, decimal=".")[0][0, 0] == 1234


def test_a_two_digit_year_is_never_the_year_24(path):
    with pytest.raises(InputError, match=r"needs a date.*--date-format"):
        scored(with_cells(path, ["13/02/24"]), {"cell": "date"}, {"date_format": "%d/%m/%Y"})


def test_a_workbooks_numbers_keep_every_digit_beside_text(tmp_path):
    rows = [["cell"], [1.234], [1e-12], [0.12345678912345], ["2,5"], ["NA"]]
    people, _ = scored(save_workbook(tmp_path / "t.xlsx", one=rows), {"cell": "number"})
    assert people["cell"].to_list() == [1.234, 1e-12, 0.12345678912345, 2.5, None]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pl.Series([Decimal("1.25")]), 1.25),
        (pl.Series([float("nan")]), None),
        (pl.Series([2**64 - 1], dtype=pl.UInt64), 2.0**64),
        (pl.Series([timedelta(hours=36)]), 1.5),
        (pl.Series([time(9, 30)]), "09:30:00"),
        (pl.Series([date(2024, 1, 2)]), datetime(2024, 1, 2)),
        (
            pl.Series([datetime(2024, 1, 2, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            datetime(2024, 1, 2, 9),
        ),
        (pl.Series([" a "], dtype=pl.Categorical), "a"),
        (pl.Series([""]), None),
        (pl.Series([None]), None),
    ],
)
def test_every_flat_parquet_type_has_a_reading(column, value, path):
    frame = applicants().with_columns(cell=column.gather([0] * 40))
    frame.write_parquet(path)
    read = Ingested(path)
    assert read["cell"] == [value] * 40
    assert conform(frame, {"cell": read.codebook.columns["cell"].kind})[0, 0] == value


@pytest.mark.parametrize("value", [[1], {"a": 1}, b"bytes"])
def test_nested_and_binary_columns_must_be_ignored(value, path):
    applicants().with_columns(cell=pl.Series([value] * 40)).write_parquet(path)
    with pytest.raises(InputError, match=r'"cell" holds lists.*data\.ignore'):
        Ingested(path)
    assert Ingested(path, ignore="cell").codebook.features == ("age", "income", "region")


def test_spellings_of_one_category_are_merged_unless_it_is_declared(path):
    with_cells(path, ["Male", "Male", "MALE", "Female"])
    read = Ingested(path)
    coder = read.codebook.coder("cell")
    assert coder.values == ("Female", "Male")
    assert coder.encode(pl.DataFrame({"cell": read["cell"][:4]})).tolist() == [1, 1, 1, 0]
    assert "'MALE' as 'Male'" in read.warnings
    exact = Ingested(path, categorical="cell").codebook.coder("cell")
    assert exact.values == ("Female", "MALE", "Male")
    assert exact.only({2}).encode(pl.DataFrame({"cell": ["Male", "MALE"]})).tolist() == [0, -1]


def test_codes_are_recognised_after_a_spreadsheet_has_changed_their_zeros(path):
    coder = Ingested(with_cells(path, ["00501", "02134"])).codebook.coder("cell")
    people = conform(pl.DataFrame({"cell": [2134.0, 501.0, 5010.0]}), {"cell": "text"})
    assert coder.encode(people).tolist() == [1, 0, -1]


def test_long_integer_codes_keep_their_last_digit_in_scoring(path):
    read = Ingested(with_cells(path, [str(2**60), str(2**60 + 1)]), categorical="cell")
    people, _ = scored(path, {"cell": "number"})
    assert read.codebook.coder("cell").encode(people)[:2].tolist() == [0, 1]


def test_a_32_bit_value_on_an_edge_shares_a_band_with_its_text(path):
    steps = pl.Series([step / 10 for step in range(1, 29)] * 2, dtype=pl.Float32)
    applicants(56).with_columns(cell=steps).write_parquet(path)
    coder = Ingested(path).codebook.coder("cell")
    assert 0.7 in coder.edges
    typed, text = (
        conform(c.to_frame("cell"), {"cell": "number"}) for c in (steps, steps.cast(str))
    )
    assert coder.encode(typed).tolist() == coder.encode(text).tolist()
