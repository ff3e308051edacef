import shutil
from pathlib import Path

import polars as pl
import pytest

import betterworld
from betterworld.flows.runtime import caching
from tests.operations.lending import (
    STAGES,
    applicants,
    computed,
    contents,
    manifest,
    newest,
    start,
    write_study,
)

FLAKY = """
from pathlib import Path

def correct(people, p):
    calls = Path(__file__).with_name("calls")
    calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
    if len(calls.read_text()) <= {failures}:
        raise {error}("not just now")
    return {lift} + 0.8 * p
"""


def run(study, store):
    return betterworld.run(study, store, progress=False)


def custom(folder, failures=0, error="OSError", lift=0.1):
    study = write_study(folder, applicants(), kind='kind = "custom"\nobject = "own.py:correct"')
    (folder / "own.py").write_text(FLAKY.format(failures=failures, error=error, lift=lift))
    return study


def test_a_new_process_takes_every_stage_from_the_cache_and_stores_none_twice(study, store):
    first = newest(store)
    process = start("run", study, "--out", store)
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert newest(store) != first
    assert list(manifest(newest(store))["stages"]) == list(STAGES)
    assert computed(newest(store)) == []
    after_the_stages = {"report.html", "audit/drift.parquet", "audit/findings.parquet"}
    for name in manifest(first)["files"].keys() - after_the_stages:
        assert (first / name).samefile(newest(store) / name)


def test_a_new_alpha_reruns_only_the_stages_from_fit_on(study, store, tmp_path):
    table = study.with_name("table.parquet")
    edited = write_study(tmp_path, path=table, more="[calibration]\nalpha = 0.1")
    assert computed(run(edited, store).path) == ["fit", "scores", "audit"]


def test_a_moved_table_and_a_new_gate_rerun_only_ingest(store, tmp_path):
    first = newest(store)
    moved = write_study(tmp_path, applicants(), more="[gate]\nmax_rows_lost = 0.1")
    result = run(moved, store)
    assert computed(result.path) == ["ingest"]
    assert (first / "outcomes.parquet").samefile(Path(result.path) / "outcomes.parquet")


def test_changed_content_under_the_same_name_is_never_served_stale(store, tmp_path):
    study = write_study(tmp_path, applicants())
    run(study, store)
    flipped = applicants().with_columns(repaid=pl.col("repaid").reverse())
    flipped.write_parquet(tmp_path / "table.parquet")
    result = run(study, store)
    assert computed(result.path) == list(STAGES)
    stored = pl.read_parquet(f"{result.path}/outcomes.parquet")
    assert stored["real_outcome"].to_list() == flipped["repaid"].to_list()


def test_a_change_to_our_own_code_reruns_every_stage_to_the_same_bytes(study, store, tmp_path):
    first = newest(store)
    package = shutil.copytree(Path(betterworld.__file__).parent, tmp_path / "copy" / "betterworld")
    with (package / "core" / "arrays.py").open("a") as helper:
        helper.write("# An edit far from any task.\n")
    process = start("run", study, "--out", store, cold=True, cwd=package.parent)
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert computed(newest(store)) == list(STAGES)
    before, after = manifest(first)["files"], manifest(newest(store))["files"]
    differing = {name for name in before if before[name] != after[name]}
    assert differing == {"report.html", "audit/drift.parquet"}


def test_a_deleted_or_truncated_stage_is_rebuilt_and_runs_that_shared_it_are_mended(
    study, store, cli
):
    files = manifest(newest(store))["files"]
    (store / "cache/objects" / files["partition.parquet"]).unlink()
    (store / "cache/objects" / files["samples.parquet"]).write_bytes(b"PAR1")
    assert cli("verify", store).code == 4
    result = run(study, store)
    assert computed(result.path) == ["partition", "generate"]
    assert result.published
    assert cli("verify", store).code == 0


def test_a_damaged_record_is_a_miss(study, store):
    for record in (store / "cache/stages").iterdir():
        record.write_bytes(record.read_bytes().replace(b"3000", b"3001"))
    result = run(study, store)
    assert "ingest" in computed(result.path)
    assert manifest(result.path)["stages"]["ingest"]["facts"]["rows"] == 3_000


def test_a_transient_failure_is_retried_and_edited_custom_code_is_not_served_stale(
    prefect_server, tmp_path, monkeypatch
):
    monkeypatch.setitem(caching._RETRIED, "retry_delay_seconds", 0)
    first = run(custom(tmp_path, failures=2), tmp_path / "store")
    assert first.published
    second = run(custom(tmp_path, lift=0.2), tmp_path / "store")
    before, after = (pl.read_parquet(f"{r.path}/samples.parquet") for r in (first, second))
    assert (after - before)["better_probability"].to_numpy() == pytest.approx(0.1)


def test_bad_input_is_not_retried_and_leaves_the_store_as_it_was(store, tmp_path, cli):
    before = contents(store)
    ended = cli("run", custom(tmp_path, failures=9, error="ValueError"), "--out", store)
    assert ended.code == 2
    assert "own.py" in ended.err
    assert (tmp_path / "calls").read_text() == "x"
    assert contents(store) == before


def test_a_refused_run_creates_no_store(prefect_server, tmp_path, cli):
    study = write_study(tmp_path, applicants().drop("repaid"))
    assert cli("run", study, "--out", tmp_path / "new" / "store").code == 2
    write_study(tmp_path, applicants(), kind='kind = "capped_boost"\namount = 0.2')
    assert cli("run", study, "--out", tmp_path / "new" / "store").code == 3
    assert not (tmp_path / "new").exists()
