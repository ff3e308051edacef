import pytest

from betterworld import InputError
from betterworld.tables.sources import (
    InputChangedError,
    fingerprint,
    fingerprinted_files,
    list_files,
    readable_files,
)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return [str(folder / name) for name in names]


def test_a_folder_gives_its_tables_in_order_and_nothing_that_exporters_leave(tmp_path):
    tables = make(tmp_path, "a.csv", "b.csv", "later/part-0")
    make(tmp_path, "_SUCCESS", ".a.csv.crc", "~$a.xlsx", "_temporary/c.csv", "README.md")
    assert list_files(str(tmp_path)) == tables


def test_brackets_in_a_name_that_exists_are_not_a_pattern(tmp_path):
    (table,) = make(tmp_path, "[2024]/loans [1].csv")
    make(tmp_path, "2/loans 1.csv")
    for location in (table, tmp_path / "[2024]", tmp_path / "[2024]" / "*.csv"):
        assert list_files(str(location)) == [table]


def test_a_glob_reaches_into_folders(tmp_path):
    tables = make(tmp_path, "01/a.csv", "02/deep/b.csv")
    make(tmp_path, "01/a.tsv")
    assert list_files(str(tmp_path / "**" / "*.csv")) == tables
    assert list_files(str(tmp_path / "*" / "*.csv")) == tables[:1]


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "absent/*.csv", ""])
def test_no_file_is_bad_input(tmp_path, name):
    with pytest.raises(InputError, match="no file"):
        list_files(str(tmp_path / name))


@pytest.mark.parametrize(
    "address",
    ["s3://key:hunter2@bucket/a.csv", "s3://bucket/a.csv?token=hunter2", "ftp://me:hunter2@x/a"],
)
def test_an_address_that_may_hold_a_secret_is_refused_unquoted(address):
    with pytest.raises(InputError) as refused:
        list_files(address)
    assert "hunter2" not in str(refused.value)


def test_a_pass_is_over_the_fingerprinted_content_or_fails(tmp_path):
    make(tmp_path / "in", "x/same.csv", "y/same.csv")
    source = fingerprint(str(tmp_path / "in"))
    with fingerprinted_files(source) as paths:
        assert [path.read_text() for path in paths] == ["x/same.csv", "y/same.csv"]

    (tmp_path / "in/y/same.csv").write_text("y/same.csV")
    with (
        pytest.raises(InputChangedError, match=r"y/same\.csv changed"),
        fingerprinted_files(source),
    ):
        pass


def test_a_file_that_is_cut_short_under_its_reader_is_called_changed_and_not_damaged(tmp_path):
    (table,) = make(tmp_path, "a.csv")

    def read(path):
        path.write_text("")
        raise InputError("damaged")

    with pytest.raises(InputChangedError), fingerprinted_files(fingerprint(table)) as (path,):
        read(path)


def test_a_file_that_grows_during_one_pass_fails_the_pass(tmp_path):
    (table,) = make(tmp_path, "a.csv")
    with pytest.raises(InputChangedError), readable_files([str(table)]) as (path,):
        path.write_text("a longer table")
