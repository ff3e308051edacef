import json
import os
import shutil
import time
from functools import partial

import polars as pl
import pytest

import betterworld
from betterworld.flows.runtime import caching
from tests.operations.lending import applicants, current, manifest, newest, start, write_study


def assert_whole(store, cli):
    assert cli("verify", store).code == 0
    assert betterworld.load(store).score(applicants(5)).height == 5
    history = json.loads(cli("runs", store, "--json").out)["history"]
    assert history[-1]["run"] == current(store)
    return history


def test_a_kill_at_any_change_to_the_store_leaves_it_whole(store, tmp_path, cli, monkeypatch):
    """A copy made just before a rename or a removal is what a kill at that moment would leave."""
    study, moments = write_study(tmp_path, applicants(seed=1)), []

    def after_copying(change, *paths, **options):
        if str(store) in str(paths[-1]) and "betterworld-run-" not in str(paths[-1]):
            moments.append(shutil.copytree(store, tmp_path / f"moment-{len(moments)}"))
        return change(*paths, **options)

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, partial(after_copying, getattr(os, name)))
        assert cli("run", study, "--out", store).code == 0
        assert cli("rollback", store).code == 0
        assert cli("prune", store, "--keep", 0).code == 0

    assert len(moments) > 30
    assert {len(assert_whole(moment, cli)) for moment in moments} == {1, 2, 3}
    unfinished = next(m for m in moments if len(list(m.glob("history/*"))) == 2)
    assert cli("run", study, "--out", unfinished).code == 0
    assert len(assert_whole(unfinished, cli)) == 2
    assert [path.name for path in (unfinished / ".work").iterdir()] == ["store.lock"]


def test_runs_at_once_publish_in_turn_and_a_reader_always_sees_a_whole_one(store, tmp_path, cli):
    studies = [write_study(tmp_path / str(n), applicants(seed=n % 2 + 1)) for n in range(3)]
    processes = [start("run", study, "--out", store) for study in studies]
    while any(process.poll() is None for process in processes):
        assert betterworld.load(store).score(applicants(5)).height == 5
        time.sleep(0.3)
    for process in processes:
        _, err = process.communicate()
        assert process.returncode == 0, err
    history = assert_whole(store, cli)
    assert len(history) == 4
    for event in history:
        judged = manifest(store / "runs" / event["run"])["gate"]["compared_with"]
        assert judged == event["previous"]


def test_a_full_disk_gives_a_short_message_and_loses_nothing(store, tmp_path, cli):
    study, before = write_study(tmp_path, applicants(seed=1)), current(store)
    process = start("run", study, "--out", store, largest_file=40_000)
    _, err = process.communicate()
    assert process.returncode == 1
    assert "disk is full" in err
    assert "Traceback" not in err
    assert newest(store).name == current(store) == before
    assert_whole(store, cli)


@pytest.mark.parametrize("changes", [1, 99])
def test_an_input_that_changes_while_read_is_read_again_or_refused(
    store, tmp_path, cli, monkeypatch, changes
):
    study, seeds, real = (
        write_study(tmp_path, applicants()),
        list(range(changes)),
        caching._fingerprint,
    )

    def then_rewritten(location, readers):
        source = real(location, readers)
        if seeds:
            applicants(seed=seeds.pop() + 1).write_parquet(location)
        return source

    monkeypatch.setattr(caching, "_fingerprint", then_rewritten)
    monkeypatch.setattr(caching, "RETRY_DELAYS", [0] * len(caching.RETRY_DELAYS))
    before, ended = current(store), cli("run", study, "--out", store)
    assert "changed while it was read" in ended.err
    if changes == 1:
        assert ended.code == 0
        stored = pl.read_parquet(newest(store) / "outcomes.parquet")["real_outcome"]
        assert stored.to_list() == applicants(seed=1)["repaid"].to_list()
    else:
        assert (ended.code, newest(store).name) == (1, before)
