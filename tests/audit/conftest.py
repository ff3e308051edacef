import numpy as np
import polars as pl
import pytest

import betterworld
from tests.audit.scored import coins

HOSTILE = "<script>console.error('run')</script><img src=x onerror=\"console.error(1)\">{{ 7*7 }}"


@pytest.fixture(scope="session")
def people():
    """Group b's chances are halved. `declared` is the true score once they are mapped back up."""
    rng, rows = np.random.default_rng(0), 12_000
    group, truth = rng.choice(["a", "b"], rows), rng.uniform(0.2, 0.8, rows)
    truth = np.where(group == "b", truth / 2, truth)
    return pl.DataFrame(
        {
            "group": group,
            HOSTILE: rng.choice([HOSTILE, "plain"], rows),
            "x": rng.normal(size=rows),
            "recorded": truth,
            "declared": np.where(group == "b", 0.3 + 0.7 * truth, truth),
            "outcome": coins(rng, truth).astype(int),
        }
    )


@pytest.fixture(scope="session")
def study(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "people.parquet"
    people.write_parquet(path)
    return {
        "data": {"path": str(path), "outcome": "outcome", "favourable": 1},
        "transformation": {
            "kind": "affine",
            "where": {"group": "b"},
            "intercept": 0.3,
            "slope": 0.7,
        },
        "cohorts": {"columns": [HOSTILE]},
    }


@pytest.fixture(scope="session")
def uncorrected(study, tmp_path_factory):
    """The folder and the result of auditing a score that ignores the correction."""
    folder = tmp_path_factory.mktemp("audit")
    return folder, betterworld.audit(study, "recorded", folder)
