"""Adverse reasons: how often the first is the true one, how often two seeds agree, and their cost.

python -m benchmarks.reasons [FOLDER]    # the folder holds taiwan-credit.csv.gz
"""

import sys
import time
import tomllib
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit

from tests.pipeline import train

SHARE = 0.7
WORDINGS = {"Late payments": ["late_may", "late_june"]}
ARREARS = [f"PAY_{month}" for month in (0, 2, 3, 4, 5, 6)]
PAID, BILLED = ([f"{name}_AMT{month}" for month in range(1, 7)] for name in ("PAY", "BILL"))
TAIWAN_WAYS = dict.fromkeys(ARREARS, "down") | dict.fromkeys(PAID, "up")


def additive_world(seed, rows):
    """A table, and each reason's true part in each row's log odds."""
    rng = np.random.default_rng(seed)
    debt, noise = rng.normal(size=(2, rows))
    income, age = rng.lognormal(10 - 0.2 * debt, 0.6), rng.integers(18, 80, rows)
    may, june = rng.binomial(3, rng.beta(0.5, 3, rows), (2, rows))
    housing, sex = (
        rng.choice(["own", "rent", "none"], rows, p=[0.5, 0.4, 0.1]),
        rng.choice(["F", "M"], rows),
    )
    parts = {
        "debt": -0.9 * debt,
        "income": np.log(income) - 10,
        "age": -(((age - 50) / 25) ** 2),
        "Late payments": -0.5 * may - 0.8 * june,
        "housing": -0.4 * (housing == "rent") - 1.5 * (housing == "none"),
        "sex": -0.6 * (sex == "F"),
    }
    columns = {"debt": debt, "income": income, "age": age, "late_may": may, "late_june": june}
    outcome = rng.random(rows) < expit(2.5 + sum(parts.values()))
    table = pl.DataFrame({**columns, "housing": housing, "sex": sex, "noise": noise, "y": outcome})
    return table, pl.DataFrame(parts)


def true_reasons(parts):
    """The rows that the truth declines, and the part in which each is furthest behind the tenth
    of people who just pass."""
    queue = np.argsort(-parts.sum_horizontal().to_numpy())
    passing = round(SHARE * len(queue))
    declined, values = np.sort(queue[passing:]), parts.to_numpy()
    behind = values[declined] - values[queue[passing - len(queue) // 10 : passing]].mean(axis=0)
    return declined, np.array(parts.columns)[behind.argmin(axis=1)]


def study(table):
    return {
        "data": {"path": table, "outcome": "y", "favourable": True},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["sex"]},
        "decision": {"share": SHARE},
        "reasons": WORDINGS,
    }


def taiwan(folder):
    """The table, and its study's keys."""
    keys = tomllib.loads((Path(__file__).parent / "studies/taiwan.toml").read_text())
    table = pl.read_csv(Path(folder) / keys["data"]["path"], skip_rows=1, infer_schema_length=None)
    keys["data"]["path"] = table
    return table, keys


def first_reasons(scores):
    return scores["adverse_reasons"].list.first().struct.field("reason").to_numpy()


def simulated():
    for seed in range(5):
        (table, _), (later, parts) = (
            additive_world(seed, 30_000),
            additive_world(100 + seed, 10_000),
        )
        declined, true = true_reasons(parts)
        with TemporaryDirectory() as folder:
            scores = train(study(table), folder, audited=False).score(later[declined], reasons=1)
        print(f"World {seed}: first reason true for {np.mean(first_reasons(scores) == true):.1%}")


def agreement(folder, monotone, seeds=4):
    table, keys = taiwan(folder)
    wordings = {"Late payments": ARREARS, "Amounts paid": PAID, "Amounts billed": BILLED}
    keys |= {"decision": {"share": SHARE}, "reasons": wordings, "model": {"monotone": monotone}}
    people, firsts, declined, seconds = table[::10], [], [], 0
    for seed in range(seeds):
        with TemporaryDirectory() as work:
            run, started = train(keys | {"seed": seed}, work, audited=False), time.process_time()
            scores = run.score(people, reasons=4)
        seconds += time.process_time() - started
        firsts.append(first_reasons(scores))
        declined.append(
            (scores["better_world_score"].rank() <= (1 - SHARE) * len(people)).to_numpy()
        )
    pairs = combinations(range(seeds), 2)
    agreed = [np.mean((firsts[a] == firsts[b])[declined[a] & declined[b]]) for a, b in pairs]
    print(
        f"Taiwan, {len(monotone)} constraints: seeds agree for {np.mean(agreed):.1%} "
        f"(least {min(agreed):.1%}); {1_000 * seconds / seeds / len(people):.1f} ms a person"
    )


if __name__ == "__main__":
    simulated()
    for ways in ({}, TAIWAN_WAYS) if sys.argv[1:] else ():
        agreement(sys.argv[1], ways)
