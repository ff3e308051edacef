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
    """A mergeable quantile sketch of a numeric column, the same in any order of a batch's rows."""

    batches: list[tuple[Floats, Floats]] = field(default_factory=list)
    """Each batch's quantiles, and the weight that each stands for. A small batch is kept whole."""

    @classmethod
    def of(cls, ordered: Floats, weight: Floats | float) -> Self:
        """Sample sorted values, given the weight of each or one weight for all."""
        if not len(ordered):
            return cls()
        # A column that only rows of no weight fill still needs bands.
        weights = np.broadcast_to(np.maximum(weight, 1e-200), len(ordered))
        if len(ordered) <= _KEPT_A_BATCH:
            return cls([(ordered.astype(np.float64), weights)])
        if isinstance(weight, float):
            picks = ((np.arange(_KEPT_A_BATCH) + 0.5) * len(ordered) / _KEPT_A_BATCH).astype(int)
        else:
            reached = np.cumsum(weights)
            picks = np.searchsorted(reached, _SHARES * reached[-1])
        return cls([_evenly_weighted(ordered[picks].astype(np.float64), weights.sum())])

    @property
    def values(self) -> Floats:
        return np.concatenate([kept for kept, _ in self.batches])

    def merge(self, later: "QuantileSample") -> None:
        self.batches += later.batches
        if len(self.batches) > _KEPT_BATCHES:
            self.batches = [_evenly_weighted(self._quantiles(_SHARES), self._weights.sum())]

    def edges(self, shortened: bool) -> tuple[float, ...]:
        """Bin edges at the quartiles. A value that a quarter of people hold also ends a bin."""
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
        return np.concatenate([weights for _, weights in self.batches])

    def _quantiles(self, shares: Floats) -> Floats:
        found = np.quantile(self.values, shares, weights=self._weights, method="inverted_cdf")
        return np.asarray(found)


def _evenly_weighted(values: Floats, total: float) -> tuple[Floats, Floats]:
    return values, np.broadcast_to(total / len(values), len(values))
