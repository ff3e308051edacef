"""Slips of the hand and small accidents, none of which may lose anything."""

import errno
import json
import os
import re
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest

import betterworld
from tests.operations.lending import applicants, contents, current, manifest, newest, write_study
from tests.operations.retraining import FROM_SCORE, retrain, scored

FROZEN_MODEL = "tests/fixtures/format-1/models/trees/model"


@pytest.fixture(scope="module")
def _three(tmp_path_factory):
    store = tmp_path_factory.mktemp("three") / "store"
    return store, [
        retrain(store, scored(applicants(seed=n)), data=FROM_SCORE).run for n in range(3)
    ]


@pytest.fixture
def three(_three, tmp_path):
    """A store with three runs published in turn, and their ids."""
    return shutil.copytree(_three[0], tmp_path / "store"), _three[1]


def newest_event(store):
    return max((store / "history").iterdir())


ACCIDENTS = {
    "the pointer is lost": lambda store: (store / "current.json").unlink(),
    "the pointer is emptied": lambda store: (store / "current.json").write_text(""),
    "the pointer is nested": lambda store: (store / "current.json").write_text("[" * 100_000),
    "the newest event is emptied": lambda store: newest_event(store).write_text(""),
    "the newest event is nested": lambda store: newest_event(store).write_text("[" * 100_000),
    "the newest event is lost": lambda store: newest_event(store).unlink(),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_damaged_store_is_left_alone_until_the_named_repair_is_made(
    three, tmp_path, cli, accident
):
    store, runs = three
    ACCIDENTS[accident](store)
    study = write_study(tmp_path, applicants().with_columns(1 - pl.col("repaid").alias("repaid")))
    before = contents(store)
    for command in (["run", study, "--out", store], ["prune", store, "--keep", 0]):
        ended = cli(*command)
        assert ended.code == 4
        assert f"betterworld promote {store} {runs[2]}" in ended.err
    assert cli("verify", store).code == 4
    assert "Warning" in cli("runs", store).err
    assert contents(store) == before

    assert cli("promote", store, runs[2]).code == 0
    assert cli("verify", store).code == 0
    assert cli("prune", store, "--keep", 0).out.splitlines() == [runs[0], "Removed 1 run."]
    assert cli("rollback", store).code == 0
    assert current(store) == runs[1]


def test_a_lost_pointer_is_noticed_with_one_run_and_with_no_history(three, tmp_path):
    single = tmp_path / "single" / "store"
    retrain(single, scored(applicants()), data=FROM_SCORE)
    shutil.rmtree(three[0] / "history")
    for store in (single, three[0]):
        (store / "current.json").unlink()
        with pytest.raises(betterworld.DamageError, match=r"current\.json is missing"):
            retrain(store, scored(applicants()), data=FROM_SCORE)


def test_a_first_run_stopped_just_before_its_pointer_is_no_damage(tmp_path, cli, monkeypatch):
    store, table = tmp_path / "store", scored(applicants())

    def stopped(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("betterworld.store.folder.Folder.swap", stopped)
        with pytest.raises(KeyboardInterrupt):
            retrain(store, table, data=FROM_SCORE)
    assert cli("verify", store).code == 0
    assert retrain(store, table, data=FROM_SCORE).run == current(store)
    assert len(json.loads(cli("runs", store, "--json").out)["history"]) == 1


def test_prune_removes_nothing_while_the_current_run_is_damaged(three, cli):
    store, runs = three
    (store / "runs" / runs[2] / "model/model.json").unlink()
    ended = cli("prune", store, "--keep", 0)
    assert (ended.code, len(list((store / "runs").iterdir()))) == (4, 3)
    assert "roll back" in ended.err


@pytest.mark.parametrize("own", [".work/draft-thesis/one.tex", "runs/monday.gpx", "current.json"])
def test_a_store_is_not_made_among_a_users_own_files(tmp_path, cli, own):
    study, folder = write_study(tmp_path, applicants()), tmp_path / "mine"
    (folder / own).parent.mkdir(parents=True)
    (folder / own).write_text("{}")
    before, ended = contents(folder), cli("run", study, "--out", folder)
    assert (ended.code, contents(folder)) == (2, before)
    assert "new or empty folder" in ended.err


def test_a_store_clears_only_its_own_drafts(three, cli):
    store, runs = three
    (thesis := store / ".work/draft-thesis").mkdir()
    assert cli("promote", store, runs[0]).code == 0
    assert thesis.exists()


@pytest.mark.parametrize(
    ("path", "out"),
    [
        ("data", "other/../data/store"),
        ("other/../data", "data/store"),
        ("data", "link/store"),
        ("data/**/*.parquet", "data/store"),
    ],
)
def test_a_store_inside_the_data_is_refused_however_it_is_spelled(tmp_path, cli, path, out):
    for name in ("data", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("data")
    applicants().write_parquet(tmp_path / "data/table.parquet")
    ended = cli("run", write_study(tmp_path, path=path), "--out", tmp_path / out)
    assert ended.code == 2
    assert "inside the data" in ended.err


def test_any_changed_digit_in_a_copied_model_is_refused(three, tmp_path, cli):
    copy = shutil.copytree(newest(three[0]) / "model", tmp_path / "model")
    assert cli("verify", copy).code == 0
    whole = (copy / "model.json").read_text()
    digits = [found.start() for found in re.finditer(r"\d", whole)]
    for place in digits[:: len(digits) // 150]:
        other = "1" if whole[place] != "1" else "0"
        (copy / "model.json").write_text(whole[:place] + other + whole[place + 1 :])
        with pytest.raises(betterworld.DamageError):
            betterworld.load(copy)
    assert cli("verify", copy).code == 4
    keys = json.loads(whole)
    del keys["checksum"]
    for text in (json.dumps(keys), "[" * 100_000):
        (copy / "model.json").write_text(text)
        assert cli("verify", copy).code == 4


def test_verify_says_what_it_cannot_check_in_an_old_model_folder(cli, request):
    ended = cli("verify", request.config.rootpath / FROZEN_MODEL)
    assert ended.code == 0
    assert "before models had a checksum" in ended.err


def test_a_disk_that_cannot_flush_a_folder_still_holds_a_store(tmp_path, monkeypatch):
    flush = os.fsync

    def files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", files_only)
    store = tmp_path / "store"
    assert retrain(store, scored(applicants()), data=FROM_SCORE).run == current(store)


@pytest.fixture
def later(tmp_path):
    scored(applicants(50, seed=9)).write_parquet(tmp_path / "later.parquet")
    return tmp_path / "later.parquet"


def test_scores_replace_no_table_of_people_and_no_stored_file(three, later, tmp_path, cli):
    store, runs = three
    training = Path(next(iter(manifest(newest(store))["inputs"])))
    copy = shutil.copytree(newest(store), tmp_path / "signed off")
    scored(applicants(50)).write_csv(tmp_path / "last month.csv")
    (tmp_path / "link.parquet").symlink_to(later)
    before = contents(tmp_path), training.read_bytes()
    for model, out in [
        (store, tmp_path / "link.parquet"),
        (store, training),
        (copy / "model", training),
        (store, tmp_path / "last month.csv"),
        (store, store / "runs" / runs[0] / "samples.parquet"),
        (store, store / "cache/../runs" / runs[2] / "audit/new.parquet"),
        (store, copy / "audit/cohorts.parquet"),
    ]:
        ended = cli("score", model, later, "--out", out)
        assert ended.code == 2, out
        assert "--out" in ended.err
    assert (contents(tmp_path), training.read_bytes()) == before
    for _ in range(2):
        assert cli("score", store, later, "--out", store / "scores.csv").code == 0


def test_scores_and_a_loaded_model_carry_their_runs_id(three, later, tmp_path, cli):
    store, runs = three
    assert cli("score", store, later, "--out", tmp_path / "scores.parquet").code == 0
    assert pl.read_parquet_metadata(tmp_path / "scores.parquet")["betterworld.run"] == runs[2]
    first = store / "runs" / runs[0]
    places = store, first, first / "model", shutil.copytree(first / "model", tmp_path / "copy")
    assert [betterworld.load(place).run for place in places] == [runs[2], runs[0], runs[0], None]
