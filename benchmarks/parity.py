"""Distribution parity and selection parity on real tables, alone and beside their peers.

    .venv/bin/python -m benchmarks.parity [--tables FOLDER] [--draws N]

The first run installs Fairlearn and OxonFair into benchmarks/.peers. Their selections are kept in
--work, so a second run repeats only ours. Three quarters of a table train, and the rest test.
"""

import argparse
import json
import os
import subprocess
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm  # noqa: F401  (imported here so that, as for the peers, it is not timed)
import numpy as np
import polars as pl

from benchmarks.cases import table_cases
from benchmarks.compare import HERE, peers_python
from betterworld.flows.pipeline import Pipeline, train
from betterworld.flows.runner import Runner, SharingRunner
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import codebook_of

SHARES = {"adult": 0.24, "taiwan": 0.7, "students": 0.5}


class Trial:
    """One draw of one table. Its studies share every stage that they can."""

    def __init__(self, case, folder):
        self.task = json.loads((case.folder / "task.json").read_text())
        people = pl.read_parquet(case.folder / "people.parquet")
        self.path, self.test = folder / "table.parquet", people.filter(split="test")
        training = people.filter(pl.col("split") != "test")
        training.select(*self.task["features"], "outcome").write_parquet(self.path)
        self.by, self.work = self.task["cohorts"][0], Workspace(folder)
        self.runner, self.seconds = SharingRunner(self.work, Runner(self.work)), {}

    def scores(self, kind, share=0.5, blind=False, by=None, **keys):
        """The test rows' real-world and better-world scores, and their groups."""
        by = by or self.by
        study = {
            "data": {"path": str(self.path), "outcome": "outcome", "favourable": 1},
            "transformation": {"kind": kind, "by": [by], **keys},
            "cohorts": {"columns": self.task["cohorts"]},
            "model": {"blind": [by] * blind},
            "decision": {"share": share},
        }
        pipeline = Pipeline(self.runner, load_study(study))
        codebook = codebook_of(self.work, pipeline.ingest())
        started = time.process_time()
        pipeline.check()
        pipeline.partition(holdout=0)
        saved = read_model(partial(self.work.read, train(pipeline)))
        # Only the first fit, blind or not, is a whole one.
        self.seconds.setdefault(blind, time.process_time() - started)
        scores = Scorer(saved).score(self.test)
        groups = pipeline.study.transformation.groups(codebook)
        real, better = (scores[f"{world}_world_score"].to_numpy() for world in ("real", "better"))
        return real, better, groups.assign(self.test)


def selected(score, share):
    """The highest scores, with the last person in part, so that the share is exact."""
    rank = np.argsort(np.argsort(-score, kind="stable"))
    return np.clip(share * len(score) - rank, 0, 1)


def rates(chosen, group):
    return np.bincount(group, chosen) / np.bincount(group)


def impact_ratio(chosen, group):
    return rates(chosen, group).min() / rates(chosen, group).max()


def reach(trial, name):
    """What each kind does to the impact ratio, and to the favourable outcomes selected."""
    outcome, share = trial.test["outcome"].to_numpy(), SHARES[name]

    def row(what, asked, share, real, better, group, measure=impact_ratio):
        before, after = selected(real, share), selected(better, share)
        figures = {"before": measure(before, group), "after": measure(after, group)}
        cost = np.average(outcome, weights=after) - np.average(outcome, weights=before)
        return {
            "table": name,
            "what": what,
            "asked": asked,
            "share": share,
            **figures,
            "cost": cost,
        }

    for blind in (False, True):
        for ratio in (0.95, 0.8):
            scores = trial.scores("selection_parity", share, blind, ratio=ratio)
            yield row("selection" + ", blind" * blind, ratio, share, *scores)
    real, better, group = scores = trial.scores("distribution_parity")
    lower = rates(outcome, group).argmin()

    def of_lower(chosen, group):
        return rates(chosen, group)[lower] / rates(chosen, group)[1 - lower]

    order = np.lexsort((real, group))
    kept = (np.diff(better[order]) >= 0)[np.diff(group[order]) == 0].all()
    for each in (0.1, 0.5, 0.9):
        yield row("distribution" + ", out of order" * (not kept), 1.0, each, *scores, of_lower)
    if name == "adult":
        for blind in (False, True):
            scores = trial.scores("selection_parity", share, blind, "age", ratio=0.8)
            yield row("four ages" + ", blind" * blind, 0.8, share, *scores)


def beside_peers(trial, case):
    """Favourable outcomes among those selected, at each peer's own share and ratio.

    We ask for the ratio that the peer got on the test rows. Ours there differs from it by chance,
    so our shifts are then scaled until the two are equal. That reads no outcome.
    """
    outcome = trial.test["outcome"].to_numpy()
    group = np.unique(trial.test[trial.by], return_inverse=True)[1]
    lower = rates(outcome, group).argmin()

    def of_lower(chosen):
        return rates(chosen, group)[lower] / rates(chosen, group)[1 - lower]

    for file in sorted(case.folder.glob("*.npz")):
        peer, blind = np.load(file), "blind" in file.stem
        theirs = peer["selected"]
        share, goal = float(theirs.mean()), float(impact_ratio(theirs, group))
        real, better, _ = trial.scores("selection_parity", share, blind, ratio=goal)

        def ours(scale, real=real, better=better, share=share):
            return selected(real + scale * (better - real), share)

        if of_lower(ours(4)) < goal:
            # The training rows met the goal, or nearly, so the shifts are too small to scale.
            real, better, _ = trial.scores("selection_parity", share, blind, ratio=1.0)
        tried = (ours(scale, real, better) for scale in np.linspace(0, 4, 801))
        chosen = next((each for each in tried if of_lower(each) >= goal), ours(1, real, better))
        precision = np.average(outcome, weights=theirs)
        yield {
            **{"table": case.name, "peer": file.stem, "share": share, "ratio": goal},
            "our ratio": impact_ratio(chosen, group),
            "theirs": precision,
            "gain": np.average(outcome, weights=chosen) - precision,
            "time": trial.seconds[blind] / peer["seconds"] if "Gradient" in file.stem else None,
        }


def means(rows, *keys, spread):
    error = (pl.col(spread).std() / pl.len().sqrt()).alias(f"{spread} ±")
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.group_by(*keys, maintain_order=True).agg(pl.all().mean(), error, draws=pl.len())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tables", type=Path, help="a folder of real tables")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--work", type=Path, default=HERE / ".cases" / "parity")
    parser.add_argument("--peers", type=Path, help="a Python with fairlearn, oxonfair and lightgbm")
    options = parser.parse_args()
    cases = [
        c for c in table_cases(options.work, options.tables, options.draws) if c.name in SHARES
    ]
    python = options.peers or peers_python("fairlearn", "oxonfair", "lightgbm", "pyarrow")
    command = [python, "-P", HERE / "parity_peers.py", *(case.folder for case in cases)]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    warnings.simplefilter("ignore")
    alone, compared = [], []
    for case in cases:
        with TemporaryDirectory() as folder:
            trial = Trial(case, Path(folder))
            alone += reach(trial, case.name)
            compared += beside_peers(trial, case)
    show(alone, compared)


def show(alone, compared):
    """± is the standard error of a mean over the draws."""
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, float_precision=4, tbl_width_chars=200
    ):
        print(means(alone, "table", "what", "asked", "share", spread="after"))
        print(means(compared, "table", "peer", spread="gain"))


if __name__ == "__main__":
    main()
