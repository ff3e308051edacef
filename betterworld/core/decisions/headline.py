"""The few figures of a table of decisions that a reader needs first."""

from dataclasses import dataclass

import polars as pl

from betterworld.core.audit.groups import FEW_PEOPLE


@dataclass(frozen=True)
class Estimate:
    """A point estimate with the lower and upper ends of its confidence interval."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Impact:
    """The least selected group, and its impact ratio: its selection rate over the reference's."""

    attribute: str
    group: str
    ratio: Estimate


@dataclass(frozen=True)
class Headline:
    """Key figures of selecting by a score: rate, lowest impact ratio, changes from any baseline."""

    rule: str
    select: str
    cutoff: float
    rows: int
    selection_rate: float
    impact: Impact | None
    """None if there are no groups, or none is both selected and large enough to compare."""
    baseline: str | None
    baseline_impact: Impact | None
    gained: float | None
    lost: float | None
    value_change: Estimate | None


def headline(decisions: pl.DataFrame) -> Headline | None:
    """Extract the key figures from a `decisions` table, or None if no row was audited."""
    if decisions.is_empty():
        return None
    audited, first = decisions.filter(score="audited"), decisions["score"][0]
    everyone, baseline = audited.row(0, named=True), None if first == "audited" else first
    change = (everyone[f"value_{figure}"] for figure in ("change", "lower", "upper"))
    return Headline(
        rule=everyone["rule"],
        select=everyone["select"],
        cutoff=everyone["cutoff"],
        rows=everyone["rows"],
        selection_rate=everyone["selection_rate"],
        impact=lowest_impact(audited),
        baseline=baseline,
        baseline_impact=lowest_impact(decisions.filter(score=first)) if baseline else None,
        gained=everyone["gained"],
        lost=everyone["lost"],
        value_change=Estimate(*change) if everyone["value_change"] is not None else None,
    )


def corrected_groups(one_score: pl.DataFrame) -> pl.DataFrame:
    """One score's table rows for the correction's groups or, if none, the first cohort column's."""
    groups = one_score.slice(1)
    return groups.filter(pl.col("attribute") == pl.col("attribute").first())


def large_groups(one_score: pl.DataFrame) -> pl.DataFrame:
    """One score's table rows for those of the correction's groups that have 30 rows or more."""
    return corrected_groups(one_score).filter(pl.col("rows") >= FEW_PEOPLE)


def lowest_impact(one_score: pl.DataFrame) -> Impact | None:
    """The group of 30 rows or more with the lowest impact ratio; None without two to compare."""
    compared = large_groups(one_score)
    figures = compared.select("group", "impact_ratio", "impact_lower", "impact_upper").drop_nulls()
    if figures.height < 2:
        return None
    group, *ratio = figures.sort("impact_ratio", maintain_order=True).row(0)
    return Impact(compared["attribute"][0], group, Estimate(*ratio))
