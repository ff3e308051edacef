"""Warnings about selecting by a score: groups selected less or reordered, and weak evidence."""

from collections.abc import Collection

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.cohorts import EVERYONE
from betterworld.core.decisions.headline import corrected_groups
from betterworld.core.decisions.performance import is_supported
from betterworld.core.disclosure import FEWEST_SHOWN, shown_rows
from betterworld.core.findings import Finding

_CLEAR_MOVE = 0.005
_FAR = 0.05
_ROUNDING = 1e-9


def setbacks(decisions: pl.DataFrame) -> pl.DataFrame:
    """The table's rows for groups that the correction moves, yet that are selected less than under
    the baseline score, beyond noise. A group lowered so as to be selected less is left out."""
    audited = decisions.filter(score="audited")
    average = (audited["correction"][0] or 0) if audited.height else 0

    def is_moved(sign: int) -> pl.Expr:
        # Noise moves a group a little even when the correction is meant for another.
        least = min(max(sign * average, 0), _CLEAR_MOVE) + _ROUNDING
        return pl.col("correction") * sign > least

    corrected = is_moved(1) | (is_moved(-1) & (pl.col("select") == "lowest"))
    return corrected_groups(audited).filter(corrected, pl.col("net_upper") < 0)


def decision_warnings(decisions: pl.DataFrame) -> list[Finding]:
    """A single warning, if need be, naming the groups that a correction leaves selected less."""
    if (found := setbacks(shown_rows(decisions))).is_empty():
        return []
    rule = decisions.row(0, named=True)
    baseline = decisions.filter(score=rule["score"], attribute=found["attribute"][0])
    before = dict(baseline.select("group", "selection_rate").iter_rows())
    falls = {g: [before[g], rate] for g, rate in found.select("group", "selection_rate").rows()}
    figures = {
        "rates": falls,
        "existing": rule["score"] == "existing",
        "stand_in": rule["rule"] == "stand-in",
        "lifted_out": rule["select"] == "lowest" and (found["correction"] > 0).any(),
    }
    return [Finding.of("selected_less", found["group"][0], **figures)]


def limits_of(
    decisions: pl.DataFrame, coverage: pl.DataFrame, controlled: Collection[str]
) -> list[Finding]:
    """Warnings of too few known outcomes, poor group probabilities, or a tiny reference group."""
    audited, found = shown_rows(decisions).filter(score="audited"), []
    if decisions["observed"][0]:
        rare = shown_rows(coverage).filter(supported=False)
        tenths = rare.filter(group=EVERYONE)["tenth"].to_list()
        groups = audited.filter(~is_supported())["group"]
        if tenths or len(groups):
            figures = {"tenths": list(map(str, tenths)), "groups": list(groups)}
            found.append(Finding.of("outcomes_too_rare", **figures, both=all(figures.values())))
    whole = audited.filter(~pl.col("attribute").str.contains(" & | within "))
    for state in ("too weak", "miscalibrated", "refuted"):
        if len(groups := whole.filter(bracket=state)["group"]):
            found.append(
                Finding.of(f"proxy_{state.replace(' ', '_')}", groups[0], groups=list(groups))
            )
    uncompared = audited.filter(pl.col("reference").is_null())["attribute"]
    return found + [Finding.of("no_control_group", c) for c in controlled if c in uncompared]


def order_changed(group: Ints, real: Floats, better: Floats) -> list[Finding]:
    """A note of how many rows the corrected score re-ranks within their group, ignoring ties."""
    before, after = (np.lexsort((*keys, group)) for keys in ((better, real), (real, better)))
    places = np.abs(np.argsort(before) - np.argsort(after))
    if len(group) < FEWEST_SHOWN or not places.any():
        return []
    _, place, sizes = np.unique(group, return_inverse=True, return_counts=True)
    far = places > _FAR * sizes[place]
    return [Finding.of("order_changed", moved=(places > 0).mean(), far=far.mean()).at("note")]
