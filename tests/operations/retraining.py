"""Retraining into a store with the plain runner, for tests that need many runs and no Prefect."""

import numpy as np
import polars as pl

from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.storing import store_run
from betterworld.schemas.study.loading import load_study
from betterworld.store.guards import store_to_write
from betterworld.store.scratch import scratch_folder
from betterworld.store.workspace import Workspace
from tests.operations.lending import write_study

FROM_SCORE = 'score = "old"\nignore = ["income"]'


def retrain(store, table, **keys):
    """Write a study beside the store, run it, and return the run's manifest."""
    study = load_study(write_study(store.parent, table, **keys))
    storage = store_to_write(store)
    with scratch_folder(storage) as folder:
        work = Workspace(folder)
        pipeline = Pipeline(Runner(work), study)
        train_and_audit(pipeline)
        return store_run(pipeline, storage).manifest


def scored(table):
    """With a lender's own score, which knows income and not the group."""
    return table.with_columns(old=1 / (1 + (0.3 - pl.col("income")).exp()))


def shuffled(table, column, share, where=True):
    """What a bad join does: some rows get one another's values."""
    random = np.random.default_rng(0)
    chosen = table.with_columns(chosen=where)["chosen"].to_numpy()
    rows = np.flatnonzero(chosen & (random.random(table.height) < share))
    values = table[column].to_numpy().copy()
    values[rows] = values[random.permutation(rows)]
    return table.with_columns(pl.Series(column, values))


def drift_of(store, manifest):
    return pl.read_parquet(store / "runs" / manifest.run / "audit/drift.parquet")
