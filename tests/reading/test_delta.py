"""A Delta table is read as the `deltalake` package reads it, and a plain one without it."""

import json
import struct
import sys
import zlib
from collections import Counter
from datetime import date, datetime
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from betterworld.core.errors import InputError
from betterworld.tables.folders import find_files
from tests.reading.tables import Ingested, applicants
from tests.reading.test_folders import commit
from tests.reading.test_init import printed

VECTORS = {"delta.enableDeletionVectors": "true"}


@pytest.fixture
def uninstall(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "deltalake", None)


def append(folder, seed, *added, **options):
    people = applicants(seed=seed).with_columns(*added)
    write_deltalake(folder, people, mode="append", schema_mode="merge", **options)


def assert_read_alike(folder):
    expected = pl.from_arrow(pa.table(DeltaTable(folder).scan().read_all())).drop("repaid")
    read = Ingested(folder, features=expected.columns)
    assert Counter(zip(*(read[name] for name in expected.columns), strict=True)) == Counter(
        expected.rows()
    )
    return read


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"partition_by": "region"},
        {"configuration": VECTORS},
        {"partition_by": "region", "configuration": {"delta.randomizeFilePrefixes": "true"}},
    ],
)
def test_appends_deletes_an_added_column_and_a_checkpoint(options, tmp_path):
    append(tmp_path, 0, **options)
    append(tmp_path, 1)
    assert_read_alike(tmp_path)
    DeltaTable(tmp_path).delete("age < 25")
    assert_read_alike(tmp_path)
    append(tmp_path, 2, (pl.col("income") / 2).alias('Debt "due"'))
    assert_read_alike(tmp_path)
    DeltaTable(tmp_path).create_checkpoint()
    DeltaTable(tmp_path).delete("age > 70")
    for version in range(3):
        (tmp_path / "_delta_log" / f"{version:020}.json").unlink()
    assert assert_read_alike(tmp_path).stage.files == assert_read_alike(tmp_path).stage.files


@pytest.mark.parametrize("options", [{}, {"partition_by": "region"}, {"configuration": VECTORS}])
def test_a_table_that_its_files_give_needs_no_extra(options, tmp_path, uninstall):
    append(tmp_path, 0, **options)
    append(tmp_path, 1)
    DeltaTable(tmp_path).create_checkpoint()
    DeltaTable(tmp_path).delete("age < 25")
    with_it = assert_read_alike(tmp_path)
    uninstall()
    assert Ingested(tmp_path, features=with_it.codebook.features).table.equals(with_it.table)


@pytest.mark.parametrize(
    "values",
    [["a b/c", "é+%20=", ""], ["x", None], [date(2024, 1, 31)], [datetime(2024, 1, 1, 8)], [0.5]],
)
def test_no_spelling_of_a_partition_needs_the_extra(values, tmp_path, uninstall):
    folder = tmp_path / "a b#é"
    append(folder, 0, pl.Series("key", (values * 40)[:40]), partition_by="key")
    with_it = Ingested(folder, categorical="key")["key"]
    uninstall()
    without = Ingested(folder, categorical="key")["key"]
    assert sorted(Counter(without).values()) == sorted(Counter(with_it).values())


def test_without_the_extra_an_added_column_is_refused_only_if_it_is_used(tmp_path, uninstall):
    append(tmp_path, 0)
    append(tmp_path, 1, pl.col("age").alias("tenure"))
    uninstall()
    assert Ingested(tmp_path, ignore="tenure").table.height == 80
    for keys in {}, {"features": "tenure"}:
        with pytest.raises(InputError, match='extra "delta"'):
            Ingested(tmp_path, **keys)


def test_partitions_have_the_types_in_the_log_and_init_lists_them(cli, tmp_path):
    plan, old = pl.format("0{}", pl.col("age") % 3).alias("plan"), (pl.col("age") > 40).alias("old")
    append(tmp_path, 0, plan, old, partition_by=["plan", "old"])
    assert set(assert_read_alike(tmp_path)["plan"]) == {"00", "01", "02"}
    assert Ingested(tmp_path).codebook.features == ("age", "income", "region")
    assert printed(cli, tmp_path)["data"]["categorical"] == ["old", "plan"]


def test_mapped_columns_are_read_whole_and_need_the_extra(tmp_path, uninstall):
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path, applicants(), partition_by="region", configuration=mapped)
    assert_read_alike(tmp_path)
    assert Ingested(tmp_path).codebook.features == ("age", "income", "region")
    with pytest.raises(InputError, match="only read whole"):
        find_files(DeltaTable(tmp_path).file_uris()[0].rpartition("/")[0])
    uninstall()
    with pytest.raises(InputError, match='column mapping, which needs the extra "delta"'):
        Ingested(tmp_path)


def deletion_vector(folder, rows):
    """Store a vector of these rows, as a 64-bit Roaring bitmap of one container."""
    bitmap = struct.pack(
        f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows
    )
    path = folder / f"deletion_vector_{UUID(int=len(rows))}.bin"
    path.write_bytes(struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap)))
    place = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    return {"deletionVector": place | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}}


def test_a_second_delete_from_one_file_as_spark_logs_it(tmp_path, uninstall):
    append(tmp_path, 0, configuration=VECTORS)
    lines = (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    (file,) = (action["add"] for action in map(json.loads, lines) if "add" in action)
    append(tmp_path, 1)
    once, twice = (file | deletion_vector(tmp_path, rows) for rows in ([0], [0, 7]))
    commit(tmp_path, 2, {"add": once}, {"remove": file})
    commit(tmp_path, 3, {"add": twice}, {"remove": once})
    assert assert_read_alike(tmp_path).table.height == 78
    uninstall()
    with pytest.raises(InputError, match='deletion vectors, which needs the extra "delta"'):
        Ingested(tmp_path)


def test_a_checkpoint_in_several_parts(tmp_path):
    append(tmp_path, 0)
    append(tmp_path, 1)
    DeltaTable(tmp_path).create_checkpoint()
    log = tmp_path / "_delta_log"
    actions = pq.read_table(log / f"{1:020}.checkpoint.parquet")
    for part, rows in enumerate([actions[:2], actions[2:]], 1):
        pq.write_table(rows, log / f"{1:020}.checkpoint.{part:010}.{2:010}.parquet")
    for name in f"{1:020}.checkpoint.parquet", f"{0:020}.json", "_last_checkpoint":
        (log / name).unlink()
    assert assert_read_alike(tmp_path).table.height == 80


@pytest.mark.parametrize("feature", ["catalogManaged", "notInventedYet"])
def test_a_reader_feature_that_nobody_here_has_is_refused(feature, tmp_path):
    append(tmp_path, 0)
    features = {"readerFeatures": [feature], "writerFeatures": [feature, "inCommitTimestamp"]}
    commit(tmp_path, 1, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(InputError, match=f"with {feature}"):
        Ingested(tmp_path)
