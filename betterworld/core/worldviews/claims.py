"""Test worldview claims, such as structural bias, as supported, refuted or inconclusive."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from betterworld.core.arrays import Floats, Mask
from betterworld.core.worldviews.adjusted import NO_OVERLAP
from betterworld.core.worldviews.entry import Conclusion, Entry
from betterworld.core.worldviews.layout import Layout
from betterworld.core.worldviews.limits import Limits
from betterworld.core.worldviews.maps import FLAT, NO_WITHIN, ONE_GROUP, Map
from betterworld.core.worldviews.panel import Panel
from betterworld.core.worldviews.skew import ROUNDING
from betterworld.core.worldviews.swapped import ScoreChanges

_CHANCE = 0.05
"""The risk of passing a floor by chance, shared among the groups that a claim looks at."""
_ONLY_ADJUSTED = "an adjusted gap, which cannot show whether the score reads the group"
_OPPOSITE: dict[Conclusion, Conclusion] = {"supported": "refuted", "refuted": "supported"}


def about_the_construct(maps: list[Map], limits: Limits) -> list[Entry]:
    """Test the claims that compare the true trait (construct) with features, outcome and scores.

    Structural bias (Definition 7) is a skew above the limit in what is recorded.
    Non-discrimination (Definition 5) is a skew of at most the limit in the decision.
    """
    observed, outcome, *scores = maps
    return [
        _wysiwyg(observed, limits.distortion),
        *(_skewed("structural_bias", each, limits.skew) for each in (observed, outcome)),
        _denied(_unequal(observed.source, limits.gap)),
        *(_denied(_skewed("non_discrimination", each, limits.skew)) for each in scores),
    ]


def direct_discrimination(score: Layout, changes: ScoreChanges, limit: float) -> Entry:
    """Test whether scores change when people are put in the reference group (Definition 8).

    Two people who differ only in group are at no distance in the observed space, so the gap
    between their scores is their distortion. Over all pairs it would be large for any score, which
    flattens many dimensions.
    """
    floors = changes.error / score.unit * ndtri(1 - _CHANCE / 2 / len(changes.mean))
    claim = Entry("direct_discrimination", "observed", score.name, exact=changes.exact)
    return _any_above(claim, score.panel, changes.mean / score.unit, floors, limit)


def widest_adjusted_gap(measured: Map, limit: float) -> Entry:
    """Report the largest adjusted group gap in a score that cannot be recomputed, with no verdict.

    A stand-in for Definition 8: it shows gaps in group-blind scores, and misses gaps that cancel.
    """
    claim = Entry("direct_discrimination", "observed", measured.target.name, limit=limit)
    if not (known := [gap for gap in measured.adjusted if gap.finding == "measured"]):
        return claim.undefined(NO_OVERLAP if measured.adjusted else ONE_GROUP)
    sizes, floors = np.abs(np.array([(g.value, g.floor) for g in known])).T / measured.target.unit
    place = int(sizes.argmax())
    gap, value, floor = known[place], float(sizes[place]), float(floors[place])
    claim = replace(claim, group=gap.group, reference=gap.reference, exact=gap.exact)
    return replace(claim, value=value, floor=floor, note=_ONLY_ADJUSTED)


def _wysiwyg(measured: Map, limit: float) -> Entry:
    """Test if records keep true distances (Assumption 6) in 95% of pairs; the max grows with n."""
    claim = Entry("wysiwyg", measured.source.name, measured.target.name, limit=limit)
    if measured.source.flat or measured.target.flat:
        return claim.undefined(FLAT)
    value, exact = measured.distortion.p95, measured.exact and measured.distortion.exact
    finding: Conclusion = "supported" if value <= limit else "refuted"
    return replace(claim, value=value, finding=finding, exact=exact)


def _unequal(construct: Layout, limit: float) -> Entry:
    """Test whether groups differ in the true trait (construct), as distribution parity denies."""
    claim, panel = Entry("all_equal", construct.name, limit=limit), construct.panel
    if not (panel.others and np.ptp(construct.space.points, axis=0).any()):
        return claim.undefined(FLAT if panel.others else ONE_GROUP)
    gaps = np.array([construct.apart[0, group] for group in panel.others]) / construct.unit
    chance = _floors([construct.shuffled[group] for group in panel.others]) / construct.unit
    claim = replace(claim, exact=panel.exact and construct.on_a_line)
    return _any_above(claim, panel, gaps, chance, limit)


def _skewed(measure: str, measured: Map, limit: float) -> Entry:
    """Test whether any group's skew against the reference, at equal shares, is above the limit.

    The skew of all groups at once would shrink with their number, and hide a small one.
    """
    source, target, panel = measured.source, measured.target, measured.panel
    claim, others = Entry(measure, source.name, target.name, limit=limit), panel.others
    if not others or source.flat:
        return claim.undefined(FLAT if others else ONE_GROUP)
    between = np.array([_change(measured, group) for group in others]) / 4
    shuffled = [target.shuffled[g] / target.unit - source.shuffled[g] / source.unit for g in others]
    chance = _floors(shuffled) / 4
    within = np.array([measured.within[0] + measured.within[group] for group in others]) / 2
    # Noise that treats everyone alike also shrinks a true gap between groups, which is skew too.
    uneven = np.array([g.value is None or abs(g.value) > (g.floor or 0) for g in measured.adjusted])
    finding, place = _judged(between, chance, limit * within + ROUNDING, uneven)
    if finding == "inconclusive" and between[place] - chance[place] > limit * within[place]:
        claim = replace(claim, note="the groups fare alike at equal construct")
    claim = replace(claim, group=panel.names[place + 1], reference=panel.names[0], finding=finding)
    if not within[place]:
        return replace(claim, note=NO_WITHIN)
    value, floor = (float(part[place] / within[place]) for part in (between, chance))
    return replace(claim, value=value, floor=floor, exact=measured.exact)


def _any_above(claim: Entry, panel: Panel, sizes: Floats, floors: Floats, limit: float) -> Entry:
    """Judge whether any group's statistic exceeds the limit, and record the deciding group."""
    finding, place = _judged(sizes, floors, limit)
    claim = replace(claim, group=panel.names[place + 1], reference=panel.names[0], finding=finding)
    return replace(claim, value=float(sizes[place]), floor=float(floors[place]), limit=limit)


def _floors(shuffled: list[Floats]) -> Floats:
    """Each group's noise floor: a prediction bound on its statistic under one more permutation."""
    draws = np.array(shuffled)
    groups, count = draws.shape
    errors = stdtrit(count - 1, 1 - _CHANCE / 2 / groups) * np.sqrt(1 + 1 / count)
    return np.asarray(np.abs(draws.mean(axis=1)) + errors * draws.std(axis=1, ddof=1))


def _judged(
    sizes: Floats, floors: Floats, limits: Floats | float, eligible: Mask | bool = True
) -> tuple[Conclusion, int]:
    """Conclude whether any statistic exceeds its limit beyond noise, and give the deciding one."""
    least, most = eligible * (sizes - floors) / limits, (sizes + floors) / limits
    if least.max() > 1:
        return "supported", int(least.argmax())
    return "refuted" if most.max() <= 1 else "inconclusive", int(most.argmax())


def _denied(claim: Entry) -> Entry:
    return replace(claim, finding=_OPPOSITE.get(claim.finding, claim.finding))


def _change(measured: Map, group: int) -> float:
    """How much a group's distance from the reference changes across spaces, counting a reversal."""
    source, target, panel = measured.source, measured.target, measured.panel
    part = panel.parts[0]
    before, after = (end.space.axis[part] - end.means[0] for end in (source, target))
    together = np.sign((panel.weight[part] * before * after).sum())
    if source.lead(group) * target.lead(group) * together < 0:
        return sum(end.apart[0, group] / end.unit for end in (source, target))
    return measured.change(0, group)
