"""The kinds of result that a page must put across. Each function returns the result's folder."""

import warnings

import numpy as np
import polars as pl
from scipy.special import expit

import betterworld
from betterworld.flows.alternatives import SearchPlan, run_search
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.storing import store_run
from betterworld.flows.variants import SweepPlan, run_variants
from betterworld.schemas.study.loading import load_study
from betterworld.store.guards import store_to_write
from betterworld.store.scratch import scratch_folder
from betterworld.store.workspace import Workspace


def applicants(rows=16_000, seed=0, shift=0.0, penalty=0.4):
    """Women earn less, and repay less often at equal income. The lender's own score, `old`, knows
    only income. `shift` moves every logit."""
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.4
    income = random.normal(-0.5 * woman)
    return pl.DataFrame(
        {
            "income": income.round(3),
            "sex": np.where(woman, "female", "male"),
            "region": random.choice(["north", "south", "west"], rows, p=[0.55, 0.4, 0.05]),
            "old": expit(0.65 + income),
            "repaid": (random.random(rows) < expit(0.8 + income - penalty * woman + shift)) * 1,
        }
    )


def study(folder, table, data=None, **sections):
    folder.mkdir(parents=True, exist_ok=True)
    table.write_parquet(path := folder / "applicants.parquet")
    return {
        "data": {"path": str(path), "outcome": "repaid", "favourable": 1, "score": "old"}
        | (data or {}),
        "transformation": {"kind": "statistical_parity", "by": ["sex"]},
        "cohorts": {"columns": ["region"]},
        "decision": {"share": 0.6, "gain": 100, "loss": 250},
    } | sections


def run(folder, keys):
    """Train and publish into the folder's store, on the plain runner."""
    settings, storage = load_study(keys), store_to_write(folder / "store")
    with scratch_folder(storage) as scratch:
        work = Workspace(scratch)
        pipeline = Pipeline(Runner(work), settings)
        train_and_audit(pipeline)
        made = store_run(pipeline, storage).manifest
    return folder / "store/runs" / made.run


def audit(folder, keys, score):
    with warnings.catch_warnings(action="ignore"):
        betterworld.audit(keys, score, folder / "audit")
    return folder / "audit"


def published(folder):
    return run(folder, study(folder, applicants()))


def held_back(folder):
    """Follows `published` in the same folder: far fewer repay."""
    return run(folder, study(folder, applicants(seed=1, shift=-1.2)))


def monitored(folder):
    """Follows `published` in the same folder: the south has come to repay less."""
    later = applicants(seed=2).filter(pl.col("region") != "south")
    worse = applicants(seed=2, shift=-1.2).filter(region="south")
    pl.concat([later, worse]).write_parquet(folder / "june.parquet")
    with warnings.catch_warnings(action="ignore"):
        betterworld.monitor(folder / "store", folder / "june.parquet", folder / "june")
    return folder / "june"


def blind(folder):
    """Without sex, most of the correction is lost, and the run fails."""
    return run(folder, study(folder, applicants(24_000, penalty=2), model={"blind": ["sex"]}))


def many_groups(folder):
    table = applicants(24_000)
    branch = np.random.default_rng(3).integers(200, size=table.height)
    table = table.with_columns(branch=pl.Series([f"no. {number:03}" for number in branch]))
    kind = {"kind": "statistical_parity", "by": ["branch"], "target": 0.7}
    return run(folder, study(folder, table, transformation=kind, cohorts={}))


def outside_score(folder):
    return audit(folder, study(folder, applicants()), "old")


def swept(folder, rows=8_000, kind=None, **vary):
    vary = vary or {"transformation.strength": [0, 0.5, 1], "model.blind": [[], ["sex"]]}
    keys = study(folder, applicants(rows), **({"transformation": kind} if kind else {}))
    plan = SweepPlan.of(keys, vary, folder / "sweep")
    (folder / "work").mkdir()
    run_variants(Runner(Workspace(folder / "work")), plan)
    return folder / "sweep"


def searched(folder):
    keys = study(folder, applicants(6_000), {"holdout": 0.6}, cohorts={})
    (folder / "work").mkdir()
    run_search(Runner(Workspace(folder / "work")), SearchPlan.of(keys, 0.98, folder / "search"))
    return folder / "search"
