"""Sums over the rows that each score selects, which add across batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, distinct, sums_by
from betterworld.core.audit.sums import Sums
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.cutoffs import Cutoff
from betterworld.core.decisions.rule import Rule

# Where a row stands against a cut-off: clear of it, in its margin, or tied at it.
_ZONES = ("selected", "just selected", "tied", "just left out", "left out")
_KINDS = (len(_ZONES), len(_ZONES), 2)
"""A kind of row has a zone under a score, a zone under the baseline, and a recorded outcome."""
_KINDS_A_GROUP = int(np.prod(_KINDS))


@dataclass(frozen=True)
class DecisionSums:
    """Sums for each score and split of people, by group, side of the cut-off and outcome."""

    sums: dict[str, list[Sums]]
    changed: frozenset[str]
    """The scores that differ from the baseline in some row."""

    @classmethod
    def of(cls, rule: Rule, cutoffs: Mapping[str, Cutoff], batch: Candidates) -> "DecisionSums":
        zones = [_zone(rule.positions(batch.scores[name]), cut) for name, cut in cutoffs.items()]
        # Rows that are alike in every way are added up once, and not once for each attribute.
        alike, row = distinct(np.stack([batch.favourable, *zones, *batch.groups]))
        terms = {name: sums_by(row, term, alike.shape[1]) for name, term in _terms(batch).items()}
        (favourable, *zones), groups = alike[: len(zones) + 1], alike[len(zones) + 1 :]
        sums = {}
        for name, zone in zip(cutoffs, zones, strict=True):
            kind = np.ravel_multi_index((zone, zones[0], favourable), _KINDS)
            sums[name] = [Sums.of(group * _KINDS_A_GROUP + kind, terms) for group in (0, *groups)]
        baseline = batch.scores[next(iter(cutoffs))]
        return cls(sums, frozenset(n for n in cutoffs if (batch.scores[n] != baseline).any()))

    def __add__(self, other: "DecisionSums") -> "DecisionSums":
        return DecisionSums(
            {
                name: [mine + theirs for mine, theirs in zip(sums, other.sums[name], strict=True)]
                for name, sums in self.sums.items()
            },
            self.changed | other.changed,
        )


@dataclass(frozen=True)
class Standing:
    """For each class of rows, the fraction a score selects, and whether it is near the cut-off."""

    selected: Floats
    """0, 1, or the fraction of the rows tied at the cut-off."""
    marginal: Mask
    """Whether it is near a cut-off that was estimated."""

    @classmethod
    def of(cls, zone: Ints, cutoff: Cutoff) -> "Standing":
        marginal = (zone > 0) & (zone < len(_ZONES) - 1) & (cutoff.margin is not None)
        return cls(np.array([1, 1, cutoff.fraction, 0, 0])[zone], marginal)


@dataclass(frozen=True)
class Selections:
    """One score's sums by group, outcome, and side of its own and the baseline score's cut-offs."""

    sums: Sums
    groups: int
    group: Ints
    score: Standing
    baseline: Standing
    favourable: Mask

    @classmethod
    def of(cls, sums: Sums, groups: int, cutoffs: Sequence[Cutoff]) -> "Selections":
        """Unpack keyed sums by group and selection, given the score's and baseline's cut-offs."""
        group, *zones, favourable = np.unravel_index(sums.keys, (groups, *_KINDS))
        score, baseline = map(Standing.of, zones, cutoffs)
        return cls(sums, groups, group, score, baseline, favourable == 1)

    def total(self, column: str, factor: Floats | Mask | float = 1.0) -> Floats:
        """For each group, the sum of a column, with each entry first multiplied by `factor`."""
        return sums_by(self.group, self.sums[column] * factor, self.groups)


def standing_of(rule: Rule, score: str, cutoff: Cutoff, batch: Candidates) -> tuple[Floats, Floats]:
    """How much of each row a score selects, and whether it is near an estimated cut-off."""
    found = Standing.of(_zone(rule.positions(batch.scores[score]), cutoff), cutoff)
    return found.selected, found.marginal.astype(np.float64)


def _zone(position: Ints, cutoff: Cutoff) -> Ints:
    """Each row's zone around the cut-off, from 0 (clearly selected) to 4 (clearly left out)."""
    first, last = cutoff.margin or (cutoff.position, cutoff.position)
    passed = position >= first, position >= cutoff.position, position > cutoff.position
    return np.asarray(sum((side.view(np.int8) for side in passed), (position > last).view(np.int8)))


def _terms(batch: Candidates) -> dict[str, Floats]:
    """What each row adds to the sums.

    A person's k rows may all move together, so squares are scaled by k, as in the audit.
    """
    squares = batch.person_rows * batch.weight**2
    return {
        "rows": batch.rows,
        "observed": batch.rows * batch.observed,
        "observed weight": batch.weight * batch.observed,
        "people": 1 / batch.person_rows,
        "weight": batch.weight,
        "correction": batch.weight * batch.correction,
        "value": batch.weight * batch.value,
        "squares": squares,
        "largest squares": squares * batch.growth,
        "squares × value": squares * batch.value,
        "squares × value²": squares * batch.value**2,
    }
