"""Simulated worlds, which give real people made-up probabilities, for testing a correction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.errors import listing
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import Correction, Members, Parameters

Division = tuple[Sequence[str], Ints]
"""A way to tell people apart: the names of its values, and each person's code."""

_COPIES = 20
_ROWS = 40_000
_MOST_SPLITS = 6
_ROWS_OVER_ALL_SPLITS = 500_000

_EVEN, _LOW, _HIGH = _CONTINUOUS = "spread evenly", "mostly low", "mostly high"
_CUBES = np.diff(np.arange(_COPIES + 1) ** 4) / (4 * _COPIES**3)
_SPREADS = {
    "0.2": np.full(_COPIES, 0.2),
    "0.5": np.full(_COPIES, 0.5),
    "0.8": np.full(_COPIES, 0.8),
    "0.9": np.full(_COPIES, 0.9),
    "half 0.1 and half 0.9": np.tile([0.1, 0.9], _COPIES // 2),
    _EVEN: (np.arange(_COPIES) + 0.5) / _COPIES,
    _LOW: _CUBES,
    _HIGH: 1 - _CUBES,
}
"""The probabilities of a person's copies. Each spread adds up to a whole number of successes."""
_CONTRASTS = (("0.9", _EVEN), ("0.8", "0.2"), ("half 0.1 and half 0.9", "0.5"))


@dataclass(frozen=True, eq=False)
class World:
    """A simulated world: one distribution of probabilities for those `inside`, one for the rest."""

    who: str
    inside: Mask
    theirs: str
    others: str

    def __str__(self) -> str:
        if self.theirs == self.others:
            return f"probabilities are {self.theirs} for everyone"
        return f"probabilities are {self.theirs} for {self.who}, and {self.others} for the rest"

    @property
    def continuous(self) -> bool:
        return self.theirs in _CONTINUOUS or self.others in _CONTINUOUS

    def draw(self, person: Ints, rng: np.random.Generator) -> Floats:
        """Draw a probability for each person that is possible in this world, however unlikely."""
        p = self.probabilities(person, rng.integers(_COPIES, size=len(person)))
        free = np.where(self.inside[person], self.theirs in _CONTINUOUS, self.others in _CONTINUOUS)
        return np.where(free, rng.random(len(person)).round(4), p)

    def probabilities(self, person: Ints, copy: Ints) -> Floats:
        spreads = np.stack([_SPREADS[self.others], _SPREADS[self.theirs]])
        return np.asarray(spreads[self.inside[person].astype(np.int64), copy])

    def outcomes(self, person: Ints, copy: Ints) -> Floats:
        theirs, others = (round(_SPREADS[name].sum()) for name in (self.theirs, self.others))
        return np.where(copy < np.where(self.inside[person], theirs, others), 1.0, 0.0)


@dataclass
class Laboratory:
    """Runs a correction's learner in simulated worlds.

    The learner sees a crowd in which everyone has a multiple of 20 copies, and succeeds in exactly
    their share of them. That is the large-sample limit without the large sample. Drawn outcomes
    would break ties between groups, and a learner that takes a maximum would look bent.
    """

    correction: Correction
    members: Members
    divisions: Sequence[Division]
    seed: int
    _settled: dict[World, tuple[Parameters, Parameters]] = field(default_factory=dict)

    @cached_property
    def kinds(self) -> Ints:
        """A class number for each person, shared by those with equal codes in all `divisions`."""
        codes = np.column_stack([code for _, code in self.divisions])
        return np.unique(codes, axis=0, return_inverse=True)[1]

    @cached_property
    def crowd(self) -> tuple[Members, Ints, Ints]:
        """Replicated rows for the learner, each one's source person, and its copy number of 20.

        Rare kinds of people get as many rows as common ones, so no learner skips them as too few.
        """
        sizes = np.bincount(self.kinds)
        each = max(_ROWS / max(len(sizes), 2), 2 * _COPIES)
        copies = _COPIES * np.ceil(each / _COPIES / sizes[self.kinds]).astype(np.int64)
        order = generator(self.seed, "crowd").permutation(copies.sum())
        person = np.repeat(np.arange(len(copies)), copies)[order]
        return self.members.take(person), person, order % _COPIES

    @cached_property
    def worlds(self) -> list[World]:
        everyone = np.ones(len(self.members), np.bool_)
        alike = [World("everyone", everyone, one, one) for one in (*_CONTINUOUS, "0.5")]
        worlds = alike[:1]
        most = np.clip(_ROWS_OVER_ALL_SPLITS // len(self.crowd[1]), 1, _MOST_SPLITS)
        distinct = {code.tobytes(): (names, code) for names, code in self.divisions}
        in_turn = chain.from_iterable(zip_longest(*(_splits(*d) for d in distinct.values())))
        for who, inside in islice(filter(None, in_turn), most):
            for one, other in _CONTRASTS:
                worlds += [World(who, inside, one, other), World(who, inside, other, one)]
        return worlds + alike[1:]

    def learned(self, world: World, repeat: int) -> tuple[Parameters, Parameters]:
        """Learn parameters in this world: π from its probabilities, and π′ from its outcomes."""
        if self.correction.learns_from == "nothing":
            return {}, {}
        if world in self._settled:
            return self._settled[world]
        crowd, person, copy = self.crowd
        untouched, first, second = (generator(self.seed, "learner", repeat) for _ in range(3))
        certain = chance = self.correction.learn(crowd, world.outcomes(person, copy), first)
        if self.correction.learns_from == "predictions":
            chance = self.correction.learn(crowd, world.probabilities(person, copy), second)
        if _state(first) == _state(second) == _state(untouched):
            self._settled[world] = chance, certain
        return chance, certain


def _splits(names: Sequence[str], code: Ints) -> Iterator[tuple[str, Mask]]:
    """Yield named two-way splits of people: each value against the rest or, if many, halves."""
    values, rank = np.unique(code, return_inverse=True)
    ranks = np.arange(len(values))
    if len(values) <= _MOST_SPLITS:
        halves = [ranks == one for one in range(len(values) if len(values) > 2 else ranks[-1])]
    else:
        halves = [(ranks >> digit) & 1 == 0 for digit in range(int(ranks[-1]).bit_length())]
    for half in halves:
        yield listing((names[value] for value in values[half]), 3), half[rank]


def _state(rng: np.random.Generator) -> tuple[object, str]:
    return rng.bit_generator.state, repr(rng.bit_generator.seed_seq)
