"""Time the ingest stage beside polars copying the same file, each in a process of its own.

.venv/bin/python benchmarks/ingest.py [--parquet-rows N] [--csv-rows N]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from betterworld.schemas.study.data import Data
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import fingerprint
from betterworld.tasks.ingest import IngestInputs, ingest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parquet-rows", type=int, default=10_000_000)
    parser.add_argument("--csv-rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Input | Size | Elapsed | Processor time | Peak memory |")
    print("|---|---|---|---|---|")
    for suffix, rows in ("parquet", options.parquet_rows), ("csv", options.csv_rows):
        if not rows:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"people.{suffix}"
            alone(write_table, path, rows)
            turns = [(alone(copy, path), alone(read, path)) for _ in range(options.repeats)]
            copying, reading = np.min(turns, axis=0)
            times = (
                f"{ours:.1f} s, {ours / theirs:.1f} × the copy"
                for ours, theirs in zip(reading[:2], copying[:2], strict=True)
            )
            peak = max(ours[2] for _, ours in turns)
            cells = f"{rows:,} rows, {suffix}", f"{path.stat().st_size / 1e6:,.0f} MB", *times
            print(f"| {' | '.join(cells)} | {peak:,.0f} MB |")


def write_table(path, rows):
    """Sixteen columns: an id, six of text, seven of numbers, a score and the outcome."""

    def chunk(start):
        size, random = min(500_000, rows - start), np.random.default_rng(start)
        score = random.beta(2, 4, size)
        columns = {"person": np.arange(start, start + size)}
        for values in 2, 4, 6, 12, 40, 200:
            names = pl.Series([f"category {value}" for value in range(values)])
            columns[f"one_of_{values}"] = names.gather(random.integers(values, size=size))
        columns |= {f"count_{top}": random.integers(top, size=size) for top in (8, 90, 50_000)}
        columns |= {f"amount_{d}": random.normal(100, 30, size).round(d) for d in (1, 2, 3, 6)}
        return pl.LazyFrame({**columns, "score": score, "repaid": random.random(size) < score})

    table = pl.concat(chunk(start) for start in range(0, rows, 500_000))
    table.sink_csv(path) if path.suffix == ".csv" else table.sink_parquet(path)


def copy(path):
    table = pl.scan_csv(path) if path.suffix == ".csv" else pl.scan_parquet(path)
    table.sink_parquet(path.with_name("copy.parquet"))


def read(path):
    data = Data(path=str(path), outcome="repaid", id="person", score="score")
    with tempfile.TemporaryDirectory() as folder:
        given = IngestInputs(source=fingerprint(data.path), data=data, mentioned={}, hidden=())
        ingest(Workspace(Path(folder)), given)


def alone(function, *arguments):
    """Elapsed and processor seconds, not counting imports, and peak megabytes on Linux."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measured, function, *arguments).result()


def measured(function, *arguments):
    elapsed, busy = time.perf_counter(), time.process_time()
    function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - elapsed, time.process_time() - busy, peak


if __name__ == "__main__":
    main()
