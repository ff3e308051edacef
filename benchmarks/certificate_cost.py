"""The share of the stages' processor time that goes to the certificate and its checks.

.venv/bin/python -m benchmarks.certificate_cost [--rows N]

Prefect, the gate and publishing are left out, so a whole run's share is smaller.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

from benchmarks.worlds import population, study
from betterworld.core.audit import calibration, copies, verdict
from betterworld.core.audit.allowance import ExactAllowance
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit import examine, stage

TIMED = {
    "bounds": [
        (calibration, "cohort_bounds"),
        (calibration, "error_at_most"),
        (calibration, "group_bounds"),
        (calibration, "rows_needed"),
        (verdict, "pooled_alphas"),
    ],
    "the correction's error": [(stage, "allowance_of"), (ExactAllowance, "label_range")],
    "leaks and copies": [
        (examine, "vectors_of"),
        (copies.Lookalikes, "of"),
        (copies.Lookalikes, "__add__"),
        (stage.Freshness, "of"),
    ],
}


def shares(keys):
    """The stages' seconds, and each kind of work's share of them."""
    spent = Counter()

    def timed(kind, function):
        def call(*arguments):
            started = time.process_time()
            result = function(*arguments)
            spent[kind] += time.process_time() - started
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, ExitStack() as patches:
        for kind, places in TIMED.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, timed(kind, getattr(owner, name))))
        started = time.process_time()
        # One part at a time, so that the clock sees only the work that is being timed.
        train_and_audit(Pipeline(Runner(Workspace(Path(folder), map)), load_study(keys)))
        whole = time.process_time() - started
    return whole, [spent[kind] / whole for kind in TIMED]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    demo = str(files("betterworld.data") / "adult.toml")
    shares(demo)  # The first run also pays for imports, which would flatter the shares.
    print("| Study | Stages, CPU s |", " | ".join(TIMED), "| All |")
    print("|---" * (len(TIMED) + 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        population("pairwise", rows).drop("truth").write_parquet(path := f"{folder}/people.parquet")
        studies = {"the demo": demo, f"{rows:,} rows, from a score": study(path, from_score=True)}
        for name, keys in studies.items():
            whole, each = shares(keys)
            print(f"| {name} | {whole:.1f} |", *(f"{share:.1%} |" for share in (*each, sum(each))))


if __name__ == "__main__":
    main()
