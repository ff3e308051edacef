"""What selection parity loses against the best rule, in worlds where that rule is known.

    .venv/bin/python -m benchmarks.anchoring [--draws N]

A loss is the true chance of the favourable outcome, per person selected, by which a rule falls
short of the best one with the same share and impact ratio.
"""

import argparse
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit, logit

from benchmarks import families
from benchmarks.parity import impact_ratio, means, selected
from tests.pipeline import train

FAMILIES = ("sets", "network", "switch")
TRAIN, TEST, SHARE, RATIO = 12_000, 40_000, 0.4, 0.9


def world(family, draw):
    """People, with a group that goes with a low true chance and with one measure. Also their
    exact probability of being in it, which is all that the best blind rule can know."""
    people = families.population(family, TRAIN + TEST, draw)
    merit = logit(people["truth"].to_numpy())
    chance = expit(1.5 * people["x0"].to_numpy() - (merit - merit.mean()) / merit.std() - 0.5)
    minority = np.random.default_rng(draw).random(len(chance)) < chance
    return people.with_columns(minority=minority), chance[TRAIN:]


def loss(score, truth, group, seen):
    """The score's impact ratio and loss. The best rule adds a multiple of `seen` to the truth."""
    ours, (low, high) = selected(score, SHARE), (0.0, 2.0)
    wanted = ours[group].mean() if seen is not None else 0
    for _ in range(30 * (seen is not None)):
        middle = (low + high) / 2
        short = selected(truth + middle * seen, SHARE)[group].mean() < wanted
        low, high = (middle, high) if short else (low, middle)
    best = selected(truth if seen is None else truth + high * seen, SHARE)
    return impact_ratio(ours, group.astype(int)), (best - ours) @ truth / ours.sum()


def measured(family, draw, blind):
    people, chance = world(family, draw)
    keys = {
        "data": {"path": people.head(TRAIN).drop("truth"), "outcome": "outcome", "favourable": 1},
        "transformation": {"kind": "selection_parity", "by": "minority", "ratio": RATIO},
        "cohorts": {"columns": families.COHORTS},
        "model": {"blind": ["minority"] * blind},
        "decision": {"share": SHARE},
    }
    test = people.tail(TEST)
    with TemporaryDirectory() as folder:
        scores = train(keys, folder, audited=False).score(test)
    known = test["truth"].to_numpy(), test["minority"].to_numpy()
    before, plain = loss(scores["real_world_score"].to_numpy(), *known, None)
    seen = chance if blind else known[1]
    after, corrected = loss(scores["better_world_score"].to_numpy(), *known, seen)
    figures = {"before": before, "after": after, "loss, uncorrected": plain, "loss": corrected}
    return {"world": family, "blind": blind, **figures, "times": corrected / plain}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--draws", type=int, default=5)
    draws = range(parser.parse_args().draws)
    warnings.simplefilter("ignore")
    rows = [measured(f, d, blind) for f in FAMILIES for blind in (False, True) for d in draws]
    with pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, float_precision=4, tbl_width_chars=200):
        print(means(rows, "world", "blind", spread="times"))


if __name__ == "__main__":
    main()
