"""Each group's distribution in one space (features, outcome or score), and gaps between groups."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from math import floor, isqrt, log10

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.worldviews.entry import PERCENTILES, Entry, SpaceName
from betterworld.core.worldviews.panel import Panel
from betterworld.core.worldviews.rows import pooled
from betterworld.core.worldviews.skew import unit_of
from betterworld.core.worldviews.spaces import Space
from betterworld.core.worldviews.transport import wasserstein_distances

FLOOR_ERRORS = 1.96
"""Standard errors that chance passes one time in twenty."""
MOST_PAIRS = 20_000
_MOST_COSTS = 40_000


class Layout:
    """Group means and between-group Wasserstein distances in one space, such as the features.

    `unit` is the mean within-group distance, by which distances here are normalised, and `flat`
    is true if no two members of a group differ.
    """

    def __init__(self, name: SpaceName, space: Space, panel: Panel) -> None:
        self.name, self.space, self.panel = name, space, panel
        points, weight, parts = space.points, panel.weight, panel.parts
        self.on_a_line = bool(points.shape[1] == 1)
        self.unit, self.flat = unit_of(points, weight, parts, MOST_PAIRS // len(parts), panel.seed)
        self.means = [float(np.average(space.axis[p], weights=weight[p])) for p in parts]
        self.apart: dict[tuple[int, int], float] = {}
        """The Wasserstein distance between each two groups."""
        self.shuffled: dict[int, Floats] = {}
        """For each group but the reference, its distance from that when the two are shuffled."""
        most_rows = isqrt(_MOST_COSTS // max(len(panel.others), 1))
        for one, other in combinations(range(len(parts)), 2):
            rows, side = pooled(parts[one], parts[other])
            splits = [side] if one else [side, *panel.shuffles[other]]
            found = wasserstein_distances(points[rows], weight[rows], splits, most_rows, True)
            self.apart[one, other] = found[0]
            if one == 0:
                self.shuffled[other] = np.array(found[1:])

    def lead(self, group: int) -> int:
        """1 or -1 if the group's mean is clearly above or below the reference's, or else 0."""
        ahead = self.means[group] - self.means[0]
        return int(np.sign(ahead)) if abs(ahead) > self.shuffled[group].max() else 0

    def entries(self) -> Iterator[Entry]:
        """Yield table rows: the distance unit, and each group's percentiles, mean and gaps."""
        panel, exact = self.panel, self.panel.exact and self.on_a_line
        yield Entry("unit", self.name, value=self.unit, exact=exact, note=self.space.note)
        # Rounded percentiles draw as well, and do not quote anybody's exact value.
        digits, variances = 2 - floor(log10(self.unit if self.on_a_line else 1)), []
        for group, (part, mean) in enumerate(zip(panel.parts, self.means, strict=True)):
            entry = partial(Entry, source=self.name, group=panel.names[group], exact=panel.exact)
            values, weight = self.space.axis[part], panel.weight[part]
            shares = list(PERCENTILES.values())
            cuts = np.quantile(values, shares, weights=weight, method="inverted_cdf")
            for key, cut in zip(PERCENTILES, cuts, strict=True):
                yield entry(key, value=round(float(cut), digits))
            yield entry("mean", value=mean)
            variances.append(((weight / weight.sum() * (values - mean)) ** 2).sum())
            if group:
                entry, ahead = partial(entry, reference=panel.names[0]), mean - self.means[0]
                gap = self.apart[0, group] * (1 if ahead >= 0 else -1)
                yield entry("gap", value=gap, floor=float(self.shuffled[group].max()), exact=exact)
                error = float(np.sqrt(variances[0] + variances[group]))
                yield entry("mean_gap", value=ahead, floor=FLOOR_ERRORS * error)
