import json
import subprocess
import sys

import polars as pl
import pytest
from scipy.special import expit

from tests.operations.lending import manifest, newest


def test_a_kind_that_is_added_in_one_module_trains_stores_scores_and_is_monitored(
    request, tmp_path
):
    # In a process of its own, so that no other test meets the new kind.
    program = [sys.executable, "-m", "tests.transformations.new_kind", tmp_path]
    subprocess.run(program, cwd=request.config.rootpath, check=True)

    run = newest(tmp_path / "store")
    assert manifest(run)["gate"]["passed"]
    stored = json.loads((run / "model/model.json").read_bytes())["model"]["correction"]
    # The groups repay at 0.50 and 0.34. Their gap from 2,000 rows has a standard error of 0.022.
    assert (stored["kind"], stored["gaps"]) == ("tapered", pytest.approx([0, 0.16], abs=0.07))
    lifted = pl.read_parquet(tmp_path / "scores").filter(group="b")
    real, low = (
        lifted["real_world_score"].to_numpy(),
        stored["gaps"][1] * expit(-lifted["income"].to_numpy()),
    )
    assert lifted["better_world_score"].to_numpy() == pytest.approx(low + (1 - low) * real)
    watched = manifest(tmp_path / "watch")
    assert (watched["passed"], watched["stages"]["audit"]["facts"]["rows"]) == (True, 3_000)
