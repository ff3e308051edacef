"""Each row of the table of defined results in docs/tables.md, through training and scoring."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.errors import BetterworldWarning, InputError
from tests.pipeline import train
from tests.reading.tables import rows_of, save_text, save_workbook

ROWS = 2_000
# Twice the standard error of a rate in one group's training rows, twice over: 4 * 0.5 / √1,500.
CLOSE = 0.052


def groups(rates, rows=ROWS):
    """People in groups, each with exactly its rate. A key is the values of `a` and `b`."""
    random, frames = np.random.default_rng(0), []
    for (a, b), rate in rates.items():
        size = rows[a, b] if isinstance(rows, dict) else rows
        repaid = random.permutation(size) < rate * size
        frames.append(pl.DataFrame({"a": [a] * size, "b": [b] * size, "repaid": repaid}))
    return pl.concat(frames, how="vertical_relaxed")


def trained(table, folder, by=("a",), audited=False, **data):
    keys = {
        "data": {
            "path": table if isinstance(table, pl.DataFrame) else str(table),
            "outcome": "repaid",
            "favourable": 1,
            **data,
        },
        "transformation": {"kind": "statistical_parity", "by": list(by)},
    }
    return train(keys, folder, audited=audited)


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    """Groups 1, 2 and null, with an id and a measurement that matters."""
    frame = groups({(1, "x"): 0.2, (2, "x"): 0.7, (None, "y"): 0.45})
    noise = np.random.default_rng(1).normal(size=len(frame))
    frame = frame.with_columns(
        pay=(pl.col("repaid") + noise).round(2), who=pl.int_range(len(frame)).cast(str).str.zfill(6)
    )
    return frame, trained(frame, tmp_path_factory.mktemp("coded"), id="who")


def scores_of_file(cli, run, path, *options):
    ended = cli(
        "score", run.folder / "model", path, "--out", path.with_name("out.parquet"), *options
    )
    assert ended.code == 0, ended.err
    return pl.read_parquet(path.with_name("out.parquet"))


def test_a_null_is_a_group_of_its_own_in_the_saved_model(coded):
    frame, run = coded
    assert "a is missing" in run.table("parameters")["group"]
    scores = run.score(frame.filter(pl.col("a").is_null()))
    assert scores["real_world_score"].mean() == pytest.approx(0.45, abs=CLOSE)
    assert scores["better_world_score"].mean() == pytest.approx(0.7, abs=CLOSE)


@pytest.mark.parametrize("types", [[pl.String], [pl.Float64], [pl.Float32, pl.String], [pl.UInt8]])
def test_integer_codes_score_the_same_as_text_or_floats(types, coded):
    frame, run = coded
    changed = frame
    for dtype in types:
        changed = changed.cast({"a": dtype})
    assert run.score(changed).equals(run.score(frame))


def test_a_pandas_frame_scores_the_same(coded):
    frame, run = coded
    assert run.score(frame.to_pandas()).equals(run.score(frame))


def test_parquet_csv_and_excel_train_and_score_alike_and_ids_keep_their_zeros(coded, cli, tmp_path):
    frame, run = coded
    rows = rows_of(frame)
    commas = [[str(c).replace(".", ",") if isinstance(c, float) else c for c in r] for r in rows]
    for path in (
        save_text(tmp_path / "t.csv", commas, ";"),
        save_workbook(tmp_path / "t.xlsx", a=rows),
    ):
        again = trained(path, tmp_path / path.suffix[1:], id="who")
        scores = scores_of_file(cli, again, path)
        assert scores.equals(run.score(frame))
        assert scores["who"].equals(frame["who"])


def test_a_file_saved_another_way_is_scored_once_the_options_say_how(coded, cli, tmp_path):
    frame, run = coded
    path = save_text(tmp_path / "t.txt", frame.rows(), "~", encoding="utf-16")
    ended = cli("score", run.folder / "model", path, "--out", tmp_path / "out.csv")
    assert (ended.code, "--encoding" in ended.err) == (2, True)
    options = "--encoding", "utf-16", "--separator", "~", "--column-names", ",".join(frame.columns)
    assert scores_of_file(cli, run, path, *options).equals(run.score(frame))


def test_an_unseen_category_is_counted_named_and_scored_between_the_groups(coded):
    frame, run = coded
    with pytest.warns(BetterworldWarning, match=r"(?s)(?=.*2,000)(?=.*\b9\b)"):
        scores = run.score(frame.filter(a=2).with_columns(a=9), allow_changed=["a"])
    assert 0.2 < scores["real_world_score"].mean() < 0.8
    assert (scores["better_world_score"] >= scores["real_world_score"]).all()


def test_an_unseen_combination_of_seen_values_is_counted_and_named(tmp_path):
    frame = groups({("p", "x"): 0.2, ("q", "y"): 0.6, ("p", "y"): 0.4})
    run = trained(frame, tmp_path, by=("a", "b"))
    with pytest.warns(BetterworldWarning, match=r"(?s)(?=.*\b3\b)(?=.*a = q & b = x)"):
        scores = run.score(pl.DataFrame({"a": ["q"] * 3, "b": ["x"] * 3}))
    assert scores["better_world_score"].is_between(0.2, 0.8).all()


@pytest.mark.parametrize("glue", [",", " & b = "])
def test_groups_whose_joined_values_collide_stay_distinct(glue, tmp_path):
    frame = groups({(f"a{glue}b", "c"): 0.2, ("a", f"b{glue}c"): 0.7})
    run = trained(frame, tmp_path, by=("a", "b"))
    scores = run.score(frame[[0, -1]])
    assert scores["real_world_score"].to_list() == pytest.approx([0.2, 0.7], abs=CLOSE)
    assert scores["better_world_score"].to_list() == pytest.approx([0.7, 0.7], abs=CLOSE)


@pytest.mark.parametrize("size", [2, 3, 200])
def test_a_tiny_or_unanimous_group_is_named_and_lifts_nobody(size, tmp_path):
    rates = {("p", "x"): 0.2, ("q", "x"): 0.4, ("odd", "x"): 1.0}
    frame = groups(rates, dict(zip(rates, (ROWS, ROWS, size), strict=True)))
    run = trained(frame, tmp_path, audited=True)
    assert any("a = odd" in warning for warning in run.warnings)
    scores = run.score(frame[[0, ROWS]])["better_world_score"]
    assert scores.to_list() == pytest.approx([0.4, 0.4], abs=CLOSE)


@pytest.mark.parametrize("old", [pl.lit(0.5), pl.lit(0), pl.lit(1), pl.int_range(pl.len()) % 2])
def test_a_constant_or_all_or_nothing_score_is_calibrated(old, tmp_path):
    frame = groups({("p", "x"): 0.2, ("q", "x"): 0.6}).with_columns(old=old)
    scores = trained(frame, tmp_path, audited=True, score="old").score(frame)
    for half, rate in (scores[:ROWS], 0.2), (scores[ROWS:], 0.6):
        assert half["real_world_score"].mean() == pytest.approx(rate, abs=CLOSE)
        assert half["better_world_score"].mean() == pytest.approx(0.6, abs=CLOSE)


@pytest.fixture(scope="module")
def from_a_score(tmp_path_factory):
    frame = groups({("p", "x"): 0.2, ("q", "x"): 0.6}, 200).with_columns(old=0.4, w=1.0)
    return frame, trained(frame, tmp_path_factory.mktemp("scored"), score="old")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("old", 55.0, "in 7 rows.*[Dd]ivide a percentage by 100"),
        ("old", float("nan"), "NaN.* in 7 rows.*remove"),
        ("old", float("inf"), "in 7 rows.*Correct them"),
        ("repaid", None, "in 7 rows.*data.unobserved = true"),
        ("w", -1.0, "in 7 rows.*0 or more"),
    ],
)
def test_an_impossible_value_is_refused_with_its_count(
    column, value, message, from_a_score, tmp_path
):
    frame, run = from_a_score
    frame = frame.with_columns(frame[column].clone().scatter(range(7), value))
    with pytest.raises(InputError, match=message):
        trained(frame, tmp_path, score="old", weight="w")
    if column == "old":
        with pytest.raises(InputError, match=message):
            run.score(frame)


def test_columns_may_be_reordered_or_extra_but_not_missing(coded, cli, tmp_path):
    frame, run = coded
    other = frame.select(frame.columns[::-1]).drop("repaid").with_columns(extra=1).rename(str.upper)
    assert run.score(other).equals(run.score(frame))
    assert scores_of_file(cli, run, save_text(tmp_path / "t", rows_of(other))).equals(
        run.score(frame)
    )
    with pytest.raises(InputError, match=r'no column "a".*"pay"'):
        run.score(frame.drop("a", "pay"))


@pytest.mark.parametrize("rows", [0, 1])
def test_one_row_gets_its_usual_score_and_none_get_the_columns(rows, coded, cli, tmp_path):
    frame, run = coded
    few, usual = frame.tail(rows), run.score(frame).tail(rows)
    few.write_parquet(tmp_path / "t.parquet")
    files = (
        save_text(tmp_path / "t.csv", rows_of(few)),
        save_workbook(tmp_path / "t.xlsx", a=rows_of(few)),
    )
    for scores in (
        run.score(few),
        *(scores_of_file(cli, run, f) for f in (tmp_path / "t.parquet", *files)),
    ):
        assert (scores.schema, scores.rows()) == (usual.schema, usual.rows())


@pytest.mark.parametrize(
    "names",
    [
        ("row", "level", "split", "person"),
        ("^a$", "*", "^.*$", "^b$"),
        ("weight", "score", "x:a", "level"),
        ("trees", "cohorts", 'a:,["{', "<id>"),
    ],
)
def test_a_column_may_have_any_name(names, coded, tmp_path):
    frame, run = coded
    renamed = frame.rename(dict(zip(("a", "b", "pay", "who"), names, strict=True)))
    again = trained(renamed, tmp_path, by=names[:1], audited=True, id=names[3], features=names[:3])
    assert again.score(renamed).rows() == run.score(frame).rows()
