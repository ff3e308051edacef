"""A whole new kind of correction in one module: its keys, what it learns, and what a model stores.

It lifts the lower group toward the other, and lifts a person less the higher their `along` is.
Run as a program, it trains into the folder that it is given, scores and monitors.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import expit

from betterworld.core.groups import Crossed
from betterworld.core.model.chords import StoredCorrection
from betterworld.core.transformations.protocol import Correction
from betterworld.schemas.study.transformation import Kind


class Keys(Kind):
    kind: Literal["tapered_lift"]
    by: tuple[str, ...]
    along: str

    @property
    def columns(self):
        return self.by


@dataclass(frozen=True)
class Stored(StoredCorrection):
    groups: Crossed
    along: str
    gaps: tuple[float, ...]
    kind: Literal["tapered"] = "tapered"

    @property
    def columns(self):
        return (*self.groups.columns, self.along)

    def corrected(self, people, real):
        taper = expit(-people[self.along].to_numpy())
        return real + np.array(self.gaps)[self.groups.assign(people)] * taper * (1 - real)


@dataclass
class TaperedLift(Correction, kind="tapered_lift"):
    groups: Crossed
    along: str
    learns_from = "outcomes"
    most_learning_rows = 2_000

    @property
    def columns(self):
        return (*self.groups.columns, self.along)

    def learn(self, members, p, rng):
        rates = [p[members.group == group].mean() for group in range(len(self.groups.names))]
        return {
            name: {"gap": max(rates) - r} for name, r in zip(self.groups.names, rates, strict=True)
        }

    def learn_each(self, training, count, seed):
        # Of 4,500 training rows; the sample's size has a standard deviation of 33.
        assert 1_850 < len(training.rows(self.most_learning_rows)[0]) < 2_150
        return super().learn_each(training, count, seed)

    def apply(self, members, p, parameters, rng):
        return self.stored([parameters], None).corrected(members.people, p)

    def stored(self, learned, context):
        gaps = (np.mean([one[name]["gap"] for one in learned]) for name in self.groups.names)
        return Stored(self.groups, self.along, tuple(map(float, gaps)))


if __name__ == "__main__":
    import betterworld
    from tests.operations.lending import applicants
    from tests.operations.retraining import retrain

    folder = Path(sys.argv[1])
    kind = 'kind = "tapered_lift"\nby = ["group"]\nalong = "income"'
    retrain(folder / "store", applicants(6_000), kind=kind)
    (later := applicants(3_000, seed=1)).write_parquet(folder / "later.parquet")
    later.hstack(betterworld.load(folder / "store").score(later)).write_parquet(folder / "scores")
    betterworld.monitor(folder / "store", folder / "later.parquet", folder / "watch")
