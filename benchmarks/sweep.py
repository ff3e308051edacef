"""Five strengths beside one run, from features: `python -m benchmarks.sweep`."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import worlds
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.variants import SweepPlan, run_variants
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace

KEY, STRENGTHS = "transformation.strength", [0, 0.25, 0.5, 0.75, 1]
STUDY = f"""
data = {{ path = "table.parquet", outcome = "outcome", favourable = 1 }}
transformation = {{ kind = "statistical_parity", by = ["community"] }}
cohorts = {{ columns = {json.dumps(list(worlds.TRAITS))} }}
decision = {{ share = 0.7 }}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        table = worlds.population("pairwise", parser.parse_args().rows).drop("truth", "old_score")
        table.write_parquet(folder / "table.parquet")
        (study := folder / "study.toml").write_text(STUDY)
        vary, runner = f"{KEY}={','.join(map(str, STRENGTHS))}", Runner(Workspace(folder))

        print("| Measured | One run, s | Five strengths, s | Ratio |\n|---|---|---|---|")
        compare(
            "The commands",
            lambda: command("run", study, "--out", folder / "store"),
            lambda: command("sweep", study, "--vary", vary, "--out", folder / "sweep"),
        )
        # Imports are paid for here, and not by whichever is timed first.
        train_and_audit(Pipeline(runner, load_study(study)))
        compare(
            "The stages alone",
            lambda: train_and_audit(Pipeline(runner, load_study(study))),
            lambda: run_variants(runner, SweepPlan.of(study, {KEY: STRENGTHS}, None)),
        )


def command(*arguments):
    line = [sys.executable, "-m", "betterworld", *arguments]
    subprocess.run(line, check=True, capture_output=True)


def compare(name, run, sweep):
    for clock, one, five in zip(("processor", "elapsed"), timed(run), timed(sweep), strict=True):
        print(f"| {name}, {clock} | {one:.1f} | {five:.1f} | {five / one:.2f} |", flush=True)


def timed(function):
    """Processor seconds, with those of child processes, and elapsed seconds."""
    used, started = sum(os.times()[:4]), time.perf_counter()
    function()
    return sum(os.times()[:4]) - used, time.perf_counter() - started


if __name__ == "__main__":
    main()
