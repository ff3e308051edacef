"""Search half of the people for unlisted miscalibrated subgroups, and confirm on the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.audit.cohort_sums import row_terms
from betterworld.core.audit.conditions import Conditions
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.audit.intervals import bias_columns
from betterworld.core.audit.sums import Sums
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.codebook import Column
from betterworld.core.holdout import Scored
from betterworld.core.randomness import uniform

MOST_RULES = 5
MOST_CONDITIONS = 3
_BEAM = 6
_PRICE = 6.0
"""What a condition must add to a rule's squared z-score, or about what chance adds."""
_PLAIN = 16.0
"""The squared z-score from which a listed cohort counts as off."""
_LEAST_VARIANCE = 0.005

Rule = tuple[tuple[int, int], ...]
"""For each condition, in order, its column's place and its own place there."""


def discover(
    sample: Scored, columns: Mapping[str, Column], listed: Cohorts, beta: float, seed: int
) -> pl.DataFrame:
    """Find and tabulate miscalibrated subgroups. A true score gets any with chance β at most."""
    first = uniform(sample.person, seed, "discovery") < 0.5
    searched, fresh = sample.filter(first), sample.filter(~first)
    offered = [c for name, kind in columns.items() if (c := Conditions.of(name, kind, searched))]
    searching, confirming = _Half.of(searched, offered, listed), _Half.of(fresh, offered, listed)

    terms = row_terms(fresh)
    pieces = [Sums.of(np.zeros(0, np.int64), {name: t[:0] for name, t in terms.items()})]
    names: list[str] = []
    directions = []
    for rule, direction in searching.rules():
        rows = confirming.rows(rule)
        if confirming.people[rows].sum() < FEW_PEOPLE:
            continue
        # Rules come strongest first, so one that fresh rows do not bear out ends the search.
        if direction * confirming.z_score(rows) < 2:
            break
        key = np.full(len(rows), len(names))
        pieces.append(Sums.of(key, {name: term[rows] for name, term in terms.items()}))
        names.append(" & ".join(offered[column].names[place] for column, place in rule))
        directions.append(direction)
    sums = Sums.stacked(pieces)
    # Every rule that might have been tried takes its share of the risk.
    bias = bias_columns(sums, "better", beta * max(len(sums), 1) / MOST_RULES)
    shown = np.where(np.array(directions) > 0, bias["lower"] > 0, bias["upper"] < 0)
    table = {
        "rule": pl.Series(names, dtype=pl.String),
        "rows": sums["rows"].astype(np.int64),
        "share": np.minimum(sums["weight"] / fresh.weight.sum(), 1),
        **bias,
    }
    return pl.DataFrame(table).filter(shown)


@dataclass(frozen=True)
class _Half:
    offered: Sequence[Conditions]
    codes: list[NDArray[np.uint8]]
    excess: Floats
    """Weighted score minus label, less what the listed cohorts explain."""
    variance: Floats
    people: Floats

    @classmethod
    def of(cls, half: Scored, offered: Sequence[Conditions], listed: Cohorts) -> "_Half":
        spread = np.maximum(half.score * (1 - half.score), _LEAST_VARIANCE)
        other = half.weight if half.other_weight is None else half.other_weight[:, 1]
        variance = half.person_rows * (half.weight * other) * spread
        excess = half.weight * (half.score - half.better_label)
        # Errors that the table `cohorts` already shows would otherwise fill every rule.
        for cohort in listed.memberships(listed.encode(half.people)):
            slot, size = cohort + 1, len(listed) + 1
            total = sums_by(slot, excess, size)
            off = total**2 > _PLAIN * sums_by(slot, variance, size)
            off[0] = False
            if off.any():
                excess -= half.weight * (off * ratio(total, sums_by(slot, half.weight, size)))[slot]
        codes = [conditions.encode(half.people) for conditions in offered]
        return cls(offered, codes, excess, variance, 1 / half.person_rows)

    def rules(self) -> Iterator[tuple[Rule, float]]:
        """Yield the most miscalibrated subgroup and its bias's sign, then repeat on the rest."""
        left = np.arange(len(self.excess))
        for _ in range(MOST_RULES):
            rule = self._best(left)
            if not rule:
                return
            rows = self.rows(rule, left)
            yield rule, np.sign(self.z_score(rows))
            left = np.setdiff1d(left, rows, assume_unique=True)

    def rows(self, rule: Rule, among: Ints | None = None) -> Ints:
        rows = np.arange(len(self.excess)) if among is None else among
        for column, place in rule:
            rows = rows[self.offered[column].meets[place][self.codes[column][rows]]]
        return rows

    def z_score(self, rows: Ints) -> float:
        return float(self.excess[rows].sum() / np.sqrt(self.variance[rows].sum()))

    def _best(self, among: Ints) -> Rule:
        """The subgroup with the best penalised z², by beam search and then swapping conditions."""
        worth: dict[Rule, float] = {(): _PRICE}
        beam: list[Rule] = [()]
        for _ in range(MOST_CONDITIONS):
            longer = dict(found for rule in beam for found in self._extensions(rule, among))
            worth |= longer
            beam = sorted(longer, key=longer.__getitem__, reverse=True)[:_BEAM]
        expanded: set[Rule] = set()
        while True:
            best = max(worth, key=worth.__getitem__)
            shorter = {best[:place] + best[place + 1 :] for place in range(len(best))} - expanded
            if not shorter:
                return best
            for rule in sorted(shorter):
                worth |= dict(self._extensions(rule, among))
            expanded |= shorter

    def _extensions(self, rule: Rule, among: Ints) -> Iterator[tuple[Rule, float]]:
        """Yield `rule` plus each column's best condition of each sign, with its penalised z²."""
        rows = self.rows(rule, among)
        terms = self.excess[rows], self.variance[rows], self.people[rows]
        for column, conditions in enumerate(self.offered):
            codes, meets = self.codes[column][rows].astype(np.int64), conditions.meets
            excess, variance, people = (
                (meets * sums_by(codes, term, meets.shape[1])).sum(axis=1) for term in terms
            )
            narrows = (people >= FEW_PEOPLE) & (people < terms[2].sum() - 1e-6)
            # A small subgroup's error shows about as plainly in the rest, with the other sign.
            for side in filter(np.any, (narrows & (excess > 0), narrows & (excess <= 0))):
                squared = np.where(side, ratio(excess**2, variance), -1)
                place = int(squared.argmax())
                longer = tuple(sorted([*rule, (column, place)]))
                yield longer, float(squared[place]) - _PRICE * len(longer)
