"""How often the gate holds back a retraining on like data, and one after a bad join.

.venv/bin/python -m benchmarks.operations.gate [--retrainings 100] [--rows 10000] [--from-features]
"""

import argparse
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.operations.lender import FROM_FEATURES, FROM_SCORE, STUDY, badly_joined, month
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.storing import store_run
from betterworld.schemas.study.loading import load_study
from betterworld.store.guards import store_to_write
from betterworld.store.runs import read_pointer
from betterworld.store.scratch import scratch_folder
from betterworld.store.workspace import Workspace
from betterworld.tasks.gate.stage import gate

A_STORE = 20
"""Retrainings into one store, so that the count does not rest on one milestone's sample."""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--retrainings", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--from-features", action="store_true")
    given = parser.parse_args()
    count, rows = given.retrainings, given.rows
    start, joined = (FROM_FEATURES, "bureau") if given.from_features else (FROM_SCORE, "old_score")
    study, like, shuffled = tomllib.loads(STUDY.format(start=start)), [], []
    for first in range(0, count, A_STORE):
        with TemporaryDirectory() as folder:
            held_back(Path(folder), study, month(count + first, rows))
            for number in range(first, min(first + A_STORE, count)):
                table = month(number, rows)
                if number % 5 == 0:
                    spoiled = badly_joined(table, joined, 0.25)
                    shuffled.append(held_back(Path(folder), study, spoiled, kept=False))
                like.append(held_back(Path(folder), study, table))
    print(f"Held back on like data: {sum(like)} of {len(like)}")
    print(f"Held back with a quarter of {joined} shuffled: {sum(shuffled)} of {len(shuffled)}")


def held_back(folder, keys, table, kept=True):
    """Retrain without Prefect. A run that is not `kept` is judged, and then thrown away."""
    table.write_parquet(path := folder / "table.parquet")
    study = load_study(keys | {"data": keys["data"] | {"path": str(path)}})
    store = store_to_write(folder / "store")
    with scratch_folder(store) as scratch:
        work = Workspace(scratch)
        pipeline = Pipeline(Runner(work), study)
        stages = train_and_audit(pipeline)
        if kept:
            decision = store_run(pipeline, store).manifest.gate
        else:
            decision, _ = gate(work, stages, study, store, read_pointer(store))
    return not decision.passed


if __name__ == "__main__":
    main()
