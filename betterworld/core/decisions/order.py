"""How far a correction changes the order of people within their own group."""

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.findings import Finding

_FAR = 0.05


def order_changed(group: Ints, real: Floats, better: Floats) -> list[Finding]:
    """A note on the rows whose place in their own group differs by score. A tie is no change."""
    before, after = (np.lexsort((*keys, group)) for keys in ((better, real), (real, better)))
    places = np.abs(np.argsort(before) - np.argsort(after))
    if len(group) < FEWEST_SHOWN or not places.any():
        return []
    _, place, sizes = np.unique(group, return_inverse=True, return_counts=True)
    far = places > _FAR * sizes[place]
    return [Finding.of("order_changed", moved=(places > 0).mean(), far=far.mean()).at("note")]
