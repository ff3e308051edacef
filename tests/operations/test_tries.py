"""Trying studies in one process: `fit`, frames in place of files, and what is reused."""

import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

import betterworld
from betterworld.flows import runner
from tests.operations.lending import applicants, computed, current, manifest


def keys(table, **transformation):
    return {
        "data": {"path": table, "outcome": "repaid", "favourable": 1},
        "transformation": {"kind": "statistical_parity", "by": ["group"], **transformation},
        "cohorts": {"columns": ["region"]},
    }


@pytest.fixture
def stages_run(monkeypatch):
    """A function that gives the stages that were computed since it was last called."""
    monkeypatch.setattr(runner, "_remembered", {})
    seen = set()

    def since():
        new = runner._remembered.keys() - seen
        seen.update(new)
        return {stage.__name__ for stage, _ in new}

    return since


def test_fit_on_a_frame_gives_the_bytes_of_run_on_its_file(store, tmp_path):
    fitted, run = betterworld.fit(keys(applicants())), store / "runs" / current(store)
    fitted.save(tmp_path / "saved")
    assert {file.name: file.read_bytes() for file in (tmp_path / "saved").iterdir()} == {
        file.name: file.read_bytes() for file in (run / "model").iterdir()
    }
    kept = [b"".join(contents) for _, contents in runner._remembered.values()]
    for name, table in fitted.tables.items():
        file = run / "audit" / f"{name}.parquet"
        assert table.equals(pl.read_parquet(file))
        assert name == "findings" or any(file.read_bytes() in content for content in kept)


def test_a_later_try_computes_only_what_changed_and_leaves_no_file(
    stages_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = applicants().to_pandas()
    first = betterworld.fit(keys(table))
    assert {"ingest", "predictor"} < stages_run()
    assert betterworld.fit(keys(table.copy())).html == first.html
    assert stages_run() == set()
    betterworld.fit(keys(table, strength=0.5))
    assert {"ingest", "predictor", "fit"} & stages_run() == {"fit"}
    table.loc[0, "income"] += 1
    betterworld.fit(keys(table))
    assert {"ingest", "predictor"} < stages_run()
    assert list(tmp_path.iterdir()) == []


def test_the_oldest_stages_are_forgotten_first(stages_run, monkeypatch):
    monkeypatch.setattr(runner, "REMEMBERED_BYTES", 120_000)
    betterworld.fit(keys(applicants()))
    assert "ingest" not in (kept := stages_run())
    assert "audit" in kept
    assert sum(len(c) for _, files in runner._remembered.values() for c in files) <= 120_000


def test_a_function_that_a_notebook_defines_anew_is_not_taken_from_the_cache(monkeypatch):
    study = keys(applicants())
    study["transformation"] = {"kind": "custom", "object": "__main__:lifted"}
    means = []
    for lift in 0.1, 0.5:
        cell = {"__name__": "__main__"}
        exec(f"def lifted(people, p): return p + {lift} * (1 - p)", cell)
        monkeypatch.setattr(sys.modules["__main__"], "lifted", cell["lifted"], raising=False)
        scores = betterworld.fit(study).model.score(study["data"]["path"])
        means.append(scores["better_world_score"].mean())
    # About half fail, so 0.4 more lift adds about 0.2.
    assert means[1] - means[0] == pytest.approx(0.2, abs=0.05)


def test_a_saved_model_is_never_replaced_by_another(tmp_path):
    table = applicants()
    whole, half = (betterworld.fit(keys(table, strength=strength)) for strength in (1, 0.5))
    whole.save(tmp_path / "model")
    whole.save(tmp_path / "model")
    with pytest.raises(betterworld.InputError, match="new or empty"):
        half.save(tmp_path / "model")
    assert betterworld.load(tmp_path / "model").score(table).equals(whole.model.score(table))


def test_a_frame_is_run_cached_swept_and_monitored_as_its_file_is(store, tmp_path):
    study, new = keys(applicants().to_pandas()), tmp_path / "new"
    first, again = (betterworld.run(study, new, progress=False) for _ in range(2))
    assert again.published
    assert computed(again.path) == []
    assert list(manifest(first.path)["inputs"]) == ["the frame"]
    model = Path("model/model.json")
    assert (first.path / model).read_bytes() == (
        store / "runs" / current(store) / model
    ).read_bytes()

    (later := applicants(seed=1)).write_parquet(tmp_path / "later.parquet")
    cohorts = [
        betterworld.monitor(new, table).tables["cohorts"]
        for table in (later.lazy(), tmp_path / "later.parquet")
    ]
    assert cohorts[0].equals(cohorts[1])
    swept = [
        betterworld.sweep(study, {"transformation.strength": [1]}, out, progress=False).table
        for out in (None, tmp_path / "swept")
    ]
    assert swept[0].equals(swept[1])
