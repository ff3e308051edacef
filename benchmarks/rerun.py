"""How long an unchanged `run` of the demo takes, beside another release in the same run.

.venv/bin/python -m benchmarks.rerun --release OTHER/.venv/bin/python
"""

import argparse
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.large_tables import command, print_heading, print_row


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", required=True, help="The Python of another installation.")
    parser.add_argument("--times", type=int, default=3)
    given = parser.parse_args()
    pythons = {"this": sys.executable, "other": given.release}

    seconds = {release: [] for release in pythons}
    with TemporaryDirectory() as folder:
        for _ in range(given.times + 1):
            for release, python in pythons.items():
                spent = command("demo", "--out", Path(folder, release), python=python)
                seconds[release].append(spent.elapsed)
    # The first of each fills the cache.
    this, other = (median(each[1:]) for each in seconds.values())
    print_heading("This release, s", "The other, s", "Ratio")
    print_row(f"{this:.1f}", f"{other:.1f}", f"{this / other:.2f}")


if __name__ == "__main__":
    main()
