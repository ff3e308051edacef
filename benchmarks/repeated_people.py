"""Flags and decision intervals with four rows a person: `python -m benchmarks.repeated_people`."""

import argparse

import numpy as np
import polars as pl

from betterworld.core.decisions.rule import Rule
from tests.audit.visits import DEPENDENCE, compared, flags, visits

RULES = {"threshold": Rule(threshold=0.7), "highest 60%": Rule(share=0.6)}
FIGURES = ("selection", "impact", "net", "value")
PEOPLE, POPULATION = 1_000, 400_000


def false_flags(draws, together, base):
    rngs = (np.random.default_rng([0, draw]) for draw in range(draws))
    return sum(flags(visits(rng, PEOPLE, together, base)[0])["flagged"].any() for rng in rngs)


def intervals(draws, together, rule):
    """Each interval's coverage in the group where it is least, and the most that the id widens
    any one of them on average."""
    rng, scale = np.random.default_rng(1), PEOPLE / POPULATION
    truth = compared(visits(rng, POPULATION, together)[1], rule, with_id=False).select(
        "group",
        selection="selection_rate",
        impact="impact_ratio",
        net=(pl.col("gained") - pl.col("lost")) * scale,
        value=pl.col("value_change") * scale,
    )
    samples = [visits(rng, PEOPLE, together)[1] for _ in range(draws)]
    held, widths = [], []
    # A mean width needs far fewer draws than a coverage does.
    for with_id, some in (True, samples), (False, samples[:20]):
        tables = pl.concat(compared(each, rule, with_id) for each in some)
        groups = tables.drop("value").join(truth, on="group").group_by("group", maintain_order=True)
        ends = {n: (pl.col(f"{n}_lower") - 1e-9, pl.col(f"{n}_upper") + 1e-9) for n in FIGURES}
        held.append(groups.agg(pl.col(n).is_between(*ends[n]).mean() for n in FIGURES))
        width = groups.agg(**{n: (high - low).mean() for n, (low, high) in ends.items()})
        widths.append(width.drop("group").to_numpy())
    return held[0].drop("group").min().row(0), np.nanmax(widths[0] / widths[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    draws = parser.parse_args().draws
    for name, together in DEPENDENCE.items():
        common, rare = (false_flags(draws, together, base) for base in (1, 4))
        print(f"{name}: a false flag in {common} of {draws} draws; {rare} with a rare outcome")
        for said, rule in RULES.items():
            held, width = intervals(draws, together, rule)
            covered = ", ".join(f"{n} {share:.3f}" for n, share in zip(FIGURES, held, strict=True))
            print(f"  {said}: {covered}; at most {width:.2f} times as wide", flush=True)
