"""Damaged, oversized and surprising files end in a message, and skipped rows are counted."""

import gzip

import polars as pl
import pytest

from betterworld.core.errors import InputError
from betterworld.schemas.study.data import Dialect
from betterworld.tables import delimited, formats, workbook
from betterworld.tables.part_size import part_rows
from tests.reading.tables import (
    Ingested,
    applicants,
    read_batches,
    rows_of,
    save_text,
    save_workbook,
    scored,
)

CLEAN = applicants().write_csv().encode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (CLEAN + b"30,12.5\n", "Row 42 of table.csv has 2 fields, where the table has 4"),
        (CLEAN + b"30,12.5,north,1,secret\n", "Row 42 of table.csv has 5 fields"),
        (CLEAN + "30,12.5,Zoë,1\n".encode("cp1252"), r"data\.encoding"),
        (CLEAN + CLEAN[25:] * 7_000 + b"30,12.5,Zo\xeb,1\n", r"data\.encoding"),
        (CLEAN.decode().encode("utf-16"), r"data\.encoding"),
        (CLEAN.decode().encode("utf-16-le"), r"data\.encoding"),
        (CLEAN.split(b"\n", 1)[1], r"no header.*data\.column_names"),
        (CLEAN.replace(b"income", b"age"), '2 columns named "age"'),
        (CLEAN.replace(b"repaid", b"repayd"), 'no column "repaid".*Did you mean "repayd"'),
        (CLEAN + b'30,12.5,north,"1\n' + CLEAN[25:], "stray quote"),
        (CLEAN + b"1,1," + b"x" * (delimited.LONGEST_FIELD + 1) + b",1\n", "field over 128 KiB"),
        (CLEAN + b"1,1," + b"x" * 3 * delimited.LONGEST_ROW + b",1\n", "row over 2 MiB"),
        (b"," * 10_001 + CLEAN, "the limit is 10,000"),
        (gzip.compress(CLEAN)[:-20], "cut short"),
        (b"PAR1" + CLEAN, "unfinished Parquet"),
        (b"PK\x03\x04" + CLEAN, "not a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_its_cause_without_quoting_a_row(content, message, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        Ingested(path)
    assert "12.5" not in str(refusal.value)
    with pytest.raises(InputError):
        scored(path, {"age": "number", "region": "text", "repaid": "number"})


def test_a_gzipped_file_is_refused_before_it_is_unpacked_in_full(path, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "FREELY_UNPACKED", 1 << 20)
    path.write_bytes(gzip.compress(b"0" * (1 << 20)) * 2_000)
    with pytest.raises(InputError, match="over 200 times its size"):
        formats.open_sheet(path, None, tmp_path)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 100 << 20


def test_an_oversized_workbook_is_refused(tmp_path, monkeypatch):
    far = [["repaid"], *[[]] * 9_999, [*[None] * 16_000, "stray"]]
    with pytest.raises(InputError, match="100 million cells"):
        Ingested(save_workbook(tmp_path / "t.xlsx", one=far))
    monkeypatch.setattr(workbook, "LARGEST_WORKBOOK", 1_000)
    with pytest.raises(InputError, match="the limit for a workbook"):
        Ingested(tmp_path / "t.xlsx")


def test_every_skipped_row_is_counted(path):
    path.write_bytes(b"Loans\nMarch,2024\n\n" + CLEAN + b"\n,,,\n  \n")
    read = Ingested(path)
    assert (read.stage.facts.rows, read.stage.facts.empty_rows) == (40, 3)
    assert read.warnings == "Skipped 2 rows above the table in table.csv.\nSkipped 3 empty rows."
    assert scored(path, {"age": "number"})[1] == read.warnings


def test_a_row_is_scored_even_if_all_that_the_model_needs_is_missing(path):
    path.write_text("name,age\nAda,\nBo,3\n")
    assert scored(path, {"age": "number"})[0]["age"].to_list() == [None, 3]


def test_one_column_of_phrases_is_not_split_at_its_spaces(path):
    path.write_text("city\nNew York\nSan Jose\n")
    assert scored(path, {"city": "text"})[0]["city"].to_list() == ["New York", "San Jose"]


def test_ids_keep_their_type_unless_the_files_disagree_on_it(tmp_path):
    def ids(*frames):
        for place, frame in enumerate(frames):
            frame.write_parquet(tmp_path / str(place))
        files = [tmp_path / str(place) for place in range(len(frames))]
        return pl.concat(read_batches(files, Dialect(), {"id": None}, print))["id"]

    numbered = pl.select(id=pl.int_range(part_rows(1)))
    assert ids(numbered).dtype == ids(numbered[:0]).dtype == pl.Int64
    assert ids(numbered, pl.DataFrame({"id": ["007"]})).tail(2).to_list() == [
        str(part_rows(1) - 1),
        "007",
    ]


def test_quotes_after_a_space_are_not_part_of_the_text(path):
    path.write_text('age, "region"\n3, "north"\n')
    assert scored(path, {"region": "text"})[0][0, 0] == "north"


def test_a_value_that_is_also_a_columns_name_does_not_make_a_header(path):
    save_text(path, [[row, row * 2, "yn"[row % 2]] for row in range(40)])
    assert Ingested(path, outcome="y", column_names=["a", "b", "y"])["a"] == list(range(40))


def test_names_for_a_table_with_no_header_must_fit_it(path):
    save_text(path, applicants().drop("repaid").rows())
    with pytest.raises(InputError, match=r"3 columns, but 4 names.*--column-names"):
        scored(path, {"age": "number"}, {"column_names": applicants().columns})


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    path = save_workbook(
        tmp_path / "t.xlsx", May=rows_of(applicants(30)), June=rows_of(applicants())
    )
    with pytest.raises(InputError, match=r"May, June\. Choose one with data\.sheet"):
        Ingested(path)
    assert Ingested(path, sheet="May").stage.facts.rows == 30
    save_workbook(path, July=rows_of(applicants()))
    assert scored(path, {"age": "number"}, {"sheet": "May"})[0].height == 40
    with pytest.raises(InputError, match='no sheet "May"'):
        Ingested(path, sheet="May")


def test_files_must_agree_on_the_columns_that_are_read(tmp_path):
    applicants().write_parquet(tmp_path / "a.parquet")
    applicants().with_columns(pl.col("age") + 0.5, new=1).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"a\.parquet and b\.parquet differ.*only one has new"):
        Ingested(tmp_path)
    ages = Ingested(tmp_path, ignore="new")["age"]
    assert ages[40] == ages[0] + 0.5
    applicants().cast({"age": pl.String}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match="number in some files and text in others"):
        Ingested(tmp_path)
