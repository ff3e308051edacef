"""Set betterworld beside MCGrad, textbook patching and LightGBM, on the same rows in one run.

    .venv/bin/python -m benchmarks.compare [--quick] [--peers PYTHON] [--picture FILE.svg]

The first run installs the peers into benchmarks/.peers, which takes several GB.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm  # noqa: F401  (imported here so that, as for the peers, it is not timed)
import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import worlds
from benchmarks.picture import draw
from betterworld.flows.pipeline import Pipeline, Runner
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace

HERE = Path(__file__).parent
PEERS = {
    "score": {"mcgrad": "MCGrad", "patching": "Textbook patching"},
    "features": {"boosted": "LightGBM"},
}
TEST_ROWS = 300_000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    parser.add_argument("--peers", type=Path, help="a Python that has mcgrad 0.1.5 and pyarrow")
    parser.add_argument("--picture", type=Path, help="write the results as an SVG picture")
    options = parser.parse_args()
    python, scale = options.peers or peers_python(), 10 if options.quick else 1
    cases = [("pairwise", "score", 400_000)]
    cases += [(w, start, 100_000) for start in PEERS for w in (*worlds.WORLDS, "adult")]
    results = []
    print("| World | From | Rows | Method | Fit, s | RMSE | Worst cohort |\n" + "|---" * 7 + "|")
    for world, start, rows in cases:
        for result in compare(world, start, rows // scale, python):
            results.append(result)
            line = "| {world} | {start} | {rows:,} | {method} | {seconds:.2f} | {rmse:.4f} | "
            print((line + "{worst_cohort:.4f} |").format(**result), flush=True)
    if options.picture:
        options.picture.write_text(draw(results))


def peers_python():
    python = HERE / ".peers" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "mcgrad==0.1.5", "pyarrow"], check=True)
    return python


def compare(world, start, rows, python):
    """Every method learns from the rows that our partition puts in training."""
    table = adult() if world == "adult" else worlds.population(world, rows * 4 // 3).drop("truth")
    cohorts = ["sex", "race", "age_band"] if world == "adult" else list(worlds.TRAITS)
    group = cohorts[0]
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.write_parquet(folder / "table.parquet")
        keys = worlds.study(str(folder / "table.parquet"), from_score=start == "score")
        keys["transformation"]["by"], keys["cohorts"]["columns"] = [group], cohorts
        scorer, trained, seconds = ours(keys, folder)
        train = table.filter(trained)
        rates = worlds.rates(train, group, "outcome")
        if world == "adult":
            # Nobody knows Adult's probabilities, so its errors include the outcomes' own noise.
            test = table.filter(~trained)
            truth = worlds.with_parity(test[group], test["outcome"].to_numpy(), rates)
        else:
            test = worlds.population(world, TEST_ROWS, draw=1)
            truth = worlds.better_truth(test)

        def result(method, seconds, score):
            case = {"world": world, "start": start, "rows": len(train), "method": method}
            return case | {"seconds": seconds} | worlds.errors(test, score, truth, cohorts)

        yield result("betterworld", seconds, scorer.score(test)["better_world_score"].to_numpy())
        features = [column for column in table.columns if column not in ("outcome", "old_score")]
        (folder / "task.json").write_text(json.dumps({"features": features, "cohorts": cohorts}))
        train.write_parquet(folder / "train.parquet")
        test.write_parquet(folder / "test.parquet")
        for method, title in PEERS[start].items():
            command = [python, "-P", HERE / "peers.py", folder, method]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            score = worlds.with_parity(test[group], np.load(folder / f"{method}.npy"), rates)
            yield result(title, float(printed.split()[-1]), score)


def ours(keys, folder):
    """The whole fit stage is timed: reading its Parquet, fitting, and writing the model."""
    work = Workspace(folder)
    pipeline = Pipeline(Runner(work), load_study(keys))
    split = pl.read_parquet(work.part_paths(pipeline.partition.files, "partition.parquet"))
    scorer = Scorer(read_model(partial(work.read, pipeline.fit)))
    return scorer, split["split"] == "train", pipeline.records["fit"].seconds


def adult():
    """With a points card, of the kind that is made by hand, as its existing score."""
    people = pl.read_parquet(files("betterworld.data") / "adult.parquet")
    married = people["marital_status"] == "Married-civ-spouse"
    points = 0.35 * people["education_num"] + 0.03 * people["hours_per_week"] + 2.2 * married
    return people.drop("fnlwgt", "income").with_columns(
        age_band=pl.Series(np.digitize(people["age"], [28, 37, 48])).cast(pl.String),
        old_score=expit(points.to_numpy() - 7.5),
        outcome=(people["income"] == ">50K").cast(pl.Int8),
    )


if __name__ == "__main__":
    main()
