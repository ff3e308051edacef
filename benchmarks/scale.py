"""What an added row costs `run` and `score` on threads, beside another release in the same run.

.venv/bin/python -m benchmarks.scale [--release OTHER/.venv/bin/python] [--rows 2000000 20000000]
"""

import argparse
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.large_tables import STARTS, command, print_heading, print_row, study_of, table_in


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs=2, default=[2_000_000, 20_000_000])
    parser.add_argument("--release", help="The Python of an installation to compare with.")
    parser.add_argument("--start", choices=STARTS, default="score")
    parser.add_argument("--tables", type=Path, help="A folder that keeps the tables for next time.")
    given = parser.parse_args()
    pythons = {"this": sys.executable} | ({"other": given.release} if given.release else {})

    spent = {}
    with TemporaryDirectory() as name:
        store, scores = Path(name, "store"), Path(name, "scores.parquet")
        for rows in given.rows:
            table = table_in(given.tables or Path(name), rows)
            for release, python in pythons.items():
                # Neither should pay for bringing the table into memory.
                shutil.copyfile(table, os.devnull)
                study = study_of(table, given.start)
                spent["run", release, rows] = command("run", study, "--out", store, python=python)
                scoring = ("score", store, table, "--out", scores)
                spent["score", release, rows] = command(*scoring, python=python)
                shutil.rmtree(store)
                scores.unlink()

    few, many = given.rows
    sizes = (f"{rows:,} rows: processor, elapsed s" for rows in given.rows)
    print_heading("Command", "Release", *sizes, "An added row, µs", "To the other", "Peak, GB")
    for name in ("run", "score"):
        pairs = {release: [spent[name, release, n] for n in given.rows] for release in pythons}
        added = {r: (b.processor - a.processor) / (many - few) * 1e6 for r, (a, b) in pairs.items()}
        for release, pair in pairs.items():
            times = (f"{each.processor:.1f}, {each.elapsed:.1f}" for each in pair)
            ratio = f"{added[release] / added['other']:.2f}" if given.release else ""
            print_row(
                name, release, *times, f"{added[release]:.2f}", ratio, f"{pair[1].peak_gb:.2f}"
            )


if __name__ == "__main__":
    main()
