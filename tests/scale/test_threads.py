import os
import subprocess
import sys
import time

import pytest

from betterworld.flows.runtime.cluster import cluster_at
from betterworld.store.workspace import Workspace
from betterworld.threads import cpu_limit, in_threads, lightgbm_threads

COUNT = """
import os, threading, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from betterworld.threads import in_threads, lightgbm_threads
used = set(in_threads(lambda _: time.sleep(0.01) or threading.get_ident(), range(8)))
print(len(used), lightgbm_threads())
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="This needs Linux.")
def test_a_process_that_may_use_one_processor_runs_one_thread():
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("POLARS_", "OMP_"))}
    found = subprocess.check_output([sys.executable, "-c", COUNT], env=settings, text=True)
    assert found.split() == ["1", "1"]


def test_local_dask_workers_leave_this_process_its_threads(tmp_path, monkeypatch):
    def thread_settings():
        return {name: value for name, value in os.environ.items() if name.endswith("_THREADS")}

    for name in thread_settings():
        monkeypatch.delenv(name)
    with cluster_at("1", tmp_path):
        assert "OMP_NUM_THREADS" not in os.environ
        assert lightgbm_threads() == cpu_limit()
    assert not thread_settings()


@pytest.mark.parametrize("items", [1, 16, 17, 300])
def test_a_total_takes_each_item_once_and_in_order(items, tmp_path):
    assert Workspace(tmp_path).total(lambda item: [item], range(items)) == list(range(items))


def test_a_pass_may_hold_another_and_a_failed_one_leaves_nothing_running():
    assert list(in_threads(lambda n: sum(in_threads(abs, range(n))), range(6))) == [
        0,
        0,
        1,
        3,
        6,
        10,
    ]
    begun, ended = [], []

    def work(item):
        begun.append(item)
        time.sleep(0.05 * item)
        ended.append(item)
        return 1 / item

    with pytest.raises(ZeroDivisionError):
        list(in_threads(work, range(20)))
    assert sorted(begun) == sorted(ended) != list(range(20))
