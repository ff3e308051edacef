"""Random numbers that depend on a row and a seed alone, never on batches or library versions."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from betterworld.core.arrays import Floats, Ints


def uniform(keys: Ints, seed: int, purpose: str) -> Floats:
    """A reproducible uniform draw on [0, 1) per key. Each `purpose` gives independent draws."""
    return (scramble(keys, seed, purpose) >> np.uint64(11)) * 2.0**-53


def scramble(keys: Ints, seed: int, purpose: str) -> NDArray[np.uint64]:
    """Hash integer keys one to one onto random-looking 64-bit numbers, by seed and purpose."""
    salt = _splitmix64(np.array([seed], np.uint64)) ^ np.uint64(crc32(purpose.encode()))
    return _splitmix64(keys.astype(np.uint64) + _splitmix64(salt))


def generator(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """A numpy Generator with a separate stream for each seed, purpose and set of indices."""
    return np.random.default_rng([seed, crc32(purpose.encode()), *indices])


def _splitmix64(counter: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
