"""Show how the processor time of `check` grows from 2,000 columns to 4,000.

.venv/bin/python benchmarks/wide.py [--rows N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import betterworld


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Input | 2,000 columns | 4,000 columns | Ratio |\n|---|---|---|---|")
    for suffix in "parquet", "csv":
        with tempfile.TemporaryDirectory() as folder:
            paths = [saved(Path(folder) / f"{n}.{suffix}", options.rows, n) for n in (2_000, 4_000)]
            narrow, wide = np.min([list(map(seconds, paths)) for _ in range(options.repeats)], 0)
        print(f"| {suffix} | {narrow:.1f} s | {wide:.1f} s | {wide / narrow:.2f} |")


def saved(path, rows, columns):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(rows, columns)).round(4)).with_columns(
        group=random.choice(["a", "b"], rows), repaid=random.random(rows) < 0.5
    )
    table.write_csv(path) if path.suffix == ".csv" else table.write_parquet(path)
    return path


def seconds(path):
    parity = {"kind": "statistical_parity", "by": ["group"]}
    started = time.process_time()
    betterworld.check(
        {
            "data": {"path": str(path), "outcome": "repaid", "favourable": 1},
            "transformation": parity,
        }
    )
    return time.process_time() - started


if __name__ == "__main__":
    main()
