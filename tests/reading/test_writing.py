"""Scores are written whole, and text in them stays text."""

import polars as pl
import pytest

from betterworld.core.errors import InputError
from betterworld.tables.writing import write_batches


@pytest.mark.parametrize("name", ["a.parquet", "a.CSV", "a.tsv", "a.csv.gz"])
def test_batches_come_back_as_one_table(name, tmp_path):
    frame = pl.DataFrame({"id": ["007", "a,b", None], "score": [0.1, 1 / 3, 1e-9]})
    assert write_batches([frame[:0], frame[:2], frame[2:]], tmp_path / name) == 3
    if name.endswith("parquet"):
        assert pl.read_parquet(tmp_path / name).equals(frame)
    else:
        assert pl.read_csv(tmp_path / name, separator="\t" if "tsv" in name else ",").equals(frame)


def test_a_spreadsheet_would_run_no_cell_as_a_formula(tmp_path):
    cells = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1"]
    write_batches([pl.DataFrame({"=name": [*cells, "-12", "a=b"]})], tmp_path / "a.csv")
    written = pl.read_csv(tmp_path / "a.csv").to_dict(as_series=False)
    assert written == {"'=name": [*(f"'{cell}" for cell in cells), "-12", "a=b"]}


def test_a_failure_leaves_the_earlier_file_and_no_draft(tmp_path):
    def failing():
        yield pl.DataFrame({"score": [0.5]})
        raise InputError("a late row")

    (out := tmp_path / "a.csv").write_text("last month")
    with pytest.raises(InputError, match="a late row"):
        write_batches(failing(), out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["last month"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"End its name in \.parquet"):
        write_batches([], tmp_path / "a.xlsx")
