"""For whom the score is shown to be right: by cohort, subgroup, band of scores and period."""

from collections.abc import Iterator
from math import ceil

import polars as pl

from betterworld.core.cohorts import EVERYONE, Levels
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.document import Axis, Block, Cell, Conclusion, Mark, Row, Section, Table
from betterworld.report.evidence import Evidence, Record

_MOST_COHORTS = 100
_MOST_SMALL = 20
_MOST_NAMED_GROUPS = 3
_BANDS = 6
_GAP = "Gap", "Range of the gap"


def ranked(e: Evidence) -> pl.DataFrame:
    """The page's one order of cohorts, with how far each is `shown` to be off.

    First come those that are off, by what is shown and not by estimates; then the others that
    count, by how large an error they could have; then the small ones, by size.
    """
    shown, counting = pl.max_horizontal("error_at_least", "alpha_refuted"), pl.col("judged")
    off = shown > e.certificate.alpha
    cohorts = e.tables["cohorts"].filter(world="better").with_columns(shown=shown, off=off)
    order = off & counting, shown * off, counting, counting * pl.col("error_at_most"), "rows"
    return cohorts.sort(order, descending=True, maintain_order=True)


def counts(e: Evidence) -> tuple[int, int]:
    """How many cohorts count, and how many are too small to."""
    summary = e.summary()
    return summary["cohorts_judged"], summary["cohorts"] - summary["cohorts_judged"]


def answer(e: Evidence) -> str:
    """For whom the score is shown to be right."""
    c, (counting, small) = e.certificate, counts(e)
    if c.withheld or not counting:
        few = "too few people were" if e.summary()["rows"] else "no row was"
        return "Nobody." if counting else f"Nobody, because {few} left to test it on."
    columns = e.study.cohort_columns
    sets = f"sets of people by {w.series(columns, 4)}" if columns else "sets of people"
    return w.sentences(
        f"{len(c.certified):,} of {counted(counting, 'cohort')} ({sets}), meaning within "
        f"{e.tolerance} percentage points of {e.standard} outcomes on average.",
        f"{w.agreeing(len(c.undecided), 'needs', 'need')} more rows to tell."
        if c.undecided
        else "",
        f"Another {w.agreeing(small, 'is', 'are')} too small to count." if small else "",
        _groups_own(e),
    )


def _groups_own(e: Evidence) -> str:
    """Large cohorts are certified first, and a correction is often for small ones."""
    groups = e.certificate.groups
    if len(groups) > _MOST_NAMED_GROUPS:
        right = sum(most <= e.certificate.alpha for _, most in groups.values())
        return f"Of {len(groups):,} groups that the study compares, {right:,} are shown right."
    bounds = [
        f"{w.at_most(most)} points for {w.quoted(name)}" for name, (_, most) in groups.items()
    ]
    return f"The error is at most {w.series(bounds)}." if bounds else ""


def worst(e: Evidence) -> str:
    """The one sentence that names the worst cohort."""
    if e.certificate.withheld or (cohorts := ranked(e)).is_empty():
        return ""
    first = cohorts.row(0, named=True)
    opening = f"The worst cohort, {w.quoted(first['cohort'])},"
    if not first["off"]:
        return f"{opening} could be off by up to {w.at_most(first['error_at_most'])} points."
    return (
        f"{opening} is off by at least {w.at_least(first['shown'])} points: its mean score is "
        f"{w.percent(first['mean_score'])} and its {e.standard} rate "
        f"{w.percent(first['mean_label'])}."
    )


def concerns(e: Evidence) -> Iterator[str]:
    """Where the score is shown to err, and a tolerance that is too wide to mean much."""
    c = e.certificate
    if off := int(ranked(e)["off"].sum()):
        small = f" ({off - len(c.off):,} too small to count)" if off > len(c.off) else ""
        yield w.sentences(f"It is shown to be off for {counted(off, 'cohort')}{small}.", worst(e))
    if (found := e.tables["discovered"]).height:
        first = found.row(0, named=True)
        yield (
            f"It errs for {counted(found.height, 'subgroup')} that the study does not list: for "
            f"{w.quoted(first['rule'])} it is {w.points(abs(first['bias']), '')} points too "
            f"{'high' if first['bias'] > 0 else 'low'}."
        )
    if periods := _periods_off(e):
        yield f"It is shown to be off in {counted(len(periods), 'period')}, first in {periods[0]}."
    rate = e.groups["better_rate"][0] if e.groups.height else 0.5
    if c.certified and (rarer := min(rate, 1 - rate)) < c.alpha:
        yield (
            f"The rarer outcome has a rate of only {w.percent(rarer)}, so being within "
            f"{e.tolerance} points says little. Ask for a tighter limit."
        )


def doubts(e: Evidence) -> Iterator[str]:
    """How large an error cannot be ruled out, if none is shown."""
    if e.certificate.undecided and not (e.certificate.withheld or ranked(e)["off"].any()):
        yield worst(e)


def section(e: Evidence) -> Section | None:
    c, cohorts, (counting, _) = e.certificate, ranked(e), counts(e)
    if cohorts.is_empty():
        return None
    conclusion = w.sentences(
        f"Of {counted(counting, 'cohort')}, {w.agreeing(len(c.certified), 'is', 'are')} shown to "
        f"be right, {len(c.off):,} shown to be off, and {len(c.undecided):,} not known.",
        f"Nothing can be shown right, because {c.withheld}." if c.withheld else worst(e),
    )
    blocks = [_key(e), _cohort_table(e, cohorts), *_subgroups(e), *_bands(e, cohorts), *_periods(e)]
    return Section("cohorts", "For whom the score is right", conclusion, blocks)


def _key(e: Evidence) -> str:
    """How to read the table of cohorts."""
    c, (_, small) = e.certificate, counts(e)
    every, least = ceil(100 * (c.certified_share or 0)), 100 * e.study.calibration.gamma
    return w.sentences(
        f"Every cohort with {every}% of people or more is shown right." if 0 < every <= 50 else "",
        f"The gap is the mean score less the {e.standard} rate. The error is the average distance "
        "between them along the scores, where too high and too low do not cancel. Both are in "
        f"percentage points. Right means an error of at most {e.tolerance}. Off means that the "
        "gap, the error, or the distance at some scores is shown to be more.",
        f"Cohorts with under {least:g}% of people, or a handful, are too small to count."
        if small
        else "",
        "“Not exact” marks an error beyond chance, however small." if c.flagged else "",
    )


def _cohort_table(e: Evidence, cohorts: pl.DataFrame) -> Table:
    leads = pl.col("judged") | pl.col("off")
    first, small = (
        cohorts.filter(leads).head(_MOST_COHORTS),
        cohorts.filter(~leads).head(_MOST_SMALL),
    )
    rows = [_error_row(one["cohort"], one) for one in first.vstack(small).to_dicts()]
    if small.height:
        rows.insert(first.height, Row(Cell("Too small to count, largest first")))
    hidden = e.count("cohorts", "cohort") - first.height - small.height
    which = f", later in this order or with under {FEWEST_SHOWN} people"
    left = w.omitted(hidden, "cohort", "audit/cohorts.parquet", which)
    # The small cohorts' bounds would squeeze all the others against 0.
    return _error_table(e, "Cohort, worst first", rows, first["error_at_most"], left)


def _finding(cohort: Record) -> Cell:
    if cohort["off"]:
        return Cell("off", f"by {w.at_least(cohort['shown'])} or more", "off")
    note = "not exact" if cohort["flagged"] else ""
    return (
        Cell("right", note, "right") if cohort["certified"] else Cell("not known", note, "unknown")
    )


def _gap(one: Record) -> list[Cell]:
    span = f"{w.points(one['lower'])} to {w.points(one['upper'])}"
    return [Cell(w.points(one["bias"])), Cell(span)]


def _error_row(name: str, one: Record) -> Row:
    least, most, finding = one["error_at_least"], one["error_at_most"], _finding(one)
    error = Cell(f"{w.at_least(least)} to {w.at_most(most)}")
    cells = Cell(w.number(one["rows"])), *_gap(one), error, finding
    return Row(Cell(name), cells, [Mark(lower=least, upper=most, tone=finding.tone)])


def _error_table(e: Evidence, head: str, rows: list[Row], reach: pl.Series, left: str) -> Table:
    axis = Axis.around(f"Error; dashed at {e.tolerance}", reach, e.certificate.alpha, 100)
    return Table([head, "Rows", *_GAP, "Error", "Finding"], rows, [axis], left)


def _subgroups(e: Evidence) -> list[Block]:
    found = e.tables["discovered"].to_dicts()
    if not found:
        return [
            "A search for other subgroups with errors found none, though small ones can escape it."
        ]
    rows = [
        Row(
            Cell(one["rule"]),
            [
                Cell(w.percent(one["share"])),
                Cell(w.percent(one["mean_score"])),
                Cell(w.percent(one["mean_label"])),
                *_gap(one),
            ],
        )
        for one in found
    ]
    heads = "Subgroup", "Share of people", "Mean score", f"{e.standard.title()} rate", *_GAP
    return [
        Conclusion(f"It errs for {counted(len(found), 'subgroup')} that the study does not list."),
        "Each was found in half of the rows, and confirmed in the other half. None counts toward "
        "the result until the study names it as a cohort.",
        Table(heads, rows),
    ]


def _bands(e: Evidence, cohorts: pl.DataFrame) -> list[Block]:
    """Scores against outcomes, from low to high: for the worst cohort if it is off."""
    name = cohorts["cohort"][0] if cohorts["off"][0] else EVERYONE
    cells, share = e.tables["cells"].filter(cohort=name), pl.col("share")
    recorded = cells.filter(world="real").select("level", recorded="mean_label")
    cells = cells.filter(world="better").join(recorded, "level").sort("level")
    means = (pl.col("mean_score", "mean_label", "recorded") * share).sum() / share.sum()
    band = ((share.cum_sum() - share / 2) * _BANDS).floor().alias("band")
    ends = {"low": pl.col("level").min(), "high": pl.col("level").max()}
    bands = cells.group_by(band, maintain_order=True).agg(pl.col("rows").sum(), means, **ends)
    if bands.height < 2:
        return []
    half = 0.5 / Levels.for_alpha(e.certificate.alpha).count
    rates = ["mean_score", "mean_label", *(["recorded"] if e.corrects else [])]
    rows = [
        Row(
            Cell(f"{100 * (one['low'] - half):z.3g}% to {100 * (one['high'] + half):.3g}%"),
            [Cell(w.number(one["rows"])), *(Cell(w.percent(one[rate])) for rate in rates)],
            [Mark(one["mean_score"], before=one["mean_label"])],
        )
        for one in bands.to_dicts()
    ]
    heads = "Scores", "Rows", "Mean score", f"{e.standard.title()} rate", "Recorded rate"
    widest = max(bands["mean_score"] - bands["mean_label"], key=abs)
    axis = Axis.around(
        "● score and ○ rate, %", [*bands["mean_score"], *bands["mean_label"]], factor=100
    )
    rest = cohorts.filter(cohort=name)["rows"][0] - int(bands["rows"].sum())
    left = f"Scores that under {FEWEST_SHOWN} people have are left out." if rest else ""
    return [
        Conclusion(
            f"For {w.quoted(name)}, from low scores to high, the widest gap seen is "
            f"{w.points(widest)} points."
        ),
        Table(heads[: 2 + len(rates)], rows, [axis], left),
    ]


def _by_period(e: Evidence) -> pl.DataFrame | None:
    return e.tables["periods"].filter(world="better") if "periods" in e.tables else None


def _periods_off(e: Evidence) -> list[str]:
    if (periods := _by_period(e)) is None:
        return []
    return periods.filter(pl.col("error_at_least") > e.certificate.alpha)["period"].to_list()


def _periods(e: Evidence) -> list[Block]:
    if (periods := _by_period(e)) is None or periods.is_empty():
        return []
    every, off = e.count("periods", "period"), _periods_off(e)
    judged = periods.with_columns(
        shown="error_at_least",
        off=pl.col("period").is_in(off),
        certified=pl.col("error_at_most") <= e.certificate.alpha,
    )
    rows = [_error_row(one["period"], one) for one in judged.to_dicts()]
    few = f" with under {FEWEST_SHOWN} people"
    left = w.omitted(every - periods.height, "period", "audit/periods.parquet", few)
    return [
        Conclusion(f"It is shown to be off in {len(off)} of {counted(every, 'period')}."),
        _error_table(e, "Period", rows, periods["error_at_most"], left),
    ]
