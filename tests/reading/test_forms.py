"""However a table is saved, it is read as the same table."""

import csv
import gzip
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betterworld.data
from tests.reading.tables import Ingested, rows_of, save_text, save_workbook, scored

KEYS = {"outcome": "income", "favourable": ">50K"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Adult's first rows, with a decimal, a date and a code beside them."""
    adult = pl.read_parquet(Path(betterworld.data.__file__).with_name("adult.parquet")).head(300)
    frame = adult.with_columns(
        pay=(pl.col("fnlwgt") / 100).round(2),
        seen=pl.datetime(2024, 1, 1) + pl.duration(days=pl.int_range(300)),
        office=pl.col("education_num").cast(pl.String).str.zfill(3),
    )
    frame.write_parquet(path := tmp_path_factory.mktemp("demo") / "clean.parquet")
    return frame, Ingested(path, **KEYS)


def respelled(rows, kind, spell):
    return [[spell(cell) if isinstance(cell, kind) else cell for cell in row] for row in rows]


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def padded_title(rows):
    return [["Census extract, 1994", *[None] * (len(rows[0]) - 1)], [None] * len(rows[0]), *rows]


LAYOUTS = {
    "as it is": lambda rows: rows,
    "title": lambda rows: [["Census extract"], [], *rows],
    "padded title": padded_title,
    "two headers": lambda rows: [[f"X{place}" for place in range(len(rows[0]))], *rows],
    "empty rows": lambda rows: [*rows[:9], [], [None] * len(rows[0]), [" "], *rows[9:], []],
    "ruled header": lambda rows: [rows[0], ["---"] * len(rows[0]), *rows[1:]],
    "padded names": lambda rows: [[f" {name}\t" for name in rows[0]], *rows[1:]],
    "capital names": lambda rows: [[name.upper() for name in rows[0]], *rows[1:]],
    "padded values": lambda rows: respelled(rows, str, " {} ".format),
    "reversed": lambda rows: [row[::-1] for row in rows],
    "empty last column": lambda rows: [[*row, None] for row in rows],
    "unnamed index": lambda rows: [[place or None, *row] for place, row in enumerate(rows)],
    "decimal commas": lambda rows: respelled(rows, float, european),
    "thousands": lambda rows: respelled(rows, float | int, "{:,}".format),
    "money": lambda rows: respelled(rows, float, "${:,.2f}".format),
    "day first": lambda rows: respelled(rows, datetime, "{:%d/%m/%Y}".format),
    "month first": lambda rows: respelled(rows, datetime, "{:%m/%d/%Y %I:%M %p}".format),
    "month names": lambda rows: respelled(rows, datetime, "{:%d %b %Y}".format),
}


def assert_same(path, demo, **keys):
    _, clean = demo
    read = Ingested(path, **KEYS, **keys)
    assert read.table.rename(str.lower).to_dicts() == clean.table.to_dicts()
    kinds = {name: column.kind for name, column in clean.codebook.columns.items()}
    people, _ = scored(path, kinds, **keys)
    assert people.to_dict(as_series=False) == {name: clean[name] for name in kinds}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["commas", "semicolons", "workbook"])
def test_the_demo_table_reads_the_same_in_every_layout(layout, form, demo, tmp_path):
    rows = LAYOUTS[layout](rows_of(demo[0]))
    if form == "workbook":
        path = save_workbook(tmp_path / "table.xlsx", people=rows)
    else:
        path = save_text(tmp_path / "table.csv", rows, "," if form == "commas" else ";")
    assert_same(path, demo)


@pytest.mark.parametrize(
    ("saving", "keys"),
    [
        ({"separator": "\t", "ending": "\r\n", "encoding": "utf-8-sig"}, {}),
        ({"separator": "|", "ending": "\r", "quoting": csv.QUOTE_ALL}, {}),
        ({"separator": "\t", "encoding": "utf-16"}, {"encoding": "utf-16"}),
        ({"separator": "~"}, {"separator": "~"}),
    ],
)
def test_gzipped_text_reads_the_same_under_any_name(saving, keys, demo, tmp_path):
    path = save_text(tmp_path / "export", rows_of(demo[0]), **saving)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert_same(path, demo, **keys)


def test_a_table_with_no_header_takes_the_given_names_and_so_does_one_with(demo, tmp_path):
    names, *rows = rows_of(demo[0])
    assert_same(save_text(tmp_path / "a", [["|a note"], *rows]), demo, column_names=names)
    assert_same(save_text(tmp_path / "b", [names, *rows], ";"), demo, column_names=names)


def test_a_folder_of_mixed_formats_is_one_table(demo, tmp_path):
    frame, clean = demo
    frame[:100].write_parquet(tmp_path / "1.parquet")
    save_text(tmp_path / "2.csv", LAYOUTS["reversed"](rows_of(frame[100:200])), ";")
    save_workbook(tmp_path / "3.xlsx", notes=[["Read me"]], people=rows_of(frame[200:]))
    for location in tmp_path, tmp_path / "[123].*":
        assert Ingested(location, **KEYS).stage.files == clean.stage.files


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_in_random_dialects_come_back_equal(seed, tmp_path):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    rows, mark = int(random.integers(20, 150)), pick(".", ",")
    day = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")
    words = ["a,b", "c;d", 'say "no"', "two\nlines", "tab\there", "x|y", "Zoë", "NA", "None", "=1"]
    makers = [
        (lambda: int(random.integers(-(10**17), 10**17)), str),
        (
            lambda: random.normal() * 10.0 ** int(random.integers(-8, 8)),
            lambda v: repr(v).replace(".", mark),
        ),
        (lambda: round(random.uniform(1, 9), 3), lambda v: f"{v:.3f}".replace(".", mark)),
        (lambda: pick(*words), str),
        (lambda: f"{random.integers(30):04}", str),
        (lambda: pick(True, False), pick(str, lambda value: str(value).upper())),
        (lambda: datetime(2020, 1, 1) + timedelta(int(random.integers(999))), f"{{:{day}}}".format),
    ]
    truth, written = {}, {"repaid": [row % 2 for row in range(rows)]}
    for name in random.permutation(["row", "*", "^a$", "a,b", "é", "<b>"])[: random.integers(1, 7)]:
        make, spell = pick(*makers)
        truth[str(name)] = [None if random.random() < 0.1 else make() for _ in range(rows)]
        written[str(name)] = ["" if value is None else spell(value) for value in truth[name]]
    table = [*pick([], [["Loans"], []]), list(written), *zip(*written.values(), strict=True)]
    encoding, ending = pick("utf-8", "utf-8-sig", "cp1252", "utf-16"), pick("\n", "\r\n", "\r")
    quoting = csv.QUOTE_ALL if ending == "\r" else pick(csv.QUOTE_ALL, csv.QUOTE_MINIMAL)
    path = save_text(tmp_path / "t.csv", table, pick(*",;\t|"), ending, encoding, quoting)
    read = Ingested(path, encoding=encoding, decimal=mark)
    assert {name: read[name] for name in read.codebook.columns} == truth
