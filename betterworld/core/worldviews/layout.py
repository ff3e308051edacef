"""Where the groups stand in one space: their spread, and the gaps between them."""

from dataclasses import dataclass
from itertools import combinations
from math import floor, isqrt, log10

import numpy as np

from betterworld.core.arrays import Floats, Mask
from betterworld.core.randomness import generator
from betterworld.core.worldviews.entry import PERCENTILES, Entry, SpaceName
from betterworld.core.worldviews.panel import Panel
from betterworld.core.worldviews.skew import unit_of
from betterworld.core.worldviews.spaces import Space
from betterworld.core.worldviews.transport import Transport

SHUFFLES = 19
"""A gap between like groups is the largest of twenty, with these, one time in twenty."""
FLOOR_ERRORS = 1.96
"""Standard errors that chance passes as often."""
MOST_PAIRS = 20_000
_MOST_COSTS = 40_000


@dataclass(frozen=True)
class Layout:
    name: SpaceName
    space: Space
    unit: float
    """The mean within-group distance, by which a map's measures are divided."""
    flat: bool
    """True if no two members of a group differ."""
    means: Floats
    apart: dict[tuple[int, int], float]
    """The Wasserstein distance between each two groups."""
    shuffled: dict[int, Floats]
    """For each group but the reference, its distance from that when the two are shuffled."""

    @property
    def on_a_line(self) -> bool:
        return bool(self.space.points.shape[1] == 1)

    def lead(self, group: int) -> int:
        """1 or -1 if the group's mean is clearly above or below the reference's, or else 0."""
        ahead = self.means[group] - self.means[0]
        return int(np.sign(ahead)) if abs(ahead) > self.shuffled[group].max() else 0


def shuffles_of(panel: Panel, seed: int) -> dict[int, list[Mask]]:
    """Random splits of each group and the reference, from which noise floors are measured.

    Every space takes the same ones, so that the difference of two gaps has a floor too.
    """
    random, others = generator(seed, "shuffle"), range(1, len(panel.parts))
    return {g: [random.permutation(panel.pair(0, g)[1]) for _ in range(SHUFFLES)] for g in others}


def layout_of(
    name: SpaceName, space: Space, panel: Panel, shuffles: dict[int, list[Mask]], seed: int
) -> Layout:
    most_rows = isqrt(_MOST_COSTS // max(len(shuffles), 1))
    apart, shuffled = {}, {}
    for one, other in combinations(range(len(panel.parts)), 2):
        places, side = panel.pair(one, other)
        transport = Transport(space.points[places], panel.weight[places], most_rows, matched=True)
        apart[one, other] = transport.between(side).value
        if one == 0:
            shuffled[other] = np.array([transport.between(s).value for s in shuffles[other]])
    most_pairs = MOST_PAIRS // len(panel.parts)
    unit, flat = unit_of(space.points, panel.weight, panel.parts, most_pairs, seed)
    means = np.array([np.average(space.axis[p], weights=panel.weight[p]) for p in panel.parts])
    return Layout(name, space, unit, flat, means, apart, shuffled)


def layout_entries(layout: Layout, panel: Panel) -> list[Entry]:
    name, axis, exact = layout.name, layout.space.axis, panel.exact and layout.on_a_line
    entries = [Entry("unit", name, value=layout.unit, exact=exact, note=layout.space.note)]
    # Rounded percentiles draw as well, and do not quote anybody's exact value.
    digits = 2 - floor(log10(layout.unit if layout.on_a_line else 1))
    for place, (group, part) in enumerate(zip(panel.names, panel.parts, strict=True)):
        cuts = np.quantile(
            axis[part],
            list(PERCENTILES.values()),
            weights=panel.weight[part],
            method="inverted_cdf",
        )
        summary = {key: round(float(c), digits) for key, c in zip(PERCENTILES, cuts, strict=True)}
        summary["mean"] = float(layout.means[place])
        entries += [
            Entry(k, name, None, group, value=v, exact=panel.exact) for k, v in summary.items()
        ]
        if place:
            sign = 1 if layout.means[place] >= layout.means[0] else -1
            gap, noise = sign * layout.apart[0, place], float(layout.shuffled[place].max())
            entries.append(Entry("gap", name, None, group, panel.names[0], gap, noise, exact=exact))
            entries.append(_mean_gap(layout, panel, place))
    return entries


def _mean_gap(layout: Layout, panel: Panel, group: int) -> Entry:
    variance = 0.0
    for place in 0, group:
        part = panel.parts[place]
        share = panel.weight[part] / panel.weight[part].sum()
        variance += ((share * (layout.space.axis[part] - layout.means[place])) ** 2).sum()
    about = ("mean_gap", layout.name, None, panel.names[group], panel.names[0])
    gap = float(layout.means[group] - layout.means[0])
    return Entry(*about, gap, FLOOR_ERRORS * float(np.sqrt(variance)), exact=panel.exact)
