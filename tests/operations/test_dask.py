"""Real clusters. Parts shrink here, so that a small table has many."""

import os
import signal
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

import betterworld
from benchmarks import lending
from betterworld import BetterworldError
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.schemas.handles import Stage
from betterworld.schemas.study.loading import load_study
from betterworld.store.cache import Cache
from betterworld.store.storage import storage_at
from betterworld.store.workspace import Workspace
from betterworld.tables import parquet
from tests.operations.clusters import cluster_in
from tests.operations.lending import applicants, manifest, write_study
from tests.operations.retraining import retrain

CUSTOM = 'kind = "custom"\nobject = "own.py:correct"'
WATCHED = """
import os
import signal
from contextlib import suppress
from pathlib import Path

def correct(people, p):
    Path(__file__).with_name(f"pid-{os.getpid()}").touch()
    with suppress(FileNotFoundError):
        Path(__file__).with_name(f"kill-{os.getpid()}").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return 0.1 + 0.8 * p
"""


@pytest.fixture(scope="module", autouse=True)
def _small_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", 300)
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with cluster_in(tmp_path_factory.mktemp("cluster"), workers=1) as started:
        yield started


@pytest.fixture(scope="module")
def custom(tmp_path_factory):
    """A study with custom code, and what threads make of it.

    It has two files, whose row groups do not line up with parts, and people with rows in both.
    """
    folder = tmp_path_factory.mktemp("custom")
    table = applicants(2_000).with_columns(person=pl.int_range(2_000) % 900, old=0.5)
    (folder / "in").mkdir()
    table.head(1_250).write_parquet(folder / "in/a.parquet", row_group_size=410)
    table.tail(750).write_parquet(folder / "in/b.parquet", row_group_size=170)
    (folder / "own.py").write_text(WATCHED)
    study = write_study(folder, path="in", kind=CUSTOM, data='id = "person"\nscore = "old"')
    on_threads = trained(study, None, folder / "store")
    assert sum(name.startswith("samples.parquet/") for name in on_threads) == 7
    return study, on_threads


def trained(study, dask, store, warn=pytest.fail):
    """The digest of every file that the stages make."""
    with workspace_on(dask, storage_at(store), warn) as work:
        return train_and_audit(Pipeline(Runner(work), load_study(study))).files


def forbid_reading_here(monkeypatch):
    def opened_for_rows(path, title, coded=None, real=parquet._opened):
        assert coded is None, "The flow's own process read rows of the input."
        return real(path, title)

    monkeypatch.setattr(parquet, "_opened", opened_for_rows)


def test_monitor_keeps_the_same_history_on_a_cluster(cluster, tmp_path):
    retrain(tmp_path / "store", applicants(600).with_row_index("on"), data='time = "on"')
    later = applicants(600, seed=1).with_columns(on=1_000 + pl.int_range(600) % 2)
    for out, dask in ("threads", None), ("cluster", cluster.address):
        betterworld.monitor(tmp_path / "store", later, tmp_path / out, dask=dask)
    first, second = (tmp_path / out / "history.parquet" for out in ("threads", "cluster"))
    assert first.read_bytes() == second.read_bytes()
    assert set(pl.read_parquet(first)["period"]) == {"1000", "1001"}


def test_local_workers_run_custom_code_and_are_gone_afterwards(custom, prefect_server, tmp_path):
    study, on_threads = custom
    before = set(study.parent.glob("pid-*"))
    run = betterworld.run(study, tmp_path, dask=1, progress=False)
    assert on_threads.items() < manifest(run.path)["files"].items()
    (worker,) = set(study.parent.glob("pid-*")) - before
    assert not psutil.pid_exists(int(worker.name[4:]))


def test_a_killed_worker_costs_only_its_parts_and_worse_is_explained(custom, tmp_path, monkeypatch):
    study, on_threads = custom
    forbid_reading_here(monkeypatch)
    with cluster_in(tmp_path, workers=2) as own:
        study.with_name(f"kill-{min(own.client.run(os.getpid).values())}").touch()
        assert trained(study, own.address, tmp_path / "dask") == on_threads
        assert len(own.client.nthreads()) == 1

        store = storage_at(tmp_path / "store")
        with workspace_on(own.address, store, pytest.fail) as work:
            monkeypatch.setattr("betterworld.flows.runtime.cluster.PATIENCE", 0.5)
            with pytest.raises(BetterworldError, match=r"^Every worker of .* has gone"):
                list(work.map(os._exit, [1]))
            own.scheduler.send_signal(signal.SIGKILL)
            monkeypatch.setattr("betterworld.flows.runtime.cluster.PATIENCE", 5)
            with pytest.raises(BetterworldError, match=r"^Lost the scheduler"):
                list(work.map(time.sleep, [0]))

            finished, cache = Stage(files={"a": work.put(b"done")}), Cache(store, work)
            cache.add("key", finished)
            cache.salvage()
        assert Cache(store, Workspace(tmp_path)).fetch("key", Stage) == finished


def test_workers_that_share_no_files_are_sent_their_parts(custom, cluster, monkeypatch):
    # Each process finds its own folder at this path, as if it were on another machine.
    here = "/proc/self/cwd"
    if not os.path.isdir(here):  # noqa: PTH112
        pytest.skip("This needs Linux.")
    (study, on_threads), said = custom, []
    monkeypatch.chdir(study.parent)
    keys = load_study(study).model_dump(mode="json", exclude_none=True)
    keys["data"]["path"] = f"{here}/in"
    assert trained(keys, cluster.address, f"{here}/store", said.append) == on_threads
    assert [line.partition(",")[0] for line in said] == [
        f"1 of 1 Dask workers cannot reach {here}/store",
        f"1 of 1 Dask workers cannot see {here}/in/a.parquet",
    ]


@pytest.mark.parametrize("fault", ["another release on worker", "not installed on the scheduler"])
def test_a_cluster_without_this_release_is_refused_in_a_line(cluster, study, tmp_path, cli, fault):
    def another_release():
        from betterworld.flows.versions import versions

        versions()["code"], sys.aside = getattr(sys, "aside", "another"), versions()["code"]

    def no_package():
        ours = (
            sys.modules.get("betterworld") if hasattr(sys, "aside") else __import__("betterworld")
        )
        sys.modules["betterworld"], sys.aside = getattr(sys, "aside", None), ours

    def swap():
        """Put the fault in, or take it out again."""
        if "worker" in fault:
            cluster.client.run(another_release)
        else:
            cluster.client.run_on_scheduler(no_package)

    swap()
    try:
        ended = cli("run", study, "--out", tmp_path / "store", "--dask", cluster.address)
    finally:
        swap()
    assert ended.code == 1
    assert f"betterworld is {fault}" in ended.err.splitlines()[-1]
    assert not (tmp_path / "store").exists()


def test_workers_score_their_own_stretches_into_a_file_or_a_folder(
    cluster, store, tmp_path, cli, monkeypatch
):
    table = applicants(2_000).with_columns(
        region=pl.when(pl.int_range(2_000) % 400 > 0).then("region").otherwise(pl.lit("moon"))
    )
    table.write_parquet(tmp_path / "new.parquet", row_group_size=410)
    table.write_csv(tmp_path / "new.csv")

    def scored(source, out, *more):
        ended = cli("score", store, tmp_path / source, "--out", f"{tmp_path}/{out}", *more)
        assert ended.out.startswith("Scored 2,000 rows")
        assert '"moon" (5)' in ended.err
        return tmp_path / out

    file, folder = scored("new.parquet", "a.parquet"), scored("new.parquet", "a/")
    assert pl.read_parquet(folder / "part-*.parquet").equals(pl.read_parquet(file))
    forbid_reading_here(monkeypatch)
    for source in ("new.parquet", "new.csv"):
        on_dask = scored(source, "b.parquet", "--dask", cluster.address)
        assert on_dask.read_bytes() == file.read_bytes()
    on_dask = scored("new.parquet", "b/", "--dask", cluster.address)
    files = [{p.name: p.read_bytes() for p in each.iterdir()} for each in (folder, on_dask)]
    assert files[0] == files[1]
    assert sorted(files[0]) == ["_SUCCESS", *(f"part-00000{n}.parquet" for n in range(7))]

    again = cli("score", store, tmp_path / "new.csv", "--out", f"{folder}/")
    assert (again.code, "not a new or empty folder" in again.err) == (2, True)


def test_a_workers_bad_cells_are_counted_over_the_whole_table(cluster, store, tmp_path, cli):
    endless = pl.when(pl.int_range(2_000) % 400 > 0).then("income").otherwise(float("inf"))
    table, out = tmp_path / "new.parquet", f"{tmp_path}/scores/"
    applicants(2_000).with_columns(income=endless).write_parquet(table, row_group_size=410)
    ended = cli("score", store, table, "--out", out, "--dask", cluster.address)
    assert (ended.code, "something else in 5 rows" in ended.err) == (2, True)
    assert not (tmp_path / "scores").exists()


def test_an_audit_on_a_cluster_is_that_on_threads(cluster, tmp_path, monkeypatch):
    table = applicants(900).with_columns(old=1 / (1 + (-pl.col("income")).exp()))
    study = write_study(tmp_path, table, kind='kind = "identity"')
    on_threads = betterworld.audit(study, "old").tables
    forbid_reading_here(monkeypatch)
    on_dask = betterworld.audit(study, "old", dask=cluster.address).tables
    assert all(on_dask[name].equals(table) for name, table in on_threads.items())


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_the_manuals_lender_gets_the_same_bytes_from_every_command(
    cluster, prefect_server, tmp_path
):
    page = (Path(__file__).parents[2] / "docs/lending.md").read_text("utf-8")
    (study := tmp_path / "study.toml").write_text(page.split("```")[1].removeprefix("toml"))
    first, later = (
        lending.applicants(900, seed, known=200, base=3)
        .select("tenure", "^p_.*$", "reported", "points", "repaid")
        .with_columns(repaid=pl.when(pl.col("points") > 670).then("repaid"))
        for seed in (0, 1)
    )
    first.write_parquet(tmp_path / "applicants.parquet")
    run = betterworld.run(study, tmp_path / "store", progress=False)
    assert run.certificate.alpha < 0.05
    on_dask = trained(study, cluster.address, tmp_path / "other")
    assert on_dask.items() < manifest(run.path)["files"].items()

    def tables(dask, out):
        betterworld.audit(study, "points", out / "audit", dask=dask)
        betterworld.monitor(tmp_path / "store", later, out / "monitor", dask=dask)
        betterworld.sweep(study, {"seed": [1]}, out / "sweep", dask=dask, progress=False)
        betterworld.search(study, 0.95, out / "search", dask=dask, progress=False)
        return {file.relative_to(out): file.read_bytes() for file in out.glob("*/**/*.parquet")}

    on_threads = tables(None, tmp_path / "threads")
    assert {file.parts[0] for file in on_threads} == {"audit", "monitor", "sweep", "search"}
    assert tables(cluster.address, tmp_path / "dask") == on_threads


def test_a_cluster_that_is_neither_a_count_nor_an_address_is_bad_input(study, tmp_path, cli):
    for cluster in ("0", "many"):
        assert cli("run", study, "--out", tmp_path / "store", "--dask", cluster).code == 2
