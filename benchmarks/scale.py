"""Time and peak memory of whole commands on large tables, beside polars copying the same file.

.venv/bin/python -m benchmarks.scale [--rows 10000000]
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow.parquet as pq

from benchmarks import worlds

COPY = "import sys, polars; polars.scan_parquet(sys.argv[1]).sink_parquet(sys.argv[2])"
TRIES = 2
STARTS = {"score": 'score = "old_score"', "features": 'ignore = ["old_score"]'}
STUDY = """
data = {{ path = "table.parquet", outcome = "outcome", {start} }}
transformation = {{ kind = "statistical_parity", by = ["community"] }}
cohorts = {{ columns = {cohorts} }}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    large = parser.parse_args().rows
    few, many = measured(large // 10), measured(large)
    copying = many["copy"][0] - few["copy"][0]
    print(f"| Command | {large // 10:,} rows, s | {large:,} rows, s | Growth | ", end="")
    print("An added row, in copies | Peak, GB |\n" + "|---" * 6 + "|")
    for name, (seconds, peak) in many.items():
        before = few[name][0]
        print(f"| {name} | {before:.1f} | {seconds:.1f} | {seconds / before:.1f} | ", end="")
        print(f"{(seconds - before) / copying:.1f} | {peak / 1e9:.2f} |")


def measured(rows):
    with TemporaryDirectory() as name:
        folder, product = Path(name), ("-m", "betterworld")
        table = written(folder / "table.parquet", rows)
        copying = ("-c", COPY, table, folder / "copy.parquet")
        found = {"copy": min(timed(*copying) for _ in range(TRIES))}
        for start, key in STARTS.items():
            study, store = folder / f"{start}.toml", folder / start
            study.write_text(STUDY.format(start=key, cohorts=json.dumps(list(worlds.TRAITS))))
            runs = []
            for _ in range(TRIES):
                shutil.rmtree(store, ignore_errors=True)
                runs.append(timed(*product, "run", study, "--out", store))
            found[f"run, from {start}"] = min(s for s, _ in runs), max(peak for _, peak in runs)
            scoring = ("score", store, table, "--out", folder / "scores.parquet")
            found[f"score, from {start}"] = timed(*product, *scoring)
        return found


def written(path, rows, at_once=500_000):
    """Sixteen columns: five traits, nine measures, a score and the outcome."""
    batches = (
        worlds.population("pairwise", min(at_once, rows - start), draw=start)
        .drop("truth")
        .to_arrow()
        for start in range(0, rows, at_once)
    )
    first = next(batches)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)
    return path


def timed(*arguments):
    """Seconds, and the peak resident bytes of the process and all its children together."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{arguments} exited with {process.returncode}")
    return time.perf_counter() - started, peak


if __name__ == "__main__":
    main()
