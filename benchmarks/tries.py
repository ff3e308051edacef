"""Tries of one study on Adult as a frame: `python -m benchmarks.tries [--processor]`."""

import sys
import time
import tomllib
import warnings
from importlib.resources import files
from statistics import median

import polars as pl

import betterworld
from betterworld.flows import runner

TRIES = {
    "first": {},
    "strength": {"transformation": {"strength": 0.5}},
    "alpha": {"calibration": {"alpha": 0.1}},
    "one more cohort": {"cohorts": {"columns": ["sex", "race", "age", "workclass"]}},
    "the decision": {"decision": {"share": 0.2}},
    "one feature fewer": {"data": {"ignore": ["fnlwgt", "relationship"]}},
    "unchanged": {},
}
REPEATS = 3
CLOCK = time.process_time if "--processor" in sys.argv else time.perf_counter


def timed_tries():
    """For each try: its seconds, and those spent in stages. Each changes the try before it."""
    folder = files("betterworld.data")
    study = tomllib.loads((folder / "adult.toml").read_text("utf-8"))
    study["data"]["path"] = pl.read_parquet(folder / "adult.parquet")
    plain, in_stages = runner.RememberingRunner.run, []

    def run(self, stage, given):
        started = CLOCK()
        handle, cached = plain(self, stage, given)
        in_stages.append(0 if cached else CLOCK() - started)
        return handle, cached

    runner._remembered.clear()
    runner.RememberingRunner.run, found = run, {}
    for name, changes in TRIES.items():
        study |= {section: study.get(section, {}) | keys for section, keys in changes.items()}
        in_stages.clear()
        started = CLOCK()
        betterworld.fit(study)
        found[name] = CLOCK() - started, sum(in_stages)
    runner.RememberingRunner.run = plain
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", betterworld.BetterworldWarning)
    timed_tries()  # So that the first try is not charged for imports.
    runs = [timed_tries() for _ in range(REPEATS)]
    whole, staged = ({n: median(run[n][k] for run in runs) for n in TRIES} for k in (0, 1))
    for name, seconds in whole.items():
        share = seconds / whole["first"]
        print(f"{name:18} {seconds:5.2f} s, {staged[name]:5.2f} in stages, {share:.3f} of first")
    five = list(TRIES)[1:-1]
    outside = 1 - sum(staged[n] for n in five) / sum(whole[n] for n in five)
    print(f"Outside the stages, in the five tries: {outside:.1%}")
