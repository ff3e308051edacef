"""Twelve simulated months of monitoring and retraining, on a real Prefect server and worker.

.venv/bin/python -m benchmarks.operations.months [--rows 30000]
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.operations import lender


def leaky(table):
    """A bureau score that was refreshed after the outcome was known."""
    return table.with_columns(pl.col("bureau") * 0.85 + (pl.col("repaid") - 0.5))


def bad_join(table):
    return lender.badly_joined(table, "bureau", 0.5)


MONTHS = [
    # What happens, to whom in the world, what it does to the training export, and the expected
    # words of monitor's failure and of the gate's.
    ("first", {}, None, None, None),
    ("like", {}, None, None, None),
    ("like", {}, None, None, None),
    ("a bad join", {}, bad_join, None, "bad join"),
    ("like", {}, None, None, None),
    ("a leak", {}, leaky, None, "leak"),
    ("like", {}, None, None, None),
    ("the west worsens", {"west": -0.8}, None, "region = west", "outcome rate"),
    ("like", {}, None, None, None),
    ("drift, step 1", {"shift": -0.11}, None, None, None),
    ("drift, step 2", {"shift": -0.22}, None, None, None),
    ("drift, step 3", {"shift": -0.33}, None, None, "Slow drift"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=30_000)
    rows, surprises = parser.parse_args().rows, 0
    with TemporaryDirectory() as name, lender.server(folder := Path(name)):
        (folder / "study.toml").write_text(lender.STUDY.format(start=lender.FROM_FEATURES))
        store, later, watched = folder / "store", folder / "later.parquet", folder / "watched"
        command("deploy", folder / "study.toml", "--out", store, "--name", "monthly")
        command("deploy-monitor", store, later, "--out", watched, "--name", "monthly")
        worker = [*lender.PREFECT, "worker", "start", "--pool", "betterworld"]
        print(
            "| Month | What happens | Monitor | Its exit code | Retraining |\n" + "|---" * 5 + "|"
        )
        with lender.running(*worker, log=folder / "worker.log"):
            for number, (event, world, fault, off, held) in enumerate(MONTHS):
                table = lender.month(number, rows, **world)
                table.write_parquet(later)
                (fault(table) if fault else table).write_parquet(folder / "table.parquet")
                monitored, code = "", ""
                if number:
                    monitored = on_worker("betterworld-monitor/monthly")
                    code = command("monitor", store, later, "--out", watched, check=False)
                    surprises += not is_as_expected(monitored, off) or code != (4 if off else 0)
                trained = on_worker("betterworld-train/monthly")
                surprises += not is_as_expected(trained, held)
                print(f"| {number + 1} | {event} | {monitored} | {code} | {trained} |", flush=True)
        command("verify", store)
    sys.exit(f"{surprises} results were not as expected." if surprises else 0)


def is_as_expected(ending, words):
    return words in ending if words else ending == "Completed"


def command(*arguments, check=True):
    line = [sys.executable, "-m", "betterworld", *map(str, arguments)]
    return subprocess.run(line, check=check, capture_output=True).returncode


def on_worker(deployment):
    """Run a deployment, and return its last state's name and, if it failed, its message."""
    from prefect import get_client

    with get_client(sync_client=True) as client:
        run = client.create_flow_run_from_deployment(client.read_deployment_by_name(deployment).id)
        while not (state := client.read_flow_run(run.id).state).is_final():
            time.sleep(1)
    message = re.sub(r"\s+", " ", state.message or "")
    return state.name if state.is_completed() else f"{state.name}: {message}"


if __name__ == "__main__":
    main()
