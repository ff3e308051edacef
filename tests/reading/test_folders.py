"""A folder is read once and whole, or a message says what was not."""

import json
from pathlib import Path

import polars as pl
import pytest

from betterworld.core.errors import InputError
from betterworld.findings import messages
from betterworld.tables.folders import find_files
from tests.reading.tables import Ingested, applicants, scored
from tests.reading.test_init import printed


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        frame = applicants(20, seed=len(name))
        (frame.write_parquet if name.endswith("parquet") else frame.write_csv)(folder / name)


def found(folder, pattern=""):
    files, notes = find_files(str(folder / pattern))
    return [Path(file).relative_to(folder).as_posix() for file in files], " ".join(messages(notes))


@pytest.mark.parametrize("target", ["june", "june/a.csv", "."])
@pytest.mark.parametrize("link", ["current", "latest"])
def test_what_a_link_leads_to_is_read_once_under_its_own_name(link, target, tmp_path):
    make(tmp_path, "june/a.csv", "may/a.csv")
    (tmp_path / link).symlink_to(tmp_path / target)
    files, notes = found(tmp_path)
    assert files == ["june/a.csv", "may/a.csv"]
    assert link in notes


def test_a_link_out_of_the_folder_is_followed_and_a_broken_one_is_refused(tmp_path):
    make(tmp_path, "in/a.csv", "out/b.csv")
    (tmp_path / "in/more").symlink_to(tmp_path / "out")
    assert found(tmp_path / "in") == (["a.csv", "more/b.csv"], "")
    (tmp_path / "out").rename(tmp_path / "gone")
    with pytest.raises(InputError, match="more is a broken link"):
        found(tmp_path / "in")


@pytest.mark.parametrize(
    "name", ["_b.csv", ".b.csv", "b.json", "b.csv.tmp", "_old/b.csv", "readme.csv", "readmem.txt"]
)
def test_a_run_names_what_could_have_held_rows_and_was_not_read(name, tmp_path):
    make(tmp_path, "a.csv", name)
    read = Ingested(tmp_path)
    assert read.table.height == 20
    assert f"Skipped {name.split('/')[0]} in" in read.warnings


def test_litter_needs_no_mention_and_a_name_that_only_starts_like_it_is_read(tmp_path):
    litter = "_SUCCESS .a.csv.crc ~$a.xlsx README.md Readme.txt day_$folder$ .git/HEAD .DS_Store"
    make(tmp_path, "readmem.csv", "readmissions.csv", *litter.split())
    assert found(tmp_path) == (["readmem.csv", "readmissions.csv"], "")


def test_a_glob_names_only_what_it_matches(tmp_path):
    make(tmp_path, "a.csv", "_b.csv", "_c.tsv", "_d/e.csv")
    assert found(tmp_path, "*.csv")[1].startswith("Skipped _b.csv in")


def commit(table, version, *actions):
    (table / "_delta_log").mkdir(exist_ok=True)
    (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture
def delta(tmp_path):
    """A table whose second commit replaces one of its two files."""
    make(tmp_path, "t/k=a b/1.parquet", "t/k=a b/2.parquet", "t/k=c/3.parquet")
    commit(
        tmp_path / "t", 0, *({"add": {"path": p}} for p in ("k=a%20b/1.parquet", "k=c/3.parquet"))
    )
    replacing = {"remove": {"path": "k=a%20b/1.parquet"}}, {"add": {"path": "k=a%20b/2.parquet"}}
    commit(tmp_path / "t", 1, *replacing)
    return tmp_path / "t"


@pytest.mark.parametrize(
    ("pattern", "count"), [("", 2), ("t", 2), ("t/*/*.parquet", 2), ("t/k=a b", 1)]
)
def test_a_delta_table_is_read_by_its_log_however_it_is_reached(pattern, count, delta):
    files, notes = found(delta.parent, pattern)
    assert files == ["t/k=a b/2.parquet", "t/k=c/3.parquet"][:count]
    assert "Delta table" in notes


def test_a_checkpoint_stands_for_the_commits_that_were_cleaned_away(delta):
    (delta / "_delta_log" / f"{0:020}.json").unlink()
    with pytest.raises(InputError, match="Delta table whose log is incomplete"):
        found(delta)
    added = pl.DataFrame({"add": [{"path": "k=a%20b/1.parquet"}, {"path": "k=c/3.parquet"}, None]})
    added.write_parquet(delta / "_delta_log" / f"{0:020}.checkpoint.parquet")
    assert found(delta)[0] == ["k=a b/2.parquet", "k=c/3.parquet"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"add": {"path": "k=c/3.parquet", "deletionVector": {"cardinality": 1}}}, "deletion"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"add": {"path": "k=c/4.parquet"}}, "1 file that cannot be found"),
        ({"add": "nonsense"}, "cannot be read"),
    ],
)
def test_a_delta_table_that_its_files_alone_do_not_give_is_refused(action, message, delta):
    commit(delta, 2, action)
    with pytest.raises(InputError, match=f"Delta table.*{message}"):
        found(delta)


@pytest.mark.parametrize(
    "pattern", ["", "t/data", "t/data/0a", "t/data/*/*", "*/data/**/*.parquet", "t/d*/*/*"]
)
@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_other_tables_with_a_log_are_refused_by_name(log, kind, pattern, tmp_path):
    make(tmp_path, "t/data/0a/1.parquet", f"t/{log}")
    with pytest.raises(InputError, match=f"{kind} table"):
        found(tmp_path, pattern)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_folder_names_become_the_columns_that_a_study_asks_for(suffix, cli, tmp_path):
    folders = "year=2023/City=S%C3%A3o Paulo", "year=2024/City=__HIVE_DEFAULT_PARTITION__"
    make(tmp_path, *(f"{folder}/part.{suffix}" for folder in folders))
    assert Ingested(tmp_path).codebook.features == ("age", "income", "region")
    read = Ingested(tmp_path, mentioned={"city": "cohorts.columns"}, categorical="year")
    assert read["year"] == [2023] * 20 + [2024] * 20
    assert read["city"] == ["São Paulo"] * 20 + [None] * 20
    people, _ = scored(tmp_path / folders[1] / f"part.{suffix}", {"year": "number"})
    assert people["year"].to_list() == [2024] * 20
    assert printed(cli, tmp_path)["data"]["categorical"] == ["City", "year"]


def test_a_file_that_is_only_named_like_a_log_of_iceberg_is_none(tmp_path):
    make(tmp_path, "data/raw/1.parquet", "metadata/survey.metadata.json")
    assert found(tmp_path, "data/raw")[0] == ["data/raw/1.parquet"]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("codes", [("01", "1"), ("1.1", "1.10"), ("1000", "1e3")])
def test_folder_values_that_differ_as_text_stay_apart_and_are_scored_so(codes, suffix, tmp_path):
    make(tmp_path, *(f"plan={code}/part.{suffix}" for code in codes))
    assert Ingested(tmp_path, categorical="plan")["plan"] == [codes[0]] * 20 + [codes[1]] * 20
    for code in codes:
        people, _ = scored(tmp_path / f"plan={code}/part.{suffix}", {"plan": "text"})
        assert people["plan"].to_list() == [code] * 20


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("values", [("01", "12"), ("0.50", "2.125"), ("1.500", "2")])
def test_padded_numbers_in_folder_names_are_numbers(values, suffix, tmp_path):
    make(tmp_path, *(f"step={value}/part.{suffix}" for value in values))
    read = Ingested(tmp_path, features="step")
    assert read["step"] == [float(value) for value in values for _ in range(20)]
