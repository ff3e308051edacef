"""Selection parity: the cheapest score shifts by group that reach a required impact ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.columns.coders import unrecorded
from betterworld.core.columns.values import Value, numbers
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.programme import Applicants, Programme
from betterworld.core.findings import Finding
from betterworld.core.fitting.stored_correction import with_average
from betterworld.core.groups import Crossed
from betterworld.core.model.anchored import GroupShifts, PredictedShifts, mixed, shifted
from betterworld.core.proxies import Proxy, linear_estimator
from betterworld.core.transformations.anchored import AnchoredParity
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Moments
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.core.transformations.protocol import (
    Members,
    Parameters,
    Review,
    StoringContext,
    Training,
)

_NEAR_ENOUGH = 0.01


@dataclass
class SelectionParity(AnchoredParity, kind="selection_parity"):
    """Shifts group scores to reach an impact ratio. A blind model weighs shifts by P(group | x)."""

    groups: Crossed
    ratio: float
    share: float | None = None
    threshold: float | None = None
    select: str = "highest"
    gain: float | str = 0.0
    loss: float | str = 0.0
    reference: Mapping[str, Value] = field(default_factory=dict)
    proxies: tuple[Proxy, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        amounts = (amount for amount in (self.gain, self.loss) if isinstance(amount, str))
        chances = (name for proxy in self.proxies for name in proxy.reads)
        return tuple(dict.fromkeys([*super().columns, *amounts, *chances]))

    def targets(
        self, members: Members, anchor: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        shifts = self.lookup(parameters, "shift", 0.0)
        if members.membership is None:
            return shifted(anchor, shifts[members.group])
        return shifted(anchor, mixed(members.membership, shifts[self._predicted()]))

    def review(self, training: Training, gamma: float) -> Review:
        pooled = StatisticalParity(self.groups, "overall").review(training, gamma)
        return replace(pooled, findings=[f for f in pooled.findings if f.severity == "failure"])

    def learn_from(self, members: Members, whole: Moments, like: Parameters | None) -> Parameters:
        compared, programme = self._programme(members, whole)
        shifts = np.zeros(len(self.groups.names))
        if like is None and self.proxies:
            # Predicted proxies are blurred groups. The programme must see them made sharp again.
            _, basis = linear_estimator(self.groups, self.proxies, members.people, members.weight)
            basis = basis[compared][:, compared]
            sharp = sparse.csr_array(programme.people.membership @ basis)
            programme = replace(programme, people=replace(programme.people, membership=sharp))
            shifts[compared] = self._sign * basis @ programme.solve()
        elif like is None:
            shifts[compared] = self._sign * programme.solve()
        else:
            given = self._sign * self.lookup(like, "shift", 0.0)[compared]
            shifts[compared] = self._sign * programme.rescaled(given)
        present = np.flatnonzero(whole.weight > 0)
        return {self.groups.names[group]: {"shift": shifts[group] + 0.0} for group in present}

    def findings(self, members: Members, whole: Moments, learned: Parameters) -> list[Finding]:
        compared, programme = self._programme(members, whole)
        shifts, found = self._sign * self.lookup(learned, "shift", 0.0)[compared], []
        before, reached = programme.impact_ratio(0 * shifts), programme.impact_ratio(shifts)
        figures = {"ratio": self.ratio, "before": before, "reached": reached}
        if not programme.has_highest_rate:
            found.append(Finding.of("no_ratio_to_set"))
        elif before >= self.ratio:
            found.append(Finding.of("ratio_already_met", **figures).at("note"))
        elif reached < self.ratio - _NEAR_ENOUGH:
            code = "ratio_not_reached_blind" if self.group_predictor else "ratio_not_reached"
            found.append(Finding.of(code, **figures))
        if len(small := np.setdiff1d(np.flatnonzero(whole.weight > 0), compared)):
            names = [self.groups.names[group] for group in small]
            found.append(Finding.of("ratio_not_set", groups=names, rows=FEWEST_ROWS))
        return found

    def stored(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> GroupShifts | PredictedShifts:
        shifts, known = self.lookup(learned[0], "shift", 0.0), self.known_groups(learned[0])
        if self.group_predictor:
            return PredictedShifts(self.group_predictor, tuple(shifts[self._predicted()].tolist()))
        each = with_average(shifts, known, context.mass(self.groups))
        return GroupShifts(self.groups, each, tuple(known.tolist()))

    @property
    def _sign(self) -> int:
        return 1 if self.select == "highest" else -1

    def _predicted(self) -> Ints:
        assert self.group_predictor
        return np.array([self.groups.names.index(name) for name in self.group_predictor.names])

    def _programme(self, members: Members, whole: Moments) -> tuple[Ints, Programme]:
        """The groups large enough to compare, and the optimisation problem for their shifts."""
        count, group, weight = len(self.groups.names), members.group, members.weight
        compared = self._predicted() if self.group_predictor else np.flatnonzero(whole.estimable)

        def by_group(values: Floats) -> sparse.csr_array:
            places = np.arange(len(group)), group
            return sparse.csr_array((values, places), (len(group), count))[:, compared]

        seen = by_group(np.ones(len(group))) if members.membership is None else members.membership
        counted = by_group(ratio(weight, sums_by(group, weight, count)[group]))
        if self.proxies:
            # The linear estimator. A weighted ratio would meet the goal long before the true one.
            linear, _ = linear_estimator(self.groups, self.proxies, members.people, weight)
            counted = sparse.csr_array(linear[:, compared])
        gain, loss = (
            numbers(members.people[a]) if isinstance(a, str) else np.full(len(group), a)
            for a in (self.gain, self.loss)
        )
        score, threshold = members.anchors, self.threshold
        if self._sign < 0:
            score, gain, loss = 1 - score, -loss, -gain
            threshold = None if threshold is None else 1 - threshold
        amounts = np.nan_to_num(gain), np.nan_to_num(loss)
        people = Applicants(score, weight, sparse.csr_array(seen), counted, *amounts)
        controls = Attribute(self.groups, ("",)).controls(self.reference)
        recorded = (controls & ~self.groups.marked(unrecorded))[compared]
        return compared, Programme(people, self.share, threshold, self.ratio, recorded)
