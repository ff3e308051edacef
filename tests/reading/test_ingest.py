"""The ingest stage: each key of `[data]`, the parts, and what is kept about the columns."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.columns.survey import Survey
from betterworld.core.errors import InputError
from betterworld.tables.part_size import part_rows
from tests.pipeline import train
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
        (("paid",), "payed", r"Set data\.favourable"),
        (("paid", "early", "late"), ["paid", "erly"], 'lists "erly".*Did you mean "early"'),
        (("yes", "no", "NA", "no"), "yes", "no value in 10 rows of 40"),
    ],
)
def test_outcomes_that_would_be_miscounted_are_refused(values, favourable, message, ingested):
    with pytest.raises(InputError, match=message):
        ingested(outcomes(*values), favourable=favourable)


@pytest.mark.parametrize(
    ("good", "bad", "gap"),
    [
        *(("paid", "late", gap) for gap in ("Unknown", "not recorded", "Pending", "-", "None", "")),
        ("yes", "no", "yse"),
        (1, 0, -1),
        (1, 2, 99),
    ],
)
def test_an_unrecorded_outcome_is_a_failure_only_if_the_study_says_so(good, bad, gap, ingested):
    table = outcomes(good, bad, gap, bad)
    with pytest.raises(InputError, match=r"no value in 10 rows of 40.*data\.unfavourable"):
        ingested(table, favourable=good)
    read = ingested(table, favourable=good, unfavourable=[gap])
    assert (read.table["real_outcome"].to_list(), read.warnings) == ([1, 0, 0, 0] * 10, "")


@pytest.mark.parametrize(
    "values", [("Approved", "Declined", "Refused"), ("Award", "None"), (0, 1, 2, 9), (1, -1)]
)
def test_recorded_failures_need_no_listing(values, ingested):
    read = ingested(outcomes(*values), favourable=values[0])
    assert read.table["real_outcome"].to_list() == [int(r % len(values) == 0) for r in range(40)]


def test_a_value_cannot_be_both_favourable_and_unfavourable(ingested):
    with pytest.raises(InputError, match="cannot be both"):
        ingested(outcomes("paid", "late"), favourable="paid", unfavourable=["Paid"])


@pytest.mark.parametrize("outcome", [0, 1])
def test_rows_that_all_have_one_outcome_are_audited_but_not_learned_from(outcome, tmp_path):
    outcomes(outcome).with_columns(p=0.5).write_csv(tmp_path / "table.csv")
    data = {"path": str(tmp_path / "table.csv"), "outcome": "repaid", "favourable": 1}
    keys = {"data": data, "transformation": {"kind": "identity"}}
    assert Ingested(data["path"]).stage.facts.favourable_rows == 40 * outcome
    with pytest.raises(InputError, match="needs rows with a favourable outcome and rows without"):
        train(keys, tmp_path)


def test_a_probability_that_was_rounded_past_its_end_is_read_as_that_end(ingested):
    table = applicants().with_columns(p=pl.Series([1 + 2e-16, 1 + 1e-7, -1e-17, 0.5] * 10))
    assert ingested(table, score="p").table["score"].to_list() == [1, 1, 0, 0.5] * 10
    with pytest.raises(InputError, match="outside 0 to 1 in 40 rows"):
        ingested(table.with_columns(p=1.001), score="p")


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


def test_a_handful_of_rows_is_read_but_not_learned_from(ingested, tmp_path):
    assert ingested(applicants(19)).stage.facts.rows == 19
    data = {"path": applicants(19), "outcome": "repaid"}
    with pytest.raises(InputError, match="has 19 rows, and learning needs at least 20"):
        train({"data": data, "transformation": {"kind": "identity"}}, tmp_path)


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
