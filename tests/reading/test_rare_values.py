"""A value that fewer than ten people hold is in no model or codebook, and changes no score."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.errors import InputError
from betterworld.tables.part_size import part_rows
from tests.pipeline import train
from tests.reading.tables import Ingested, applicants

PERSON = pl.int_range(pl.len())


@pytest.fixture
def ingested(tmp_path):
    def read(frame, **keys):
        frame.write_parquet(tmp_path / "table.parquet")
        return Ingested(tmp_path / "table.parquet", **keys)

    return read


def employees(people=200):
    """Ten work at "ten" and nine at "nine", half at "large", and the rest each for themselves."""
    own = [f"Own{person}" for person in range(people // 2 - 19)]
    employer = pl.Series([*["ten"] * 10, *["nine"] * 9, *own, *["large"] * (people // 2)])
    return applicants(people).with_columns(employer=employer, person=PERSON)


def test_people_are_counted_by_their_id(ingested):
    visits = pl.concat(employees().with_columns(income=pl.col("income") + n) for n in range(12))
    assert ingested(visits, id="person").codebook.coder("employer").values == ("large", "ten")


@pytest.mark.parametrize("copies", [1, 2, 11])
def test_copies_of_a_row_are_one_person(copies, ingested):
    read = ingested(pl.concat([employees().drop("person")] * copies))
    assert read.codebook.coder("employer").values == ("large", "ten")
    assert "Own" not in repr(read.codebook) + read.warnings


def test_equal_rows_are_different_people_in_a_table_too_coarse_to_tell_them_apart(ingested):
    read = ingested(employees().select("employer", "repaid"))
    assert read.codebook.coder("employer").values == ("large", "ten")


def test_holders_are_counted_across_parts_and_spellings(ingested):
    rows = part_rows(4) + 100
    kind = np.full(rows, "usual", object)
    kind[[*range(5), *range(-5, 0)]] = ["Split"] * 6 + ["SPLIT"] * 4
    kind[[*range(3_000, 3_005), *range(-9, -5)]] = "nine"
    read = ingested(applicants(rows).with_columns(kind=pl.Series(kind.tolist())))
    assert len(read.parts) == 2
    assert read.codebook.coder("kind").values == ("Split", "usual")


@pytest.mark.parametrize("categorical", [(), "children"])
def test_a_rare_number_is_not_listed(categorical, ingested):
    frame = applicants(200).with_columns(children=pl.Series([0, 1] * 99 + [0, 17]))
    assert ingested(frame, categorical=categorical).codebook.coder("children").values == ("0", "1")


@pytest.mark.parametrize("form", ["p{}@example.org", "{} Mill Road, Leeds", "Lindenstraße {}"])
def test_addresses_are_left_out_however_many_rows_share_them_and_are_no_groups(form, ingested):
    frame = applicants(600).with_columns(contact=pl.format(form, PERSON % 30))
    read = ingested(frame)
    assert "contact" not in read.codebook.features
    assert read.codebook.columns["contact"].coder is None
    assert '"contact" holds addresses' in read.warnings
    with pytest.raises(InputError, match='"contact" holds addresses'):
        ingested(frame, mentioned={"contact": "cohorts.columns"})


@pytest.mark.filterwarnings("ignore::betterworld.core.errors.BetterworldWarning")
@pytest.mark.parametrize("cohorts", [[], ["employer"]], ids=["a feature", "a group too"])
def test_a_rare_value_tells_nothing_of_how_its_holder_fared(cohorts, tmp_path):
    table = pl.concat([employees(400).drop("person")] * 6)
    keys = {
        "data": {"path": table, "outcome": "repaid"},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": cohorts},
    }
    run = train(keys, tmp_path, audited=False)
    probes = table.filter(pl.col("employer").str.starts_with("Own")).unique("employer")
    probes = probes.with_columns(age=40, income=3_000.0, region=pl.lit("north"))
    scores = [run.score(probe)["real_world_score"][0] for probe in probes.head(40).iter_slices(1)]
    assert len(set(scores)) == 1
    stored = [*(tmp_path / "model").iterdir(), tmp_path / "columns.json"]
    assert any(b"Own" in file.read_bytes() for file in stored) == bool(cohorts)
