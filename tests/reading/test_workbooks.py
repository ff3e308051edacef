"""Hidden sheets and merged cells, in each format of workbook."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest
import xlsxwriter

from betterworld.core.errors import InputError
from tests.reading.tables import Ingested, scored

FIXTURES = Path(__file__).parents[1] / "fixtures" / "workbooks"
HEADER = ["branch", "amount", "day", "repaid"]
LOANS = [
    [
        None if row in (1, 2) else ["north", "Zürich"][row % 2],
        row * row + 0.125,
        datetime(2020, 1, 1) + timedelta(row),
        bool(row % 2),
    ]
    for row in range(24)
]
"""The visible sheet, in which the first three branches are one merged cell."""
OLD = LOANS[3:] * 2
"""The hidden sheet."""


def saved(path, visible, top=0, left=0):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        loans, old = workbook.add_worksheet("Loans"), workbook.add_worksheet("Old")
        if top:
            loans.merge_range(top - 1, left, top - 1, left + 3, "A title over every column")
        loans.merge_range(top + 1, left, top + 3, left, "")
        old.hide()
        for sheet, rows in (loans, visible), (old, [HEADER, *OLD]):
            for place, row in enumerate(rows):
                sheet.write_row(top + place, left, row)
    return path


@pytest.fixture(params=["xlsx", "xls", "ods"])
def book(request, tmp_path):
    if request.param == "xlsx":
        return saved(tmp_path / "loans.xlsx", [HEADER, *LOANS])
    return FIXTURES / f"loans.{request.param}"


def test_the_visible_sheet_is_read_exactly_and_its_merged_cells_are_named(book):
    read = Ingested(book)
    columns = [read["branch"], read["amount"], read["day"], read.table["real_outcome"]]
    assert [list(row) for row in zip(*columns, strict=True)] == LOANS
    named = "merged over several rows" if book.suffix == ".ods" else 'gaps in "branch" (2 rows).'
    assert named in read.warnings


def test_merged_cells_in_a_column_that_the_study_names_are_refused(tmp_path):
    book = saved(tmp_path / "t.xlsx", [HEADER, *LOANS])
    with pytest.raises(InputError, match=r'gaps in "branch".*Unmerge'):
        Ingested(book, mentioned={"branch": "[transformation]"})


def test_a_hidden_sheet_is_read_if_it_is_named_but_not_if_it_is_only_remembered(book):
    assert Ingested(book, sheet="old").table.height == len(OLD)
    assert scored(book, {"amount": "number"}, {"sheet": "Old"})[0].height == len(LOANS)


def test_columns_that_only_a_hidden_sheet_has_are_refused_with_its_name(tmp_path):
    with pytest.raises(InputError, match=r"hidden sheets Old are read only if data\.sheet"):
        Ingested(saved(tmp_path / "t.xlsx", [["Summary", "of loans"], [1, 2]]))


def test_merged_cells_are_placed_in_a_table_that_starts_anywhere_and_a_title_is_none(tmp_path):
    read = Ingested(saved(tmp_path / "t.xlsx", [HEADER, *LOANS], top=4, left=2))
    assert 'leave gaps in "branch" (2 rows).' in read.warnings
