"""The map from one space to another, measured in mean within-group distances."""

from dataclasses import dataclass
from math import comb

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.worldviews.distances import mean_distortion
from betterworld.core.worldviews.distortion import Distortion, distortion_of
from betterworld.core.worldviews.entry import Entry
from betterworld.core.worldviews.layout import MOST_PAIRS, Layout
from betterworld.core.worldviews.panel import Panel
from betterworld.core.worldviews.skew import ROUNDING

ONE_GROUP = "there is only one group to measure"
FLAT = "a space is constant within each group"
NO_WITHIN = "no distance within a group changes"


@dataclass(frozen=True)
class Map:
    source: Layout
    target: Layout
    distortion: Distortion
    within: tuple[float, ...]
    """For each group."""
    exact: bool

    def change(self, one: int, other: int) -> float:
        """How much the distance between two groups changes."""
        before, after = (end.apart[one, other] / end.unit for end in (self.source, self.target))
        return abs(before - after)

    def chance_changes(self, group: int) -> Floats:
        """How a group's distance from the reference changes, in each shuffle of the two."""
        return self.target.shuffled[group] / self.target.unit - (
            self.source.shuffled[group] / self.source.unit
        )


def map_of(source: Layout, target: Layout, panel: Panel, seed: int) -> Map:
    before, after = (end.space.points / end.unit for end in (source, target))
    most_pairs = MOST_PAIRS // len(panel.parts)
    halves = (
        mean_distortion(before[part], after[part], panel.weight[part], most_pairs, seed).value / 2
        for part in panel.parts
    )
    return Map(
        source,
        target,
        distortion_of(before, after, panel.weight, MOST_PAIRS, seed),
        tuple(half if half > ROUNDING else 0.0 for half in halves),
        exact=panel.exact and source.on_a_line and target.on_a_line,
    )


def map_entries(measured: Map, panel: Panel) -> list[Entry]:
    source, target, moved = measured.source, measured.target, measured.distortion
    share = np.array([panel.weight[part].sum() for part in panel.parts]) / panel.weight.sum()
    changes = (share[i] * share[j] * measured.change(i, j) for i, j in source.apart)
    between = float(sum(changes)) / max(comb(len(share), 2), 1)
    within = float(np.mean(measured.within))
    all_pairs = measured.exact and moved.exact
    values = {
        "distortion_max": (moved.maximum, measured.exact),
        "distortion_p95": (moved.p95, all_pairs),
        "distortion_p50": (moved.median, all_pairs),
        "distortion_mean": (moved.mean, measured.exact),
        "between": (between, measured.exact),
        "within": (within, measured.exact),
    }
    ends = (source.name, target.name)
    entries = [
        Entry(key, *ends, value=value, exact=exact) for key, (value, exact) in values.items()
    ]
    obstacles = {
        ONE_GROUP: len(share) == 1,
        FLAT: source.flat or target.flat,
        NO_WITHIN: not within,
    }
    if why := next((reason for reason, applies in obstacles.items() if applies), None):
        return [*entries, Entry("skew", *ends, finding="undefined", note=why)]
    return [*entries, Entry("skew", *ends, value=between / within, exact=measured.exact)]
