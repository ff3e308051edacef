"""A table of any size trains and scores: with parts shrunk, small ones cross every boundary."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld
from betterworld.sklearn import BetterWorldClassifier
from betterworld.tables import part_size
from tests.pipeline import train

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")

PARITY = {"kind": "statistical_parity", "by": "group"}
OWN = "def lift(people, p):\n    return p + 0.2 * (1 - p) * (people['group'] == 'b').to_numpy()"


def odd_table(rng, part):
    """Its last part has 1 to 3 rows or is full, and some parts lack what others have."""
    rows = part * int(rng.integers(3, 6)) + int(rng.integers(0, 4))
    place, x = np.arange(rows), rng.normal(size=rows)
    late = place >= rows - rng.integers(1, part)
    chance = 1 / (1 + np.exp(-x))
    return pl.DataFrame(
        {
            "person": [f"p{k}" for k in rng.integers(0, 2 * rows, rows)],
            "group": np.where(place < part, "a", rng.choice(["a", "b"], rows)),
            "postcode": [f"PC{k}" for k in rng.integers(0, 30, rows)],
            "late_text": [rng.choice(["u", "v"]) if is_late else None for is_late in late],
            "late_fraction": np.where(late, 0.5, place % 3),
            "x": pl.Series(np.where(place // part == 1, np.nan, x.round(3)), nan_to_null=True),
            "owner": rng.random(rows) < 0.3,
            "weight": np.where(place // part == 2, 0, rng.integers(1, 3, rows)),
            "old": chance.round(3),
            "y": (rng.random(rows) < chance).astype(int),
        },
        schema_overrides={"late_text": pl.String},
    )


def odd_study(seed, table, folder):
    """The seed's bits choose the options, so that each is tried with and without the others."""
    saved = folder / ("table.csv" if seed & 1 else "table.parquet")
    table.write_csv(saved) if seed & 1 else table.write_parquet(saved)
    (folder / "own.py").write_text(OWN)
    data = {"path": str(saved), "outcome": "y", "favourable": 1}
    data |= {"score": "old"} if seed & 2 else {"weight": "weight"}
    data |= {"id": "person"} if seed & 4 else {"ignore": ["person"]}
    custom = {"kind": "custom", "object": f"{folder / 'own.py'}:lift", "by": "group"}
    return {
        "seed": seed,
        "data": data,
        "transformation": custom if seed % 3 == 2 else PARITY,
        "sampling": {"labels": "drawn" if seed % 5 == 3 else "expected"},
        "cohorts": {"columns": ["late_text", "x"], "named": {"north": "postcode = 'PC1'"}},
        "model": {"blind": ["group"] if seed % 5 == 4 else []},
    }


@pytest.mark.parametrize("seed", range(8))
def test_every_stage_and_scoring_cross_the_boundaries_of_parts(seed, tmp_path, monkeypatch, cli):
    rng = np.random.default_rng(seed)
    table = odd_table(rng, part := int(rng.integers(30, 60)))
    study = odd_study(seed, table, tmp_path)
    whole = train(study, tmp_path / "whole")
    scores = whole.score(table)

    monkeypatch.setattr(part_size, "MOST_PART_ROWS", part)
    cut = train(study, tmp_path / "cut")
    assert len(list((cut.folder / "outcomes.parquet").iterdir())) == -(-table.height // part)
    for name in "outcomes", "partition", "samples":
        assert_frame_equal(cut.table(name), whole.table(name), abs_tol=1e-12)
    counts = ("world", "cohort", "rows")
    assert cut.table("audit/cohorts")[counts].equals(whole.table("audit/cohorts")[counts])
    # Sums are added in another order, and the fit carries that rounding through its steps.
    assert_frame_equal(cut.score(table).drop("level"), scores.drop("level"), abs_tol=1e-4)

    assert whole.score(table).equals(scores)
    out = tmp_path / "scores.parquet"
    assert cli("score", whole.folder / "model", study["data"]["path"], "--out", out).code == 0
    assert pl.read_parquet(out).equals(scores)


@pytest.mark.parametrize("seed", range(2))
def test_the_estimator_check_and_audit_cross_them_too(seed, tmp_path, monkeypatch):
    table = odd_table(np.random.default_rng(seed), 40)
    study, people = odd_study(seed, table, tmp_path), table.drop("y", "person")

    def results():
        fitted = BetterWorldClassifier(PARITY, favourable=1, cohorts=["late_text"]).fit(
            people, table["y"]
        )
        cohorts = betterworld.audit(study, "old").tables["cohorts"]
        return fitted.predict_proba(people), cohorts["bias"], betterworld.check(study).gap

    whole = results()
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 40)
    for in_parts, at_once in zip(results(), whole, strict=True):
        assert np.asarray(in_parts) == pytest.approx(np.asarray(at_once), abs=1e-4)


def test_run_and_the_plain_runner_give_the_same_files_and_the_gate_crosses_parts(
    prefect_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 200)
    study = odd_study(4, odd_table(np.random.default_rng(0), 200), tmp_path)
    plain = train(study, tmp_path / "plain")
    files = [name for stage in plain.stages.values() for name in stage.kept_files]
    assert {"model/model.json", "audit/cohorts.parquet"} <= set(files)
    for _ in "published", "compared with itself":
        run = betterworld.run(study, tmp_path / "store", progress=False)
        assert run.published
    for name in files:
        assert Path(run.path, name).read_bytes() == (plain.folder / name).read_bytes(), name


def test_a_short_last_part_has_the_types_of_the_long_ones(tmp_path, monkeypatch):
    # Only in the long parts is the text repetitive enough for Parquet to store it as codes.
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 1_000)
    table = odd_table(np.random.default_rng(0), 700).head(2_005)
    trained = train(odd_study(0, table, tmp_path), tmp_path / "run")
    assert trained.table("samples").height == 2_005


def test_a_study_that_reads_no_column_but_the_outcome_gives_everyone_its_rate(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 150)
    table = pl.DataFrame({"x": range(400), "y": [0, 0, 0, 1] * 100})
    data = {"path": table, "outcome": "y", "features": []}
    trained = train({"data": data, "transformation": {"kind": "identity"}}, tmp_path)
    # The rate among 300 of these 400 rows has a standard error of 0.0125.
    assert trained.score(table)["better_world_score"].to_numpy() == pytest.approx(0.25, abs=0.05)
