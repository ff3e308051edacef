"""The assumptions and definitions of the framework, each as a test with three answers."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from betterworld.core.arrays import Floats, Mask
from betterworld.core.worldviews.adjusted import NO_OVERLAP
from betterworld.core.worldviews.entry import Conclusion, Entry
from betterworld.core.worldviews.layout import Layout
from betterworld.core.worldviews.maps import FLAT, NO_WITHIN, ONE_GROUP, Map
from betterworld.core.worldviews.panel import Panel
from betterworld.core.worldviews.skew import ROUNDING
from betterworld.core.worldviews.swapped import ScoreChanges

_CHANCE = 0.05
"""The risk of passing a floor by chance, shared among the groups that a claim looks at."""
_ONLY_ADJUSTED = "an adjusted gap, which cannot show whether the score reads the group"
_OPPOSITE: dict[Conclusion, Conclusion] = {"supported": "refuted", "refuted": "supported"}


def wysiwyg(measured: Map, limit: float) -> Entry:
    """Test Assumption 6 on 95% of pairs, since under any noise the worst grows with the table."""
    claim = Entry("wysiwyg", measured.source.name, measured.target.name, limit=limit)
    if measured.source.flat or measured.target.flat:
        return replace(claim, finding="undefined", note=FLAT)
    value, exact = measured.distortion.p95, measured.exact and measured.distortion.exact
    finding: Conclusion = "supported" if value <= limit else "refuted"
    return replace(claim, value=value, finding=finding, exact=exact)


def structural_bias(measured: Map, adjusted: list[Entry], panel: Panel, limit: float) -> Entry:
    """Definition 7: is the skew from the construct to what is recorded above the limit?"""
    return _skewed("structural_bias", measured, adjusted, panel, limit)


def non_discrimination(measured: Map, adjusted: list[Entry], panel: Panel, limit: float) -> Entry:
    """Definition 5: is the skew from the construct to the decision at most the limit?"""
    return _denied(_skewed("non_discrimination", measured, adjusted, panel, limit))


def direct_discrimination(
    changes: ScoreChanges, score: Layout, panel: Panel, limit: float
) -> Entry:
    """Definition 8, for two people who differ only in their group.

    They are at no distance in the observed space, so the gap between their scores is their
    distortion. Over all pairs it would be large for any score, which flattens many dimensions.
    """
    sizes = changes.mean / score.unit
    floors = changes.error / score.unit * ndtri(1 - _CHANCE / 2 / len(sizes))
    finding, place = _judged(sizes, floors, limit)
    claim = Entry("direct_discrimination", "observed", score.name, limit=limit, finding=finding)
    claim = replace(claim, group=panel.names[place + 1], reference=panel.names[0])
    return replace(
        claim, value=float(sizes[place]), floor=float(floors[place]), exact=changes.exact
    )


def widest_adjusted_gap(adjusted: list[Entry], score: Layout, limit: float) -> Entry:
    """Stands in for Definition 8 when the score cannot be computed again, and finds nothing.

    A regression shows gaps in scores that never read the group, and misses gaps that cancel.
    """
    claim = Entry("direct_discrimination", "observed", score.name, limit=limit)
    gaps = [entry for entry in adjusted if entry.target == score.name]
    known = [entry for entry in gaps if entry.finding == "measured"]
    if not known:
        return replace(claim, finding="undefined", note=NO_OVERLAP if gaps else ONE_GROUP)
    sizes, floors = np.abs(np.array([(gap.value, gap.floor) for gap in known])).T / score.unit
    place = int(sizes.argmax())
    gap, value, floor = known[place], float(sizes[place]), float(floors[place])
    claim = replace(claim, group=gap.group, reference=gap.reference, exact=gap.exact)
    return replace(claim, value=value, floor=floor, note=_ONLY_ADJUSTED)


def all_equal(construct: Layout, panel: Panel, limit: float) -> Entry:
    """Test whether the groups have the same construct, as statistical parity assumes."""
    claim = Entry("all_equal", construct.name, limit=limit)
    if len(panel.parts) == 1 or not np.ptp(construct.space.points, axis=0).any():
        why = ONE_GROUP if len(panel.parts) == 1 else FLAT
        return replace(claim, finding="undefined", note=why)
    others = range(1, len(panel.parts))
    gaps = np.array([construct.apart[0, group] for group in others]) / construct.unit
    chance = _floors([construct.shuffled[group] for group in others]) / construct.unit
    finding, place = _judged(gaps, chance, limit)
    return _denied(
        replace(
            claim,
            group=panel.names[place + 1],
            reference=panel.names[0],
            value=float(gaps[place]),
            floor=float(chance[place]),
            finding=finding,
            exact=panel.exact and construct.on_a_line,
        )
    )


def _skewed(
    measure: str, measured: Map, adjusted: list[Entry], panel: Panel, limit: float
) -> Entry:
    """Test whether any group's skew against the reference, at equal shares, is above the limit.

    The skew of all groups at once would shrink with their number, and hide a small one.
    """
    claim = Entry(measure, measured.source.name, measured.target.name, limit=limit)
    if len(panel.parts) == 1 or measured.source.flat:
        why = ONE_GROUP if len(panel.parts) == 1 else FLAT
        return replace(claim, finding="undefined", note=why)
    others = range(1, len(panel.parts))
    between = np.array([_change(measured, panel, group) for group in others]) / 4
    chance = _floors([measured.chance_changes(group) for group in others]) / 4
    within = np.array([measured.within[0] + measured.within[group] for group in others]) / 2
    # Noise that treats everyone alike also shrinks a true gap between groups, which is skew too.
    gaps = (entry for entry in adjusted if entry.target == measured.target.name)
    uneven = np.array([gap.value is None or abs(gap.value) > (gap.floor or 0) for gap in gaps])
    finding, place = _judged(between, chance, limit * within + ROUNDING, uneven)
    if finding == "inconclusive" and between[place] - chance[place] > limit * within[place]:
        claim = replace(claim, note="the groups fare alike at equal construct")
    claim = replace(claim, group=panel.names[place + 1], reference=panel.names[0], finding=finding)
    if not within[place]:
        return replace(claim, note=NO_WITHIN)
    value, floor = (float(part[place] / within[place]) for part in (between, chance))
    return replace(claim, value=value, floor=floor, exact=measured.exact)


def _floors(shuffled: list[Floats]) -> Floats:
    """For each group, a prediction bound on the size of one more shuffle."""
    draws = np.array(shuffled)
    groups, count = draws.shape
    errors = stdtrit(count - 1, 1 - _CHANCE / 2 / groups) * np.sqrt(1 + 1 / count)
    return np.asarray(np.abs(draws.mean(axis=1)) + errors * draws.std(axis=1, ddof=1))


def _judged(
    sizes: Floats, floors: Floats, limits: Floats | float, eligible: Mask | bool = True
) -> tuple[Conclusion, int]:
    """Whether some size is above its limit, allowing for its floor, and which one decides."""
    least, most = eligible * (sizes - floors) / limits, (sizes + floors) / limits
    if least.max() > 1:
        return "supported", int(least.argmax())
    return "refuted" if most.max() <= 1 else "inconclusive", int(most.argmax())


def _denied(claim: Entry) -> Entry:
    return replace(claim, finding=_OPPOSITE.get(claim.finding, claim.finding))


def _change(measured: Map, panel: Panel, group: int) -> float:
    """How far a group's distance from the reference changes. A swap of places is a move."""
    source, target = measured.source, measured.target
    part = panel.parts[0]
    before, after = (end.space.axis[part] - end.means[0] for end in (source, target))
    together = np.sign((panel.weight[part] * before * after).sum())
    if source.lead(group) * target.lead(group) * together < 0:
        return sum(end.apart[0, group] / end.unit for end in (source, target))
    return measured.change(0, group)
