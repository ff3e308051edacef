import os
import subprocess
import sys

import pytest

from betterworld.store.workspace import Workspace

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


@pytest.mark.parametrize("items", [1, 16, 17, 300])
def test_a_total_takes_each_item_once_and_in_order(items, tmp_path):
    assert Workspace(tmp_path).total(lambda item: [item], range(items)) == list(range(items))
