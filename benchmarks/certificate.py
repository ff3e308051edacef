"""How often the audit's bounds miss a known truth, and how tight they are on Adult.

.venv/bin/python -m benchmarks.certificate [--draws N] [--resamples N]

Either at 0 skips its table.
"""

import argparse
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from tests.audit.known_errors import BETA, WORLDS, misses
from tests.audit.scored import audited, cohorts_for, coins, scored
from tests.pipeline import train

DATA = Path(str(files("betterworld.data")))
AUDITED_ROWS = (12_000, 50_000, 200_000)


def coverage(draws: int) -> Iterator[str]:
    """A table of the number of draws in which each claim is false, a world at a time."""
    for place, (name, world) in enumerate(WORLDS.items()):
        worlds = (world(np.random.default_rng([place, draw])) for draw in range(draws))
        missed = pl.DataFrame([misses(*each) for each in worlds]).sum()
        if not place:
            yield f"| World | {' | '.join(missed.columns)} |\n{'|---' * (missed.width + 1)}|"
        yield f"| {name} | {' | '.join(map(str, missed.row(0)))} |"


def tightness(resamples: int) -> pl.DataFrame:
    """Medians for a perfect score: Adult's people are resampled, and their outcomes are drawn
    from the demo's real-world score."""
    adult = pl.read_parquet(DATA / "adult.parquet")
    with tempfile.TemporaryDirectory() as folder:
        demo = train(DATA / "adult.toml", folder, audited=False)
        truth = demo.score(adult)["real_world_score"].to_numpy()
    people = adult.select("sex", "race", "age")
    cohorts, summaries = cohorts_for(scored(people, truth, truth)), []
    for rows in AUDITED_ROWS:
        for draw in range(resamples):
            rng = np.random.default_rng([rows, draw])
            picked = rng.integers(len(truth), size=rows)
            batch = scored(people[picked], truth[picked], coins(rng, truth[picked]))
            summaries.append(audited(batch, cohorts)[0])
    shown = pl.col("cohorts_judged", "cohorts_certified", "error_at_most", "alpha_certified")
    return pl.DataFrame(summaries).group_by("rows", maintain_order=True).agg(shown.median())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1_000)
    parser.add_argument("--resamples", type=int, default=40)
    arguments = parser.parse_args()
    pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_rows=-1,
        float_precision=3,
        fmt_str_lengths=40,
        tbl_width_chars=200,
    )
    if arguments.resamples:
        print(tightness(arguments.resamples), flush=True)
    if arguments.draws:
        print(f"Misses in {arguments.draws:,} draws; β allows {BETA * arguments.draws:g}.")
        for line in coverage(arguments.draws):
            print(line, flush=True)


if __name__ == "__main__":
    main()
