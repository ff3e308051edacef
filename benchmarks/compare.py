"""Set betterworld beside LightGBM, CatBoost, MCGrad and others, on worlds and on real tables.

    .venv/bin/python -m benchmarks.compare [--tables FOLDER] [--draws N] [--suites NAME...]

The first run installs the peers into benchmarks/.peers, which takes several GB. Their predictions
are kept in --work, so a second run repeats only ours.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm  # noqa: F401  (imported here so that, as for the peers, it is not timed)
import numpy as np
import polars as pl

from benchmarks import families, measures, worlds
from benchmarks.cases import table_cases, world_case
from benchmarks.summary import summary
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace

HERE = Path(__file__).parent
TITLES = {
    "boosted": "LightGBM",
    "cat": "CatBoost",
    "pairs": "Pair dummies",
    "mcgrad": "MCGrad",
    "mcgrad_cohorts": "MCGrad, cohorts",
    "patching": "Patching",
}
SUITES = {
    "small": (20_000, [*families.FAMILIES, "pairwise", "pockets"]),
    "large": (100_000, [*families.FAMILIES, *worlds.WORLDS]),
}
"""The training rows and the worlds of each simulated suite."""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tables", type=Path, help="a folder of real tables, and studies of them")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--suites", nargs="+", choices=["tables", *SUITES], help="by default, all")
    parser.add_argument("--work", type=Path, default=HERE / ".cases")
    parser.add_argument(
        "--peers", type=Path, help="a Python with mcgrad 0.1.5, catboost and pyarrow"
    )
    options = parser.parse_args()
    found = list(
        cases(options.suites or ["tables", *SUITES], options.work, options.tables, options.draws)
    )
    python = options.peers or peers_python("mcgrad==0.1.5", "catboost", "pyarrow")
    command = [python, "-P", HERE / "peers.py", *(c.folder for c in found)]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    results = pl.DataFrame(
        [row for case in found for row in measured(case)], infer_schema_length=None
    )
    results.write_csv(options.work / "results.csv")
    print(summary(results))


def peers_python(*wanted):
    python = HERE / ".peers" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
    return python


def cases(suites, work, tables, draws):
    if "tables" in suites:
        yield from table_cases(work, tables, draws)
    for suite, (rows, names) in SUITES.items():
        for name in names if suite in suites else ():
            for number in range(draws):
                yield world_case(work, suite, name, number, rows, every_peer=suite == "small")


def measured(case):
    """A row of results for each method and start, ours and the peers'."""
    task, train, test = case.load()
    truth = test["truth" if "truth" in test.columns else "outcome"].to_numpy()
    unlisted = [name for name in task["features"] if name not in task["cohorts"]]

    def row(method, start, score, seconds):
        return {
            **{"suite": case.suite, "name": case.name, "draw": case.draw, "rows": len(train)},
            **{"start": start or "features", "method": method, "seconds": float(seconds)},
            "error": (measures.rmse if "truth" in test.columns else measures.log_loss)(
                score, truth
            ),
            "cohort": measures.worst_cohort(test, task["bands"], score, truth),
            "slice": measures.worst_slice(test, unlisted, score, truth),
        }

    for start in (None, *task["scores"]):
        yield row("betterworld", start, *ours(task, train, test, start, refine=True))
    if task["scores"]:
        yield row("Unrefined", "logistic", *ours(task, train, test, "logistic", refine=False))
    for method, start in task["methods"]:
        saved = np.load(case.folder / f"{method}-{start or 'features'}.npz")
        yield row(TITLES[method], start, saved["score"], saved["seconds"])


def ours(task, train, test, score, refine):
    """The test rows' scores, and the processor time of the predictor and fit stages, from their
    reading of Parquet to their writing of the model."""
    with TemporaryDirectory() as name:
        work, path = Workspace(Path(name)), Path(name) / "table.parquet"
        train.select(*task["features"], *filter(None, [score]), "outcome", "person").write_parquet(
            path
        )
        study = load_study(
            {
                "data": {"path": str(path), "outcome": "outcome", "id": "person", "score": score},
                "transformation": {"kind": "identity"},
                "cohorts": {"columns": task["cohorts"]},
                "model": {"refine": refine},
            }
        )
        pipeline = Pipeline(Runner(work), study)
        pipeline.ingest()
        pipeline.check()
        # The test rows are kept apart already, so there is no holdout.
        pipeline.partition(holdout=0)
        pipeline.learn()
        pipeline.generate()
        started = time.process_time()
        pipeline.predictor()
        fitted = pipeline.fit()
        seconds = time.process_time() - started
        scorer = Scorer(read_model(partial(work.read, fitted)))
    with warnings.catch_warnings(action="ignore"):
        return scorer.score(test)["better_world_score"].to_numpy(), seconds


if __name__ == "__main__":
    main()
