import json
import shutil

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.schemas.manifest import Manifest
from tests.operations.lending import (
    applicants,
    computed,
    contents,
    current,
    manifest,
    newest,
    write_study,
)


@pytest.fixture(scope="module")
def trained_four(prefect_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    for seed, shift in enumerate([0, 0, 0, 1.5]):
        study = write_study(folder, applicants(2_000, seed, shift))
        assert betterworld.run(study, folder / "store", progress=False).published == (not shift)
    return folder


@pytest.fixture
def four(trained_four, tmp_path):
    """A store with three runs published in turn and a fourth held back, and their ids."""
    store = shutil.copytree(trained_four / "store", tmp_path / "store")
    return store, sorted(run.name for run in (store / "runs").iterdir())


def scores(store_or_run):
    return betterworld.load(store_or_run).score(applicants(50))["better_world_score"].to_list()


def test_promote_and_rollback_change_what_scores_and_are_recorded(four, cli):
    store, runs = four
    assert cli("promote", store, runs[3], "--note", "The market has moved.").code == 0
    assert scores(store) == scores(store / "runs" / runs[3])
    for run in runs[2::-1]:
        assert cli("rollback", store).code == 0
        assert current(store) == run
    assert scores(store) == scores(store / "runs" / runs[0]) != scores(store / "runs" / runs[3])
    assert cli("rollback", store).code == 2

    listed = json.loads(cli("runs", store, "--json").out)
    assert [run["status"] for run in listed["runs"]] == ["current"] + ["rolled back"] * 3
    actions = ["publish"] * 3 + ["promote"] + ["rollback"] * 3
    assert [(e["action"], e["run"]) for e in listed["history"]] == list(
        zip(actions, runs + runs[2::-1], strict=True)
    )
    assert "The market has moved." in cli("runs", store).out


def test_a_rollback_never_returns_to_a_run_that_was_rolled_back(four, cli):
    store, runs = four
    for command in (["rollback", store], ["promote", store, runs[3]], ["rollback", store]):
        assert cli(*command).code == 0
    assert current(store) == runs[1]
    cli("rollback", store)
    assert current(store) == runs[0]


def test_neither_an_unknown_run_nor_a_damaged_one_can_be_promoted(four, cli):
    store, runs = four
    (store / "runs" / runs[3] / "model/model.json").write_text("{}")
    assert cli("promote", store, "yesterday").code == 2
    assert cli("promote", store, runs[3]).code == 4
    assert current(store) == runs[2]


def test_promote_mends_a_damaged_pointer(four, cli):
    store, runs = four
    (store / "current.json").unlink()
    assert "current.json is missing" in cli("verify", store).err
    (store / "current.json").write_text('{"ru')
    assert "current.json is damaged" in cli("verify", store).err
    assert cli("promote", store, runs[2]).code == 0
    assert cli("verify", store).code == 0
    cli("rollback", store)
    assert current(store) == runs[1]


def real_scores(path):
    return pl.read_parquet(path)["real_world_score"].to_list()


def test_prune_leaves_no_anchors_of_a_removed_run(prefect_server, tmp_path, cli):
    kind, store = 'kind = "distribution_parity"\nby = ["group"]', tmp_path / "store"
    for rows in 600, 700:
        study = write_study(
            tmp_path, applicants(rows), kind=kind, more="[gate]\nmax_rows_gained = 0"
        )
        betterworld.run(study, store, progress=False)
    assert cli("prune", store, "--keep", 0).code == 0
    tables = (path for path in (store / "cache/objects").iterdir() if b"PAR1" in path.read_bytes())
    heights = {pl.read_parquet(path).height for path in tables}
    assert heights & {600, 700} == {600}


def test_prune_keeps_the_current_run_its_cache_and_the_way_back(four, trained_four, cli):
    store, runs = four
    before = contents(store)
    assert runs[0] in cli("prune", store, "--keep", 0, "--dry-run").out
    assert contents(store) == before

    cli("promote", store, runs[3])
    assert cli("prune", store, "--keep", 0).code == 0
    assert sorted(run.name for run in (store / "runs").iterdir()) == runs[2:]
    needed = {d for run in runs[2:] for d in manifest(store / "runs" / run)["files"].values()}
    # The cache also keeps what a kept run's predictor gave, of which the run has a copy.
    predicted = [real_scores(store / "runs" / run / "scores.parquet") for run in runs[2:]]
    others = (path for path in (store / "cache/objects").iterdir() if path.name not in needed)
    assert all(real_scores(path) in predicted for path in others)
    assert cli("verify", store).code == 0
    assert cli("rollback", store).code == 0
    assert current(store) == runs[2]
    assert computed(betterworld.run(trained_four / "study.toml", store, progress=False).path) == []


def test_one_changed_byte_in_any_file_makes_verify_name_it(store, cli):
    random = np.random.default_rng(0)
    files = [path for path in newest(store).rglob("*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        whole = path.read_bytes()
        for place in (0, len(whole) - 1, random.integers(len(whole))):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            ended = cli("verify", store)
            assert ended.code == 4
            assert str(path) in ended.err
        path.write_bytes(whole)
    assert cli("verify", store).code == 0


def test_no_byte_of_a_manifest_escapes_its_checksum(store, cli):
    path = newest(store) / "manifest.json"
    whole = path.read_bytes()
    for place in range(len(whole)):
        swapped = b"\t" if whole[place : place + 1].isspace() else bytes([whole[place] ^ 1])
        with pytest.raises(betterworld.DamageError):
            Manifest.unsealed(whole[:place] + swapped + whole[place + 1 :], "manifest.json")
    path.write_bytes(whole.replace(b'"format_version": 1', b'"format_version": 3'))
    assert cli("verify", store).code == 4


def test_a_run_copied_elsewhere_verifies_and_scores_alike(store, tmp_path, cli):
    expected = scores(store)
    copy = shutil.copytree(newest(store), tmp_path / "signed off")
    shutil.rmtree(store)
    assert cli("verify", copy).code == 0
    assert scores(copy) == expected
    (copy / "audit" / "extra.parquet").write_bytes(b"")
    assert "extra.parquet" in cli("verify", copy).err


@pytest.mark.parametrize("marked", ["manifest.json", "current.json"])
def test_a_newer_format_is_refused_by_name_and_left_alone(study, store, tmp_path, cli, marked):
    path = next(store.rglob(marked))
    path.write_text(json.dumps({"format_version": 2, "run": current(store)}))
    before = contents(store)
    for command in (
        ["run", study, "--out", store],
        ["score", store, study.with_name("table.parquet"), "--out", tmp_path / "scores.csv"],
        ["promote", store, current(store)],
        *([name, store] for name in ("runs", "verify", "rollback", "prune")),
    ):
        ended = cli(*command)
        assert ended.code == 2, command
        assert "format_version 2" in ended.err
    assert contents(store) == before


def test_a_folder_that_is_no_store_is_bad_input_and_is_not_created(study, tmp_path, cli):
    for command in ("runs", "verify", "rollback", "prune"):
        assert cli(command, tmp_path / "absent").code == 2
    assert not (tmp_path / "absent").exists()
    (tmp_path / "file").touch()
    assert cli("run", study, "--out", tmp_path / "file").code == 2
    assert cli("run", write_study(tmp_path, path="."), "--out", tmp_path / "store").code == 2
