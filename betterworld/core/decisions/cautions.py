"""The warning that a correction works against a group that it corrects."""

import polars as pl

from betterworld.core.decisions.headline import corrected_groups
from betterworld.core.disclosure import shown_rows
from betterworld.core.errors import listing

_CLEAR_MOVE = 0.005
_ROUNDING = 1e-9


def setbacks(decisions: pl.DataFrame) -> pl.DataFrame:
    """The rows of the corrected groups that the audited score selects less than the baseline
    does, beyond noise. A group that is lowered so as to be selected less is not among them."""
    audited = decisions.filter(score="audited")
    average = audited["correction"][0] if audited.height else 0

    def is_moved(sign: int) -> pl.Expr:
        # Noise moves a group a little even when the correction is meant for another.
        least = min(max(sign * average, 0), _CLEAR_MOVE) + _ROUNDING
        return pl.col("correction") * sign > least

    corrected = is_moved(1) | (is_moved(-1) & (pl.col("select") == "lowest"))
    return corrected_groups(audited).filter(corrected, pl.col("net_upper") < 0)


def decision_warnings(decisions: pl.DataFrame) -> list[str]:
    """One warning that names every setback, if there is any."""
    if (found := setbacks(shown_rows(decisions))).is_empty():
        return []
    rule = decisions.row(0, named=True)
    baseline = decisions.filter(score=rule["score"], attribute=found["attribute"][0])
    before = dict(baseline.select("group", "selection_rate").iter_rows())
    falls = listing(
        f"{group} ({before[group]:.1%} to {rate:.1%})"
        for group, rate in found.select("group", "selection_rate").iter_rows()
    )
    name = "your existing score" if rule["score"] == "existing" else "the real-world score"
    if rule["select"] == "lowest" and (found["correction"] > 0).any():
        cure = (
            "The decision takes the lowest scores, so lifting a group's chance of the favourable "
            "outcome lowers its priority. To raise its priority, make the need that the programme "
            "serves the favourable outcome, and select the highest."
        )
    else:
        cure = "Another strength, or a blind model, may do better: a sweep compares them."
    stand_in = " The cut-off is a stand-in: set [decision]." if rule["rule"] == "stand-in" else ""
    return [f"A corrected group is selected less than by {name}: {falls}. {cure}{stand_in}"]
