"""Simulated populations whose true probabilities are known, and a score's errors against them."""

from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.measures import rmse, worst_cohort

TRAITS = {
    "community": (0.5, 0.22, 0.14, 0.09, 0.05),
    "gender": (0.51, 0.49),
    "district": (0.22, 0.18, 0.15, 0.13, 0.11, 0.09, 0.07, 0.05),
    "tenure": (0.4, 0.3, 0.2, 0.1),
    "sector": (0.35, 0.3, 0.2, 0.15),
}
"""Five columns that make 225 cohorts at depth 2. The better world is parity by community."""
MEASURES = 9
WORLDS = {
    "pairwise": "every pair of traits has its own effects",
    "pockets": "twelve pockets, each on three traits",
    "rare": "pairwise effects, and a rate near 4%",
    "steps": "pairwise effects, and measures that act only through nested thresholds",
    "none": "no trait matters once the measures are known",
}


def population(world: str, rows: int, law: int = 0, draw: int = 0) -> pl.DataFrame:
    """`law` fixes the world's coefficients, and `draw` the people. `truth` is p*."""
    nature, chance = np.random.default_rng([law, 1]), np.random.default_rng([law, draw, 2])
    trait = {name: chance.choice(len(s), rows, p=s) for name, s in TRAITS.items()}
    x = chance.standard_normal((MEASURES, rows), np.float32)
    x[:2] -= 0.15 * trait["community"]
    x[8] = np.exp(x[8] / 2)
    trend = nature.uniform(0.2, 0.5, 5) * [1, 1, -1, 1, -1] @ x[:5]
    if world == "steps":
        logit = np.zeros(rows)
        for _ in range(14):
            used, cuts = nature.choice(8, 3, replace=False), nature.normal(0, 0.5, (3, 1))
            inside = (x[used] > cuts) == (nature.random((3, 1)) < 0.5)
            logit += nature.choice([-0.9, 0.9]) * inside.all(axis=0)
        trend = logit.copy()
    else:
        logit = (
            trend + 0.6 * np.tanh(2 * x[5]) * (x[6] > 0) - 0.3 * np.abs(x[7]) + 0.25 * x[2] * x[3]
        )
    if world != "none":
        logit -= 0.25 * trait["community"]
    if world in ("pairwise", "rare", "steps"):
        for a, b in combinations(TRAITS, 2):
            logit += nature.normal(0, 0.2, (len(TRAITS[a]), len(TRAITS[b])))[trait[a], trait[b]]
    if world == "pockets":
        for _ in range(12):
            names = nature.choice(list(TRAITS), 3, replace=False)
            inside = [trait[n] == nature.choice(len(TRAITS[n]), p=TRAITS[n]) for n in names]
            logit += nature.choice([-1, 1]) * nature.uniform(0.6, 1.3) * np.all(inside, axis=0)
    offset = -3.2 if world == "rare" else 0.4
    truth = expit(logit + offset)
    return pl.DataFrame(
        {
            **{
                n: pl.Series([f"{n[0]}{v}" for v in range(len(TRAITS[n]))])[c]
                for n, c in trait.items()
            },
            **{f"m{place}": values for place, values in enumerate(x)},
            "old_score": expit(1.25 * trend + offset),
            "outcome": (chance.random(rows) < truth).astype(np.int8),
            "truth": truth,
        }
    )


def study(path: str, *, from_score: bool) -> dict:
    start = {"score": "old_score"} if from_score else {"ignore": ["old_score"]}
    return {
        "data": {"path": path, "outcome": "outcome", "favourable": 1, **start},
        "transformation": {"kind": "statistical_parity", "by": ["community"]},
        "cohorts": {"columns": list(TRAITS)},
    }


def with_parity(group: pl.Series, p: np.ndarray, rates: dict[str, float]) -> np.ndarray:
    """Lift each group's probabilities from its rate to the highest rate."""
    rate = group.replace_strict(rates, return_dtype=pl.Float64).to_numpy()
    return 1 - (1 - p) * (1 - max(rates.values())) / (1 - rate)


def rates(people: pl.DataFrame, group: str, column: str) -> dict[str, float]:
    return dict(people.group_by(group).agg(pl.mean(column)).iter_rows())


def better_truth(people: pl.DataFrame) -> np.ndarray:
    truth = people["truth"].to_numpy()
    return with_parity(people["community"], truth, rates(people, "community", "truth"))


def errors(
    people: pl.DataFrame, score: np.ndarray, truth: np.ndarray, columns=tuple(TRAITS)
) -> dict[str, float]:
    """The RMSE, and the worst calibration error of a cohort."""
    return {"rmse": rmse(score, truth), "worst_cohort": worst_cohort(people, columns, score, truth)}
