"""`betterworld init` prints a study that runs, and marks what it cannot know."""

import tomllib
from pathlib import Path

import polars as pl
import pytest

import betterworld.data
from tests.pipeline import train
from tests.reading.tables import applicants, rows_of, save_text, with_cells

ADULT = Path(betterworld.data.__file__).with_name("adult.parquet")


def printed(cli, *arguments):
    ended = cli("init", *arguments)
    assert ended.code == 0, ended.err
    return tomllib.loads(ended.out)


def test_the_study_for_adult_with_no_header_runs_as_printed(cli, tmp_path):
    study = printed(cli, save_text(tmp_path / "adult", pl.read_parquet(ADULT).head(2_000).rows()))
    assert (study["data"]["outcome"], study["data"]["favourable"]) == ("column_15", ">50K")
    assert study["transformation"]["by"] == ["column_10"]
    assert train(study, tmp_path, audited=False).stages["ingest"].facts.rows == 2_000


def test_the_outcome_groups_codes_and_id_are_suggested(cli, tmp_path):
    row = pl.int_range(200)
    frame = applicants(200).rename({"repaid": "Defaulted"})
    frame = frame.with_columns(LoanID=row, customer_no=row // 2, Gender=row % 3, branch=row % 7)
    above = [f"X{place}" for place in range(frame.width)]
    study = printed(cli, save_text(tmp_path / "t.csv", [["Loans"], above, *rows_of(frame)], ";"))
    assert study["data"] == {
        "path": str(tmp_path / "t.csv"),
        "outcome": "Defaulted",
        "favourable": 0,
        "id": "customer_no",
        "ignore": ["LoanID"],
        "categorical": ["Gender", "branch"],
        "folds": 5,
    }
    assert study["cohorts"]["columns"] == ["Gender", "age"]


@pytest.mark.parametrize("name", ['a"\n[gate]\nb', "\x1b[31m\x7fé😀", "back\\slash"])
def test_any_name_stays_a_name_in_the_study(name, cli, tmp_path):
    applicants().rename({"repaid": name}).write_parquet(tmp_path / "t.parquet")
    study = printed(cli, tmp_path / "t.parquet", "--outcome", name)
    assert study["data"]["outcome"] == name
    assert "gate" not in study


@pytest.mark.parametrize(
    ("name", "values", "is_chosen"),
    [
        ("has_phone", (0, 1, 0, 1), False),
        ("applicant_race_2", (3, 5, None, None), False),
        ("denial_reason", ("debt", "history", *[None] * 6), False),
        ("decision", ("Approved", "Denied"), True),
        ("pay", (">50K", "<=50K"), True),
    ],
)
def test_the_outcome_is_left_open_unless_a_column_looks_like_one(
    name, values, is_chosen, cli, tmp_path
):
    column = pl.Series(name, values * (40 // len(values)))
    applicants().drop("repaid").with_columns(column).write_csv(tmp_path / "t.csv")
    assert printed(cli, tmp_path / "t.csv")["data"].get("outcome", "") == name * is_chosen


def test_an_ambiguity_is_marked_and_an_option_settles_it(cli, tmp_path):
    path = with_cells(tmp_path / "t.csv", ["01/02/2024"])
    assert '# DECIDE: Column "cell" has values such as 01/02/2024' in cli("init", path).out
    assert printed(cli, path, "--date-format", "%d/%m/%Y")["data"]["date_format"] == "%d/%m/%Y"


def test_another_encoding_names_the_option_which_then_enters_the_study(cli, tmp_path):
    rows = rows_of(applicants().rename({"region": "région"}))
    ended = cli("init", path := save_text(tmp_path / "t.csv", rows, encoding="cp1252"))
    assert (ended.code, ended.out) == (2, "")
    assert "--encoding" in ended.err
    assert printed(cli, path, "--encoding", "cp1252")["data"]["encoding"] == "cp1252"


def test_the_suggestions_do_not_depend_on_the_order_of_the_columns(cli, tmp_path):
    row = pl.int_range(200)
    frame = applicants(200).rename({"repaid": "subscribed"})
    frame = frame.with_columns(owner=row % 3 == 0, a_id=row, b_id=-row, sex=row % 2, gender=row % 3)
    studies = set()
    for seed in range(4):
        order = pl.Series(frame.columns).shuffle(seed)
        frame.select(order.to_list()).write_csv(tmp_path / "t.csv")
        studies.add(cli("init", tmp_path / "t.csv").out)
    assert len(studies) == 1


@pytest.mark.parametrize(
    ("name", "values", "favourable"),
    [
        ("denied", (0, 1), 0),
        ("is_rejected", ("No", "Yes"), "No"),
        ("not_approved", (False, True), False),
        ("no_default", (0, 1), 1),
        ("action", ("Denied", "Issued"), "Issued"),
        ("turned_down", (0, 1), None),
        ("route", ("Left", "Right"), None),
    ],
)
def test_a_favourable_value_is_suggested_only_if_the_words_show_it(
    name, values, favourable, cli, tmp_path
):
    frame = applicants().drop("repaid").with_columns(pl.Series(name, values * 20))
    frame.write_csv(tmp_path / "t.csv")
    study = printed(cli, tmp_path / "t.csv", "--outcome", name)
    assert study["data"].get("favourable") == favourable
