"""Parquet as Spark, BigQuery and pandas write it gives the values that they meant."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import betterworld
from betterworld.core.errors import InputError
from betterworld.sklearn import BetterWorldClassifier
from betterworld.tables.frames import conform, storable
from tests.reading.tables import Ingested, applicants, scored

INDIA = timezone(timedelta(hours=5, minutes=30))
UNREADABLE = {
    "overlong": pa.array([Decimal(10**45)] * 40, pa.decimal256(50, 0)),
    "nested": pa.array([[Decimal(1)]] * 40, pa.list_(pa.decimal256(50, 0))),
    "zone": pa.array([0] * 40, pa.timestamp("ms", "Mars/Olympus")),
}


def saved(folder, cells, **options):
    table = applicants().to_arrow().append_column("cell", cells)
    pq.write_table(table, folder / "a.parquet", **options)
    return folder / "a.parquet"


@pytest.mark.parametrize("with_schema", [True, False])
def test_int96_times_keep_their_year(with_schema, tmp_path):
    ends = [datetime(9999, 12, 31), datetime(1600, 1, 1)] * 20
    options = {"use_deprecated_int96_timestamps": True, "store_schema": with_schema}
    assert Ingested(saved(tmp_path, pa.array(ends), **options))["cell"] == ends


def test_a_flipped_bit_under_a_page_checksum_is_refused(tmp_path):
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    path = saved(tmp_path, pa.array([500.0] * 40), **options)
    assert Ingested(path)["cell"] == [500.0] * 40
    content = bytearray(path.read_bytes())
    content[content.index(pa.array([500.0]).buffers()[1].to_pybytes()[:8]) + 7] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        Ingested(path)


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_column_that_cannot_be_read_is_refused_only_if_it_is_used(kind, tmp_path):
    path = saved(tmp_path, UNREADABLE[kind])
    assert Ingested(path, ignore="cell").table.height == 40
    with pytest.raises(InputError, match=r'Column "cell".*data\.ignore'):
        Ingested(path)


@pytest.mark.parametrize("kind", ["overlong", "zone"])
def test_a_frame_may_have_such_a_column_too(kind):
    frame = applicants().to_pandas().assign(cell=pd.arrays.ArrowExtensionArray(UNREADABLE[kind]))
    assert storable(frame).drop("cell").equals(applicants())


def test_a_wide_decimal_is_a_number(tmp_path):
    cells = pa.array([Decimal("12.1"), Decimal(0), None, Decimal(-3)] * 10, pa.decimal256(76, 38))
    assert Ingested(saved(tmp_path, cells))["cell"] == [12.1, 0, None, -3] * 10


def test_a_time_with_an_offset_keeps_its_day_in_a_file_and_in_a_frame(tmp_path):
    written = [datetime(2024, 4, 1, 0, minute) for minute in range(40)]
    zoned = pd.Series(written).dt.tz_localize(INDIA)
    assert Ingested(saved(tmp_path, pa.array(zoned.array)))["cell"] == written
    assert conform(pd.DataFrame({"cell": zoned}), {"cell": "date"})["cell"].to_list() == written


def test_a_column_that_is_only_in_a_pandas_index_is_said_to_be_there(tmp_path):
    frame = applicants().to_pandas().rename_axis("person")
    keys, identity = {"outcome": "repaid", "id": "person"}, {"kind": "identity"}
    by_region = frame.set_index("region")[["age"]]
    frame.to_parquet(tmp_path / "a.parquet")
    for read in (
        lambda: conform(frame, {"person": None}),
        lambda: conform(frame.set_index(["region", "age"]), {"Age": "number"}),
        lambda: scored(tmp_path / "a.parquet", {"person": None}),
        lambda: Ingested(tmp_path / "a.parquet", id="person"),
        lambda: betterworld.check({"data": {**keys, "path": frame}, "transformation": identity}),
        lambda: BetterWorldClassifier(cohorts=["region"]).fit(by_region, frame["repaid"]),
    ):
        with pytest.raises(InputError, match=r"is in the pandas index.*reset_index"):
            read()
