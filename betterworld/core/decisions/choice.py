"""Choose between the present score and its alternatives, by lowest impact ratio and by value."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.headline import Estimate, Impact, large_groups, lowest_impact
from betterworld.core.disclosure import shown_rows

FOUR_FIFTHS = 0.8
_LINEAR = {
    "impact_ratio": "impact_linear",
    "impact_lower": "linear_lower",
    "impact_upper": "linear_upper",
}


@dataclass(frozen=True)
class Option:
    """A candidate score against the present one: lowest impact ratio, value and groups harmed."""

    impact: Impact
    before: float
    """The present score's lowest impact ratio."""
    change: Estimate
    """In value. It has no width unless the two scores were compared row by row."""
    has_gap: bool
    """Whether some group is selected less than another, beyond chance."""
    harmed: tuple[str, ...]
    """The groups that it takes newly under four fifths."""

    @property
    def ratio(self) -> float:
        return self.impact.ratio.value

    @classmethod
    def of(
        cls, decisions: pl.DataFrame, guarded: Collection[str], present: pl.DataFrame | None = None
    ) -> "Option | None":
        """Build one from a `decisions` table; None if it has too few rows. Harm is sought in the
        `guarded` attributes. The present score is the baseline of `present`, or else of this table.
        """
        own, baseline = judged(decisions).filter(score="audited"), judged(unchanged(decisions))
        kept = (baseline if present is None else judged(unchanged(present))).filter(score="audited")
        if not ((impact := lowest_impact(own)) and (before := lowest_impact(kept))):
            return None
        *change, value = own.select("value_change", "value_lower", "value_upper", "value").row(0)
        if value is None:
            return None
        if baseline["value"][0] != kept["value"][0]:
            change = [value - kept["value"][0]] * 3
        is_low = pl.col("impact_ratio") < FOUR_FIFTHS
        harmed = own.filter(
            is_low,
            pl.col("rows") >= FEW_PEOPLE,
            pl.col("attribute").is_in([impact.attribute, *guarded]),
        ).join(kept.filter(~is_low), ["attribute", "group"], "semi", maintain_order="left")
        has_gap = bool((large_groups(own)["impact_upper"] < 1).any())
        return cls(impact, before.ratio.value, Estimate(*change), has_gap, tuple(harmed["group"]))

    def beats(self, other: "Option") -> bool:
        """Whether this score Pareto-dominates `other` in lowest impact ratio and in value."""
        margins = self.ratio - other.ratio, self.change.value - other.change.value
        return min(margins) >= 0 and max(margins) > 1e-9


def ranking(options: Sequence[Option | None], goal: float) -> list[int]:
    """The indices of the acceptable scores, best first, given a `goal` for the lowest impact ratio.

    The present score, at index 0, leads if it reaches the goal or shows no gap between groups. The
    others must reach the goal and the present ratio, and harm no group. They are ranked by value.
    """
    values = {
        place: one.change.value
        for place, one in enumerate(options)
        if place and one and one.ratio >= max(goal, one.before) and not one.harmed
    }
    is_kept = options[0] is not None and (options[0].ratio >= goal or not options[0].has_gap)
    return [0] * is_kept + sorted(values, key=lambda place: -values[place])


def judged(decisions: pl.DataFrame) -> pl.DataFrame:
    """A `decisions` table less its tiny groups. Where groups are probabilities, the impact ratio is
    the lower of the linear and weighted estimates: the weighted would meet a goal too soon."""
    is_linear = (pl.col("bracket") != "too weak") & (
        pl.col("impact_linear") < pl.col("impact_ratio")
    )
    ratios = {name: pl.when(is_linear).then(by).otherwise(name) for name, by in _LINEAR.items()}
    return shown_rows(decisions).with_columns(**ratios, impact_weighted="impact_ratio")


def unchanged(decisions: pl.DataFrame) -> pl.DataFrame:
    """The `decisions` table that would result if the audited score were the baseline score."""
    baseline = decisions.filter(pl.col("score") == pl.col("score").first())
    return pl.concat([baseline, baseline.with_columns(score=pl.lit("audited"))])
