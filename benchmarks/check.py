"""Time `betterworld check` on Adult, and count its verdicts on corrections that are known.

.venv/bin/python -m benchmarks.check [--seeds N] [--rows N]

Either at 0 skips its table.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from betterworld.flows.pipeline import Pipeline
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from tests.learnability.corrections import STYLES, WHO, arch, bump
from tests.learnability.population import probed

ADULT = Path(str(files("betterworld.data") / "adult.parquet"))
MOST_SECONDS = 5
CORRECTIONS = {
    "parity": 'kind = "statistical_parity"\nby = "sex"',
    "capped boost (refused)": 'kind = "capped_boost"\namount = 0.2\nwhere = { sex = "Female" }',
    "custom function": 'kind = "custom"\nobject = "mine.py:lift"',
    "custom learner": 'kind = "custom"\nobject = "mine.py:parity"',
}
CUSTOM = """
import numpy as np
from tests.learnability.corrections import Parity
parity = Parity("sex")
def lift(people, p): return np.where(people["age"] < 30, 0.1 + 0.9 * p, p)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        slowest = timings(Path(folder), options.rows) if options.rows else 0
    if options.seeds:
        verdicts(options.seeds)
    if slowest > MOST_SECONDS:
        sys.exit(f"check took {slowest:.1f} s on Adult, against a goal of {MOST_SECONDS} s.")


def timings(folder, rows):
    (folder / "mine.py").write_text(CUSTOM)
    adult, work = pl.read_parquet(ADULT), Workspace(folder)
    long = pl.concat([adult.lazy()] * (rows // adult.height + 1)).head(rows)
    long.sink_parquet(folder / "long.parquet")
    parity = load_study(study(folder, folder / "long.parquet", CORRECTIONS["parity"]))
    (read := Pipeline(Runner(work), parity)).ingest()

    _, reading = best(partial(python, "-c", f"import polars; polars.read_parquet({str(ADULT)!r})"))
    print(f"Starting Python and reading Adult with polars takes {reading:.2f} CPU s.\n")
    print(f"| Correction | `check`, s | CPU s | Times polars | Judging {rows:,} rows, CPU s |")
    print("|---|---|---|---|---|")
    slowest = 0
    for name, section in CORRECTIONS.items():
        file = study(folder, ADULT, section)
        seconds, cpu = best(partial(python, "-m", "betterworld", "check", file))
        pipeline = Pipeline(Runner(work), load_study(file))
        pipeline.stages = read.stages
        _, judging = best(pipeline.check, 1)
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {cpu / reading:.1f} | {judging:.1f} |")
        slowest = max(slowest, seconds)
    return slowest


def verdicts(seeds):
    print("\n| Style | Lines accepted | Bends on 2% refused | Narrow bumps refused |")
    print("|---|---|---|---|")
    for name, style in STYLES.items():
        right = np.zeros(3, int)
        for seed in range(seeds):
            low, high, at = np.random.default_rng(seed).uniform(0.01, 0.99, 3)
            few = list(WHO)[1 + seed % 3]
            line = partial(np.interp, xp=[0, 1], fp=[low, high])
            cases = style(line, few), style(arch, few), style(partial(bump, at=at))
            right += np.array([probed(code, seed).learnable for code in cases]) == [
                "yes",
                "no",
                "no",
            ]
        print(f"| {name} |", *(f"{count} of {seeds} |" for count in right), flush=True)


def study(folder, table, section):
    data = f"[data]\npath = '{table}'\noutcome = 'income'\nfavourable = '>50K'"
    cohorts = "[cohorts]\ncolumns = ['sex', 'race', 'age']"
    (folder / "study.toml").write_text(f"{data}\n{cohorts}\n[transformation]\n{section}")
    return folder / "study.toml"


def python(*arguments):
    ended = subprocess.run([sys.executable, *arguments], capture_output=True, check=False)
    if ended.returncode not in (0, 3):
        sys.exit(ended.stderr.decode())


def best(work, repeats=2):
    """Seconds on the clock, and on the processors, children included."""

    def clocks():
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    def timed():
        start = clocks()
        work()
        return clocks() - start

    return np.min([timed() for _ in range(repeats)], axis=0)


if __name__ == "__main__":
    main()
