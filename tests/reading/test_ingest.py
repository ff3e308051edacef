"""The ingest stage: each key of `[data]`, the parts, and what is kept about the columns."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.columns.survey import Survey
from betterworld.core.errors import InputError
from betterworld.tables.part_size import part_rows
from tests.reading.tables import Ingested, applicants


@pytest.fixture
def ingested(tmp_path):
    def read(frame, **keys):
        frame.write_csv(tmp_path / "table.csv")
        return Ingested(tmp_path / "table.csv", **keys)

    return read


def outcomes(*values):
    return applicants().with_columns(repaid=pl.Series([values[r % len(values)] for r in range(40)]))


@pytest.mark.parametrize(
    ("values", "favourable"),
    [
        (("Yes", "No"), None),
        (("TRUE", "false"), None),
        ((1.0, 0.0), None),
        ((True, False), "yes"),
        (("1,0", "0,0"), True),
        ((0, 1), 0),
        ((">50K", "<=50K", ">50K.", "<=50K."), ">50k"),
        (("Graduate", "Dropout", "Enrolled", "Dropout"), ["Graduate", "Enrolled"]),
    ],
)
def test_outcomes_are_understood_however_they_are_spelled(values, favourable, ingested):
    read = ingested(outcomes(*values), favourable=favourable)
    assert read.table["real_outcome"].to_list() == [1, 0] * 20
    assert read.stage.facts.favourable_rows == 20


@pytest.mark.parametrize(
    ("values", "favourable", "message"),
    [
        ((1, 2), None, r"2 values: 1 \(20\), 2 \(20\)\. Set data\.favourable"),
        ((0.0, 1.0, 0.5, 1.0), None, r"3 values.*Set data\.favourable"),
        (("paid", "late"), "payed", r"Set data\.favourable"),
        (("paid", "late"), ["paid", "late"], "All count as favourable"),
        ((1,), None, "needs rows with a favourable outcome and rows without"),
        (("yes", "no", "NA", "no"), "yes", "no value in 10 rows of 40"),
    ],
)
def test_outcomes_that_cannot_be_learned_from_are_refused(values, favourable, message, ingested):
    with pytest.raises(InputError, match=message):
        ingested(outcomes(*values), favourable=favourable)


def test_a_third_outcome_is_said_to_be_unfavourable(ingested):
    warnings = ingested(outcomes("yes", "no", "yse", "no"), favourable="yes").warnings
    assert "unfavourable: no (20), yse (10)" in warnings


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["age", "repaid"]}, r"Take it out of data\.features"),
        ({"mentioned": {"repaid": "cohorts.columns"}}, r"Take it out of cohorts\.columns"),
        ({"mentioned": {"REPAID": "cohorts.columns"}}, "the same column"),
        ({"mentioned": {"sex": "[transformation]"}}, r'no column "sex" \(for \[transformation\]\)'),
        ({"id": "age", "weight": "age"}, r"both data\.id and data\.weight"),
        ({"ignore": "incme"}, 'Did you mean "income"'),
        ({"weight": "region"}, '"region" needs a finite number'),
    ],
)
def test_keys_that_contradict_the_table_are_refused(keys, message, ingested):
    with pytest.raises(InputError, match=message):
        ingested(applicants(), **keys)


def test_a_handful_of_rows_is_refused(ingested):
    with pytest.raises(InputError, match="has 19 rows, and learning needs at least 20"):
        ingested(applicants(19))


def test_only_features_and_mentioned_columns_are_kept_and_no_names_are_listed(ingested):
    names = pl.Series([f"person {row}" for row in range(200)])
    frame = applicants(200).with_columns(who=names, name=names, w=2.5, old=0.25, need=1, notes=7)
    read = ingested(
        frame,
        mentioned={"need": "[worldview]", "old": "cohorts.columns"},
        hidden=("need",),
        id="who",
        weight="w",
        score="old",
        ignore="notes",
    )
    assert read.codebook.features == ("age", "income", "region")
    assert set(read.codebook.columns) == {"age", "income", "region", "name", "need", "old", "who"}
    assert "person" not in repr(read.codebook) + read.warnings
    assert read.table.select("weight", "score").unique().rows() == [(2.5, 0.25)]
    assert read["who"] == names.to_list()


def test_the_collision_rate_is_the_share_of_rows_whose_features_came_before(ingested):
    assert ingested(applicants(), features="region").stage.facts.collision_rate == 37 / 40
    assert ingested(applicants(), features=[]).stage.facts.collision_rate == 39 / 40


def test_parts_and_counts_do_not_depend_on_the_files_own_chunks(tmp_path):
    rows = 2 * part_rows(4) + 10_000
    frame = applicants(rows).with_columns(w=(pl.int_range(rows) % part_rows(4)) - 1)
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=70_001)
    frame.write_csv(tmp_path / "b.csv")
    first, second = Ingested(tmp_path / "a.parquet"), Ingested(tmp_path / "b.csv")
    assert [len(part) for part in first.parts] == [part_rows(4), part_rows(4), 10_000]
    assert first.table["row"].to_list() == list(range(rows))
    assert first.stage.files == second.stage.files
    with pytest.raises(InputError, match="negative or missing in 3 rows"):
        Ingested(tmp_path / "a.parquet", weight="w")


def test_bands_are_quartiles_even_if_a_sorted_column_comes_in_many_batches():
    survey = Survey()
    for batch in np.array_split(np.arange(100_000), 100):
        survey.add(pl.DataFrame({"amount": batch}))
    edges = survey.codebook(["amount"])[0].coder("amount").edges
    # Each of three compactions moves a quantile by at most 1/4,000, and rounding by 50.
    assert edges == pytest.approx((25_000, 50_000, 75_000), abs=125)


@pytest.mark.parametrize("weight", [1e200, 1e-200])
def test_a_weight_whose_square_would_overflow_or_vanish_is_refused(ingested, weight):
    with pytest.raises(InputError, match="1e-50 in 40 rows"):
        ingested(applicants().with_columns(w=weight), weight="w")
