"""Compare the distances between the same people in two spaces, in mean within-group distances."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np

from betterworld.core.worldviews.adjusted import adjusted_gaps
from betterworld.core.worldviews.distances import mean_distortion
from betterworld.core.worldviews.distortion import distortion_of
from betterworld.core.worldviews.entry import Entry
from betterworld.core.worldviews.layout import MOST_PAIRS, Layout
from betterworld.core.worldviews.skew import ROUNDING

ONE_GROUP = "there is only one group to measure"
FLAT = "a space is constant within each group"
NO_WITHIN = "no distance within a group changes"


class Map:
    """How distances among sampled people change between two spaces, such as features and score."""

    def __init__(self, source: Layout, target: Layout, adjusted: list[Entry]) -> None:
        self.source, self.target, self.adjusted = source, target, adjusted
        self.panel = panel = source.panel
        self.exact = panel.exact and source.on_a_line and target.on_a_line
        before, after = (end.space.points / end.unit for end in (source, target))
        weight, seed, most = panel.weight, panel.seed, MOST_PAIRS // len(panel.parts)
        self.distortion = distortion_of(before, after, weight, MOST_PAIRS, seed)
        each = (mean_distortion(before[p], after[p], weight[p], most, seed) for p in panel.parts)
        self.within = [change / 2 if change / 2 > ROUNDING else 0.0 for change in each]
        """`GroupSkew.within`, for each group alone."""

    def change(self, one: int, other: int) -> float:
        """How much two groups' Wasserstein distance differs between source and target space."""
        before, after = (end.apart[one, other] / end.unit for end in (self.source, self.target))
        return abs(before - after)

    def entries(self) -> Iterator[Entry]:
        """Yield table rows: distortion, between- and within-group change, and their ratio, skew."""
        source, target, panel, moved = self.source, self.target, self.panel, self.distortion
        share = np.array([panel.weight[part].sum() for part in panel.parts]) / panel.weight.sum()
        changes = (share[i] * share[j] * self.change(i, j) for i, j in source.apart)
        between = float(sum(changes)) / max(comb(len(share), 2), 1)
        within = float(np.mean(self.within))
        entry = partial(Entry, source=source.name, target=target.name, exact=self.exact)
        yield entry("distortion_max", value=moved.maximum)
        yield entry("distortion_p95", value=moved.p95, exact=self.exact and moved.exact)
        yield entry("distortion_p50", value=moved.median, exact=self.exact and moved.exact)
        yield entry("distortion_mean", value=moved.mean)
        yield entry("between", value=between)
        yield entry("within", value=within)
        if panel.others and within and not (source.flat or target.flat):
            yield entry("skew", value=between / within)
        else:
            why = FLAT if source.flat or target.flat else NO_WITHIN
            yield entry("skew", exact=None).undefined(why if panel.others else ONE_GROUP)


def maps_from(source: Layout, targets: list[Layout]) -> list[Map]:
    """Compare the source space with each target. One regression gives all their adjusted gaps."""
    gaps = adjusted_gaps(source, targets)
    return [Map(source, target, own) for target, own in zip(targets, gaps, strict=True)]
