"""How often the intervals in `decisions` cover the truth: `python -m benchmarks.decisions`."""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.columns.coders import Categories
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.table import Comparison


@dataclass(frozen=True)
class World:
    """Applicants in groups, with a lender's noisy score and a score that lifts the lower groups."""

    rows: int = 3_000
    shares: tuple[float, ...] = (0.6, 0.4)
    gaps: tuple[float, ...] = (0, -0.6)
    base: float = 1.2
    lift: float = 0.1
    threshold: float = 0.75
    decimals: int = 15
    weight_spread: float = 0
    exposure_spread: float = 0
    rows_a_person: int = 1

    def draw(self, rows: int, rng: np.random.Generator) -> Candidates:
        people = rows // self.rows_a_person
        group = rng.choice(len(self.shares), people, p=self.shares).repeat(self.rows_a_person)
        merit = rng.normal(size=people).repeat(self.rows_a_person) + rng.normal(0, 0.3, rows)
        gap = np.array(self.gaps)[group]
        chance = expit(self.base + merit + gap)
        favourable = rng.random(rows) < chance
        scores = {
            "existing": expit(self.base + merit + gap / 2 + rng.normal(0, 0.3, rows)),
            "audited": chance + self.lift * (gap < 0) * (1 - chance),
        }
        return Candidates(
            scores={name: score.round(self.decimals) for name, score in scores.items()},
            groups=[group],
            weight=np.exp(self.weight_spread * rng.normal(0.3 * merit)),
            person_rows=np.full(rows, float(self.rows_a_person)),
            favourable=favourable,
            correction=np.zeros(rows),
            value=np.where(favourable, 0.15, -1) * rng.lognormal(0, self.exposure_spread, rows),
        )


WORLDS = {
    "plain": World(),
    "300 rows": World(rows=300),
    "five equal groups": World(shares=(0.4, 0.3, 0.2, 0.07, 0.03), gaps=(0,) * 5),
    "a group of 5%": World(shares=(0.95, 0.05)),
    "eleven scores": World(decimals=1, threshold=0.8),
    "weights": World(weight_spread=1),
    "four rows a person": World(rows_a_person=4),
    "rare, uneven losses": World(base=4, lift=0.01, threshold=0.97, exposure_spread=1),
}


@dataclass(frozen=True)
class Coverage:
    """The share of intervals that held the truth, for the group in which it was least."""

    impact: float
    value: float
    selection: float
    net: float
    value_width: float
    """The width of the interval for everyone's change in value, over that of an exact one."""


def coverage(world: World, rule: Rule, draws: int, population: int = 2_000_000) -> Coverage:
    """The truth is the table of a large population, with its totals scaled to a sample's rows."""
    rng = np.random.default_rng(0)
    attribute = Attribute.of([Categories("group", tuple(map(str, range(len(world.shares)))))])

    def audited(rows: int) -> pl.DataFrame:
        batch = world.draw(rows, rng)
        table = Comparison(list(batch.scores), [attribute], rule).tables(lambda f: f(batch), 0.05)[
            0
        ]
        return table.filter(score="audited")

    truth = audited(population).select(
        "group",
        impact="impact_ratio",
        selection="selection_rate",
        value=pl.col("value_change") * world.rows / population,
        net=(pl.col("gained") - pl.col("lost")) * world.rows / population,
    )
    samples = pl.concat(audited(world.rows) for _ in range(draws))
    joined = samples.drop("value").join(truth, on="group")
    held = joined.group_by("group").agg(
        pl.col(name)
        .is_between(pl.col(f"{name}_lower") - 1e-9, pl.col(f"{name}_upper") + 1e-9)
        .mean()
        for name in truth.columns[1:]
    )
    width = (pl.col("value_upper") - pl.col("value_lower")).mean()
    exact = 2 * 1.96 * pl.col("value_change").std()
    return Coverage(
        **held.drop("group").min().row(0, named=True),
        value_width=samples.filter(group="everyone").select(width / exact).item(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1_000)
    draws = parser.parse_args().draws
    print("| World | Rule | Impact ratio | Change in value | Rate | Net people | Width |")
    print("|---|---|---|---|---|---|---|")
    for name, world in WORLDS.items():
        rules = {
            "threshold": Rule(threshold=world.threshold),
            "highest 70%": Rule(share=0.7),
            "lowest 5%": Rule(share=0.05, select="lowest"),
        }
        for said, rule in rules.items():
            *held, width = vars(coverage(world, rule, draws)).values()
            cells = [name, said, *(f"{share:.1%}" for share in held), f"{width:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
