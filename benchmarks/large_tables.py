"""Large simulated tables, and what a process spends on them. Memory is read from Linux's /proc."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from benchmarks import worlds

NARROW = ("community", "gender", "district", "old_score", "outcome")
STUDY = """
data = {{ path = {path}, outcome = "outcome", favourable = 1, {start} }}
transformation = {{ kind = "statistical_parity", by = ["community"] }}
cohorts = {{ columns = {cohorts} }}
"""
STARTS = {"score": 'score = "old_score"', "features": 'ignore = ["old_score"]'}


@dataclass(frozen=True)
class Spent:
    """By one process, without its children."""

    processor: float
    peak_gb: float
    elapsed: float = 0.0

    @classmethod
    def so_far(cls, pid):
        times, status = psutil.Process(pid).cpu_times(), Path(f"/proc/{pid}/status").read_text()
        peak = re.search(r"VmHWM:\s*(\d+)", status)
        return cls(times.user + times.system, int(peak[1]) * 1024 / 1e9 if peak else 0.0)


def table_in(folder, rows, *, narrow=False, at_once=500_000):
    """Five traits, nine measures, a score and the outcome, or else NARROW. Made only once."""
    path = folder / f"{'narrow' if narrow else 'wide'}-{rows}.parquet"
    if path.exists():
        return path
    people = (
        worlds.population("pairwise", min(at_once, rows - start), draw=start).drop("truth")
        for start in range(0, rows, at_once)
    )
    batches = ((some.select(NARROW) if narrow else some).to_arrow() for some in people)
    first, draft = next(batches), path.with_suffix(".draft")
    with pq.ParquetWriter(draft, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)
    return draft.rename(path)


def study_of(table, start="score", path=None):
    """A study file beside the table, with each of its traits as a cohort column."""
    cohorts = [name for name in worlds.TRAITS if name in pq.read_schema(table).names]
    keys = {"path": json.dumps(str(path or table)), "cohorts": json.dumps(cohorts)}
    study = table.with_name("study.toml")
    study.write_text(STUDY.format(start=STARTS[start], **keys))
    return study


def command(*arguments, python=sys.executable, meanwhile=lambda: None):
    """Run betterworld in a new process, and return what that process spent."""
    started, peak = time.perf_counter(), 0.0
    # -I keeps another release from importing our source, from this folder or from PYTHONPATH.
    line = [python, "-I", "-m", "betterworld", *arguments]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        # An ended process shows its times until it is waited for, but not its memory.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            with suppress(psutil.Error):
                peak = max(peak, Spent.so_far(process.pid).peak_gb)
            meanwhile()
            time.sleep(0.1)
        spent = Spent(Spent.so_far(process.pid).processor, peak, time.perf_counter() - started)
    if process.returncode:
        sys.exit(f"{arguments} exited with {process.returncode}")
    return spent


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")
