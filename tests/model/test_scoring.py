"""A saved model, as a user loads and calls it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld
from benchmarks import worlds
from betterworld.batch_scoring import score_file
from tests.pipeline import train

PEOPLE = worlds.population("steps", 12_000).drop("truth").with_row_index("who")


def study(from_score=False, **sections):
    keys = worlds.study(PEOPLE, from_score=from_score)
    keys["data"]["id"] = "who"
    keys["cohorts"]["named"] = {"trees": "m0 > 1 AND gender = 'g1'"}
    return keys | sections


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(study(), tmp_path_factory.mktemp("run"), audited=False)


def test_scores_have_the_id_and_then_three_columns(run):
    scores = run.score(PEOPLE)
    assert scores.columns == ["who", "better_world_score", "level", "real_world_score"]
    assert scores["who"].equals(PEOPLE["who"])
    assert (scores["better_world_score"] - scores["level"]).abs().max() <= 0.025
    assert scores["level"].n_unique() <= 20


def test_a_rows_score_does_not_depend_on_the_other_rows_or_the_kind_of_frame(run):
    scores = run.score(PEOPLE)
    assert_frame_equal(run.score(PEOPLE[7:8]), scores[7:8], check_exact=True)
    assert_frame_equal(run.score(PEOPLE.reverse().lazy()), scores.reverse(), check_exact=True)
    assert_frame_equal(run.score(PEOPLE.to_pandas()), scores, check_exact=True)


def test_the_same_seed_gives_the_same_model_and_another_seed_another(run, tmp_path):
    files = [
        train(study(seed=s), tmp_path / str(s), audited=False).stages["fit"].files for s in (0, 1)
    ]
    assert files[0] == run.stages["fit"].files != files[1]


@pytest.mark.parametrize(
    "keys", [study(), study(from_score=True), study(model={"blind": ["community"]})]
)
def test_an_explanations_parts_add_up(keys, tmp_path):
    parts = train(keys, tmp_path, audited=False).score(PEOPLE, explain=True)
    by_cohort = parts["patches"].list.eval(pl.element().struct.field("moved")).list.sum()
    total = parts["base_score"] + parts["correction"] + by_cohort
    assert total.to_numpy() == pytest.approx(parts["better_world_score"].to_numpy(), abs=1e-12)
    assert by_cohort.to_numpy() == pytest.approx(parts["calibration"].to_numpy(), abs=1e-12)
    moved = np.array(parts["reasons"].list.eval(pl.element().struct.field("moved")).to_list())
    step = (parts["base_score"] - parts["typical_score"]).to_numpy()
    assert moved.sum(axis=1) == pytest.approx(step, abs=1e-12)
    assert (np.diff(np.abs(moved), axis=1) <= 0).all()


def test_an_explanation_names_the_cohort_that_was_off(tmp_path):
    rng = np.random.default_rng(0)
    town, score = rng.choice(list("abcdefgh"), 40_000), rng.uniform(0.3, 0.6, 40_000)
    outcome = rng.random(40_000) < score + 0.2 * (town == "c")
    table = pl.DataFrame({"town": town, "s": score, "y": outcome})
    keys = {
        "data": {"path": table, "outcome": "y", "favourable": 1, "score": "s"},
        "transformation": {"kind": "affine", "intercept": 0.1, "slope": 0.9},
        "cohorts": {"columns": ["town"]},
    }
    row = train(keys, tmp_path).score(pl.DataFrame({"town": ["c"], "s": [0.45]}), explain=True)
    assert row["base_score"][0] == 0.45
    assert row["correction"][0] == pytest.approx(0.1 * (1 - 0.65), abs=0.003)
    assert row["patches"][0][0] == {"cohort": "town = c", "moved": pytest.approx(0.2, abs=0.04)}


def test_a_csv_holds_each_explanation_as_json(run, tmp_path):
    PEOPLE[:50].write_parquet(tmp_path / "in.parquet")
    score_file(run.folder / "model", tmp_path / "in.parquet", tmp_path / "out.csv", explain=True)
    written = [json.loads(text) for text in pl.read_csv(tmp_path / "out.csv")["patches"]]
    assert written == run.score(PEOPLE[:50], explain=True)["patches"].to_list()


def test_scores_never_replace_their_input(run, tmp_path):
    PEOPLE.write_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(betterworld.InputError, match="is the input"):
        score_file(run.folder / "model", path, path)
    assert pl.read_parquet(path).equals(PEOPLE)


@pytest.mark.parametrize(
    "harm", [lambda text: text[:-99], lambda text: text.replace(b"\n", b"\r\n")]
)
def test_damaged_trees_are_named_and_never_reach_lightgbm(run, harm, tmp_path):
    trees = shutil.copytree(run.folder / "model", tmp_path / "model") / "trees-0.txt"
    trees.write_bytes(harm(trees.read_bytes()))
    with pytest.raises(betterworld.DamageError, match=r"trees-0\.txt"):
        betterworld.load(tmp_path / "model")


def test_scoring_never_imports_prefect(run, tmp_path):
    PEOPLE[:50].write_parquet(table := tmp_path / "in.parquet")
    command = ["-X", "importtime", "-m", "betterworld", "score", run.folder / "model", table]
    done = subprocess.run(
        [sys.executable, *command, "--out", tmp_path / "out.csv"], capture_output=True, text=True
    )
    assert done.stdout.startswith("Scored 50 rows")
    assert "polars" in done.stderr
    assert "prefect" not in done.stderr


@pytest.mark.parametrize(
    ("lift", "needed"),
    [
        ("0.3 * (people['tenure'] == 't2').to_numpy()", {"tenure"}),
        ("0.2 / (1 + np.exp(-people['m3'].to_numpy()))", {"m3"}),
    ],
)
def test_a_custom_correction_is_scored_without_its_code(lift, needed, tmp_path):
    code = tmp_path / "mine.py"
    code.write_text(f"import numpy as np\ndef lift(people, p):\n    return p + (1 - p) * {lift}\n")
    keys = study(True, transformation={"kind": "custom", "object": f"{code}:lift"}, cohorts={})
    run = train(keys, tmp_path, audited=False)
    code.unlink()
    scorer = betterworld.load(run.folder / "model")
    assert set(scorer.columns) == {"who", "old_score", *needed}
    scores, amount = scorer.score(PEOPLE), eval(lift, {"np": np, "people": PEOPLE})
    real = scores["real_world_score"].to_numpy()
    assert scores["better_world_score"].to_numpy() == pytest.approx(
        real + (1 - real) * amount, abs=0.005
    )
