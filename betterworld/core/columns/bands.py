"""Cut a measurement into bands at its quartiles, from a bounded sample of its values."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from betterworld.core.arrays import Floats

QUANTILES = (0.25, 0.5, 0.75)
_KEPT_A_BATCH = 4_000
_KEPT_BATCHES = 32
_SHARES = (np.arange(_KEPT_A_BATCH) + 0.5) / _KEPT_A_BATCH


@dataclass
class QuantileSample:
    """Evenly spaced quantiles of each batch, which stand for it whatever the order of its rows."""

    batches: list[tuple[Floats, float]] = field(default_factory=list)
    """Each batch's quantiles, and the weight that one of them stands for."""

    @classmethod
    def of(cls, ordered: Floats, weight: Floats | float) -> Self:
        """Sample sorted values, given the weight of each or one weight for all."""
        if not len(ordered):
            return cls()
        if isinstance(weight, float):
            kept = min(len(ordered), _KEPT_A_BATCH)
            picks = ((np.arange(kept) + 0.5) * len(ordered) / kept).astype(np.int64)
            total = weight * len(ordered)
        else:
            reached = np.cumsum(weight)
            picks, total = np.searchsorted(reached, _SHARES * reached[-1]), float(reached[-1])
        # A column that only rows of no weight fill still needs bands.
        return cls([(ordered[picks].astype(np.float64), max(total, 1e-200) / len(picks))])

    @property
    def values(self) -> Floats:
        return np.concatenate([kept for kept, _ in self.batches])

    def merge(self, later: "QuantileSample") -> None:
        self.batches += later.batches
        if len(self.batches) > _KEPT_BATCHES:
            self.batches = [(self._quantiles(_SHARES), self._weights.sum() / _KEPT_A_BATCH)]

    def edges(self, shortened: bool) -> tuple[float, ...]:
        """The quartiles. A value that a quarter of the people hold also ends a band."""
        values, weights = self.values, self._weights
        cuts = set(self._quantiles(np.array(QUANTILES)).tolist())
        quarter = weights.sum() / 4
        for cut in sorted(cuts):
            above = values[values > cut]
            if len(above) and (cut == values.min() or weights[values == cut].sum() >= quarter):
                cuts.add(float(above.min()))
        edges = np.array(sorted(cuts - {values.min()} or cuts))
        # Short edges read well, and do not quote anybody's exact value.
        for digits in range(3, 16) if shortened else ():
            short = [float(f"{edge:.{digits}g}") for edge in edges]
            moved = np.abs(np.array(short) - edges).max()
            if len(set(short)) == len(edges) and min(short) > values.min():
                spread = np.ptp(edges) if len(edges) > 1 else abs(edges[0] - values.min())
                if moved <= 0.01 * spread:
                    return tuple(short)
        return tuple(edges.tolist())

    @property
    def _weights(self) -> Floats:
        return np.concatenate([np.full(len(kept), weight) for kept, weight in self.batches])

    def _quantiles(self, shares: Floats) -> Floats:
        found = np.quantile(self.values, shares, weights=self._weights, method="inverted_cdf")
        return np.asarray(found)
