"""Scoring refuses a column that is not what was trained on, and is silent on like rows."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betterworld
import betterworld.data
from betterworld import BetterworldWarning, InputError
from betterworld.core.columns.changes import ColumnChanges
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.survey import Survey
from betterworld.tables import part_size
from tests.pipeline import train

INCOME, SHARE, REGION = pl.col("income"), pl.col("share"), pl.col("region")
EVERY_THIRD = pl.int_range(pl.len()) % 3 == 0
ONE_IN_20 = pl.int_range(pl.len()) % 20 == 0


def people(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "income": random.lognormal(10, 0.6, rows).round(2),
            "share": random.beta(2, 2, rows),
            "gains": random.lognormal(8, 1, rows) * (random.random(rows) < 0.1),
            "tenure": pl.Series(random.uniform(1, 30, rows)).scatter(range(0, rows, 20), None),
            "born": pl.Series(random.integers(-7_000, 11_000, rows)).cast(pl.Date),
            "region": random.choice(["north", "south", "east"], rows),
            "repaid": random.random(rows) < 0.5,
        }
    )


def profiles_of(table):
    survey = Survey()
    survey.add(table)
    columns = survey.codebook([])[0].columns
    return {column.name: ColumnProfile.of(column, columns[column.name]) for column in table}


def warnings_for(profiles, batch):
    return list(ColumnChanges.of(profiles, batch).found(profiles))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    data = {"path": people(2_000, 0), "outcome": "repaid"}
    keys = {"data": data, "transformation": {"kind": "identity"}}
    return train(keys, tmp_path_factory.mktemp("run"), audited=False)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (SHARE * 100, '"share" is larger than'),
        (SHARE / 100, '"share" is smaller than'),
        (INCOME / 12, '"income" is smaller than'),
        (INCOME.log(), '"income" is smaller than .* in 600 of 600 rows'),
        (pl.col("gains") * 100, '"gains" is larger than'),
        (-INCOME, '"income" is negative in 600 of'),
        (pl.when(EVERY_THIRD).then(INCOME * 100).otherwise(INCOME).name.keep(), "in 200 of 600"),
        (pl.when(~EVERY_THIRD).then(INCOME).name.keep(), '"income" is missing in 200 of 600'),
        (pl.when(EVERY_THIRD).then("tenure").name.keep(), '"tenure" is missing in 410 .* 5% in'),
        (INCOME * ~EVERY_THIRD, '"income" is 0 in 200 of 600'),
        (REGION.replace("north", "N"), '"region" has values that training did not'),
        (pl.when(EVERY_THIRD).then(REGION).name.keep(), '"region" has .* a missing value'),
        (INCOME > 22_000, '"income" is 0 in'),
        (pl.col("born").dt.offset_by("100y"), '"born" has dates over ten years after'),
    ],
)
def test_a_broken_column_is_refused_by_name_unless_it_is_allowed(change, said, run):
    changed, column = people(600, 1).with_columns(change), people(1, 1).select(change).columns[0]
    with pytest.raises(InputError, match=f"(?s){said}.*--allow-changed") as refused:
        run.score(changed, allow_changed=["another"])
    assert refused.value.column == column
    with pytest.warns(BetterworldWarning, match=said) as caught:
        assert run.score(changed, allow_changed=[column], strict=True).height == 600
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (INCOME * 0 + 22_000, '"income" holds one and the same value in 600 of'),
        (pl.lit("north").alias("region"), '"region" holds one and the same value'),
        (pl.when(ONE_IN_20).then(pl.lit("N")).otherwise(REGION).alias("region"), "in 30 rows"),
        (pl.when(ONE_IN_20).then(INCOME * 100).otherwise(INCOME).name.keep(), "larger than"),
    ],
)
def test_a_lesser_change_is_named_and_only_strict_scoring_refuses_it(change, said, run):
    changed = people(600, 1).with_columns(change)
    with pytest.warns(BetterworldWarning, match=said):
        assert run.score(changed).height == 600
    with pytest.raises(InputError, match=said):
        run.score(changed, strict=True)


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_no_choice_of_one_in_a_hundred_people_is_refused(run):
    new, model = people(8_000, 7), betterworld.load(run.folder / "model")
    chosen = [new.filter(pl.col("tenure").is_null()).head(80), *new.partition_by("region")]
    for name in ("income", "share", "gains", "tenure", "born"):
        chosen += [new.top_k(80, by=name), new.bottom_k(80, by=name)]
    assert [model.score(some).height for some in chosen] == [some.height for some in chosen]


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_postcodes_are_judged_by_how_many_new_ones_to_expect(tmp_path):
    def addressed(rows, seed):
        codes = np.random.default_rng(seed).zipf(1.4, rows)
        return people(rows, seed).with_columns(postcode=pl.Series([f"AB{n}" for n in codes]))

    data = {"path": addressed(3_000, 0), "outcome": "repaid", "favourable": True}
    run = train({"data": data, "transformation": {"kind": "identity"}}, tmp_path, audited=False)
    new, model = addressed(900, 1), betterworld.load(run.folder / "model")
    assert "postcode" in model.columns
    # Some kinds of people, such as those from abroad, mostly have rare values.
    mostly_rare = new.head(20).with_columns(
        postcode=pl.when(pl.int_range(20) < 18)
        .then(pl.format("Z{}", "income"))
        .otherwise("postcode")
    )
    for some in (new, mostly_rare, *new.iter_slices(30)):
        assert model.score(some).height == some.height
    with pytest.raises(InputError, match='"postcode" has values'):
        model.score(new.with_columns(pl.col("postcode").str.replace("AB", "AB-")))


@pytest.mark.parametrize("model", ["format-1/models/trees", "format-2/models/blend"])
@pytest.mark.parametrize("fault", ["units", "blank", "spelling"])
@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_models_of_earlier_releases_refuse_broken_columns_too(model, fault):
    folder = Path(__file__).parents[1] / "fixtures" / model
    rows, old = pl.read_parquet(folder.parent / "rows.parquet"), betterworld.load(folder / "model")
    change = {
        "units": pl.col("x") * 100,
        "blank": pl.lit(None, float).alias("x"),
        "spelling": pl.col("group").replace("a", "first"),
    }[fault]
    assert old.score(rows).height == rows.height
    with pytest.raises(InputError, match=f'"{change.meta.output_name()}"'):
        old.score(rows.with_columns(change))


@pytest.mark.parametrize("rows", [1, 30, 5_000])
def test_one_unusual_applicant_is_no_alarm(rows, run):
    odd = people(1, 2).with_columns(
        income=1e9, share=pl.lit(None, float), gains=-5.0, born=date(1890, 1, 1)
    )
    assert run.score(pl.concat([odd, people(rows, 3).slice(1)]), strict=True).height == rows


def test_a_corrected_group_may_be_scored_alone_but_few_rows_may_lack_one(tmp_path):
    parity = {"kind": "statistical_parity", "by": ["region"]}
    keys = {
        "data": {"path": people(600, 0), "outcome": "repaid", "favourable": 1},
        "transformation": parity,
    }
    north = people(600, 1).filter(region="north")
    run = train(keys, tmp_path, audited=False)
    assert run.score(north, strict=True).height == north.height
    with pytest.raises(InputError, match=r'"region" .* in 30 rows'):
        run.score(people(600, 1).with_columns(pl.when(~ONE_IN_20).then(REGION).name.keep()))


def test_counts_cover_every_batch_and_a_refusal_writes_nothing(run, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 70)
    percent = (SHARE * 100).round(1).cast(str)
    people(300, 4).with_columns(percent).write_csv(table := tmp_path / "new.csv")
    command = "score", run.folder / "model", table, "--out", tmp_path / "out.csv"
    refused = cli(*command)
    assert (refused.code, (tmp_path / "out.csv").exists()) == (2, False)
    warned = cli(*command, "--allow-changed", "share")
    assert warned.code == 0
    assert all('"share"' in e.err and "300 of 300 rows" in e.err for e in (refused, warned))
    people(300, 4).with_columns(percent + "%").write_csv(table)
    assert cli(*command, "--strict").code == 0


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_table_with_no_rows_does_not_replace_scores(name, run, cli, tmp_path):
    people(9, 1).write_csv(full := tmp_path / "full.csv")
    people(0, 1).write_csv(empty := tmp_path / "empty.csv")
    model, out = run.folder / "model", tmp_path / name
    assert [cli("score", model, t, "--out", out).code for t in (empty, empty, full)] == [0, 0, 0]
    before, refused = out.read_bytes(), cli("score", model, empty, "--out", out)
    assert (refused.code, "has no rows" in refused.err, out.read_bytes()) == (2, True, before)


@pytest.mark.parametrize("rows", [4, 300])
def test_a_row_of_totals_is_refused_without_a_label(rows, run):
    some = people(rows, 5)
    totals = some.head(1).with_columns(income=some["income"].sum())
    with pytest.raises(InputError, match=f'Row {rows + 1} .* "income".* totals'):
        run.score(pl.concat([some, totals]))


def test_small_whole_numbers_that_happen_to_add_up_are_no_totals():
    table = pl.DataFrame(np.random.default_rng(0).integers(-2, 3, (3_000, 4)))
    profiles = profiles_of(table)
    chance = pl.DataFrame(np.array([[1] * 4, [1] * 4, [-1] * 4, [1] * 4, [2] * 4]))
    assert warnings_for(profiles, chance) == []


def test_unseen_free_text_is_counted_but_not_quoted(run):
    addresses = pl.format("p{}@example.org", pl.int_range(pl.len())).alias("region")
    with pytest.warns(BetterworldWarning, match='"region" .* in 9 rows') as caught:
        run.score(people(9, 6).with_columns(addresses), allow_changed=["region"])
    assert "example" not in str(caught[0].message)


def test_a_profile_holds_nobodys_value(run):
    rates = betterworld.load(run.folder / "model")._saved.profiles["income"].rates
    assert {rate.edge for rate in rates}.isdisjoint(people(2_000, 0)["income"])


@pytest.mark.parametrize("order", [None, "age", "capital_gain", "race"])
def test_batches_of_a_real_table_raise_no_alarm_however_it_is_sorted(order):
    adult = pl.read_parquet(Path(betterworld.data.__file__).with_name("adult.parquet"))
    adult = adult.sort(order, maintain_order=True) if order else adult
    profiles, quarter = profiles_of(adult), adult[::4]
    for rows, step in (30, 150), (1_000, 1_000), (10_000, 10_000):
        for start in range(0, quarter.height, step):
            assert warnings_for(profiles, quarter.slice(start, rows)) == []
