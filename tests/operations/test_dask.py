import psutil

import betterworld
from betterworld.tables.part_size import part_rows
from tests.operations.lending import applicants, manifest, write_study

WATCHED = """
import os
from pathlib import Path

def correct(people, p):
    Path(__file__).with_name(f"pid-{os.getpid()}").touch()
    return 0.1 + 0.8 * p
"""


def test_two_dask_workers_give_the_bytes_that_threads_give(prefect_server, tmp_path):
    table = applicants(2 * part_rows(4) + 1_000)
    kind = 'kind = "custom"\nobject = "own.py:correct"'
    study = write_study(tmp_path, table, kind=kind)
    (tmp_path / "own.py").write_text(WATCHED)
    on_threads = betterworld.run(study, tmp_path / "threads", progress=False)
    assert len(list(tmp_path.glob("pid-*"))) == 1
    on_dask = betterworld.run(study, tmp_path / "dask", dask=2, progress=False)
    pids = [int(path.name[4:]) for path in tmp_path.glob("pid-*")]
    assert len(pids) == 3
    assert [pid for pid in pids if psutil.pid_exists(pid)] == [psutil.Process().pid]

    first, second = (manifest(run.path)["files"] for run in (on_threads, on_dask))
    assert sum(name.startswith("samples.parquet/") for name in first) == 3
    del first["report.html"], second["report.html"]
    assert first == second


def test_a_cluster_that_is_neither_a_count_nor_an_address_is_bad_input(study, tmp_path, cli):
    for cluster in ("0", "many"):
        assert cli("run", study, "--out", tmp_path / "store", "--dask", cluster).code == 2
