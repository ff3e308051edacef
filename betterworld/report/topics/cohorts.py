"""Report for whom the score is shown calibrated: by cohort, subgroup, score band and period."""

from collections.abc import Iterator
from math import ceil

import polars as pl

from betterworld.core.cohorts import EVERYONE, Levels
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import (
    Answer,
    Axis,
    Block,
    Cell,
    Conclusion,
    Grid,
    Mark,
    Row,
    Section,
)
from betterworld.report.evidence import Evidence, Record
from betterworld.report.topics import errors

_MOST_COHORTS = 50
_MOST_LISTED = 250
_MOST_SMALL = 20
_BANDS = 6
_VERDICTS = {"pass": "is passed", "fail": "is failed", "inconclusive": "needs more rows"}


def ranked(e: Evidence) -> pl.DataFrame:
    """The cohorts' audit rows: furthest beyond tolerance first, then by size, small ones last."""
    beyond = pl.col("off_by") * (pl.col("off_by") > e.certificate.alpha)
    cohorts = e.tables["cohorts"].filter(world="better")
    return cohorts.sort("judged", beyond, "share", descending=True, maintain_order=True)


def counts(e: Evidence) -> tuple[int, int]:
    """How many cohorts are large enough for the audit to judge, and how many are too small."""
    summary = e.summary()
    return summary["cohorts_judged"], summary["cohorts"] - summary["cohorts_judged"]


def answer(e: Evidence) -> Answer:
    """The summary lines on how many cohorts the score is shown to be calibrated for."""
    c, (counting, small), label = (
        e.certificate,
        counts(e),
        "Within the limit" if e.is_coarse else "Shown right for",
    )
    if c.withheld or not counting:
        few = "too few people were" if e.summary()["rows"] else "no row was"
        return Answer(label, ["Nobody." if counting else f"Nobody: {few} left to test it on."])
    unknown = f"; {w.agreeing(len(c.undecided), 'needs', 'need')} more rows" * bool(c.undecided)
    right = (
        f"{len(c.certified):,} of {counted(counting, 'cohort')} (sets of people), to within "
        f"{e.tolerance} percentage points of {e.standard} outcomes{unknown}."
    )
    right = w.sentences(right, w.RECIPE if c.folds else "")
    # Large cohorts are certified first, and a correction is often for a small one.
    own = [
        f"For {w.quoted(one['cohort'])} the error is at most {w.at_most(one['error_at_most'])}."
        for one in ranked(e).filter(pl.col("cohort").is_in(e.focus), "judged", off=False).to_dicts()
    ]
    many = f"Another {small:,} are too small to count." * (small > counting)
    return Answer(label, [right, *(own if e.fit else []), many], brief=2)


def _furthest(e: Evidence, cohorts: pl.DataFrame) -> str:
    """A sentence on how far the first of these cohorts, all beyond tolerance, is miscalibrated."""
    first = cohorts.row(0, named=True)
    means = f": it scores {w.percent(first['mean_score'])} against {w.percent(first['mean_label'])}"
    size = f"by at least {w.at_least(first['off_by'])} points{means if e.fit else ''}"
    return f"The most surely off is {w.quoted(first['cohort'])}, {size}."


def concerns(e: Evidence) -> Iterator[str]:
    """Yield warnings of miscalibrated cohorts, subgroups or periods, or too wide a tolerance."""
    c, beyond = e.certificate, ranked(e).filter(pl.col("off_by") > e.certificate.alpha)
    if c.off:
        off = f"Against {e.standard} outcomes it is off for {counted(len(c.off), 'cohort')}."
        yield f"{off} {_furthest(e, beyond)}"
    elif beyond.height:
        small = f"{counted(beyond.height, 'cohort')} too small to count"
        yield f"It misses {e.standard} outcomes for {small}. {_furthest(e, beyond)}"
    if (found := e.tables["discovered"]).height:
        first = found.row(0, named=True)
        subgroups = counted(found.height, "unlisted subgroup")
        way = "overstates" if (first["bias"] > 0) != e.is_turned else "understates"
        yield (
            f"Against {e.standard} outcomes it errs for {subgroups}: "
            f"it {way} {errors.predicted(e)} for {w.quoted(first['rule'])} by "
            f"{w.points(abs(first['bias']), '')} points."
        )
    if "periods" in e.tables and (periods := _by_period(e).filter("off")["period"].to_list()):
        yield f"It is shown to be off in {counted(len(periods), 'period')}, first in {periods[0]}."
    rate = e.everyone.get("better_rate", 0.5)
    if c.certified and e.is_coarse:
        rarer = min(rate, 1 - rate)
        yield (
            f"The rarer outcome has a rate of only {w.percent(rarer)}, so being within "
            f"{e.tolerance} points says little. Ask for a tighter limit."
        )


def section(e: Evidence) -> Section | None:
    c, cohorts, (counting, _) = e.certificate, ranked(e), counts(e)
    if cohorts.is_empty():
        return None
    conclusion = w.sentences(
        f"Of {counted(counting, 'cohort')}, {w.agreeing(len(c.certified), 'is', 'are')} shown to "
        f"be right, {len(c.off):,} shown to be off, and {len(c.undecided):,} not known.",
        w.RECIPE if c.folds else "",
        f"Nothing can be shown right, because {c.withheld}." if c.withheld else "",
        _furthest(e, cohorts) if c.off else "",
    )
    blocks = [_key(e), *_listed(e, cohorts), *_subgroups(e), *_bands(e, cohorts), *_periods(e)]
    return Section("cohorts", "For whom the score is right", conclusion, blocks)


def _key(e: Evidence) -> str:
    """The paragraph that explains how to read the report's table of cohorts."""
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
        f"A stricter test, of nearly every score in each cohort, {_VERDICTS[e.manifest.verdict]}.",
    )


def _listed(e: Evidence, cohorts: pl.DataFrame) -> list[Block]:
    """A table of the first cohorts, then a plain list of the largest that it has no room for."""
    judged, small = cohorts.filter("judged"), cohorts.filter(judged=False).head(_MOST_SMALL)
    first = judged.head(_MOST_COHORTS)
    more = judged.slice(_MOST_COHORTS).sort("share", descending=True, maintain_order=True)
    rows = [_error_row(e, one["cohort"], one) for one in first.vstack(small).to_dicts()]
    if small.height:
        rows.insert(first.height, Row(Cell("Too small to count")))
    others = [
        f"{w.short(one['cohort'], 80)}: {_finding(e, one).text}, error {_error(one)}"
        for one in more.head(_MOST_LISTED).to_dicts()
    ]
    hidden = e.count("cohorts", "cohort") - first.height - small.height - len(others)
    return [
        # The small cohorts' bounds would squeeze all the others against 0.
        _error_table(e, "Cohort", rows, first["error_at_most"], ""),
        f"The other cohorts that count, largest first. {'; '.join(others)}." if others else "",
        w.omitted(hidden, "cohort", "audit/cohorts.parquet", ", the smallest"),
    ]


def _finding(e: Evidence, cohort: Record) -> Cell:
    if (least := cohort["off_by"]) > e.certificate.alpha:
        where = "at some scores" if least > cohort["error_at_most"] else "or more"
        return Cell("off" if cohort["off"] else "errs", f"by {w.at_least(least)} {where}", "off")
    note = "not exact" if cohort["flagged"] else ""
    return (
        Cell("right", note, "right") if cohort["certified"] else Cell("not known", note, "unknown")
    )


def _error(one: Record) -> str:
    return f"{w.at_least(one['error_at_least'])} to {w.at_most(one['error_at_most'])}"


def _error_row(e: Evidence, name: str, one: Record) -> Row:
    finding = _finding(e, one)
    size = Cell(w.number(one["rows"]), w.people(one))
    cells = size, Cell(w.points(one["bias"])), Cell(_error(one)), finding
    mark = Mark(lower=one["error_at_least"], upper=one["error_at_most"], tone=finding.tone)
    return Row(Cell(name), cells, [mark])


def _error_table(e: Evidence, head: str, rows: list[Row], reach: pl.Series, left: str) -> Grid:
    axis = Axis.around(f"Error; dashed at {e.tolerance}", reach, e.certificate.alpha, 100)
    return Grid([head, "Rows", "Gap seen", "Error", "Finding"], rows, [axis], left)


def _subgroups(e: Evidence) -> list[Block]:
    if not (found := e.tables["discovered"].to_dicts()):
        return ["No subgroup was found to err beyond what these cohorts explain. Small ones may."]
    return [
        Conclusion(f"It errs for {counted(len(found), 'subgroup')} that the study does not list."),
        "Each was found in half of the rows. These figures are from the other half, which "
        "confirmed it. None counts toward the result until the study names it as a cohort.",
        errors.gaps("Subgroup", "rule", found, e.standard),
    ]


def _bands(e: Evidence, cohorts: pl.DataFrame) -> list[Block]:
    """A table of mean score and rate by score band, for the worst failing cohort or everyone."""
    name, share = cohorts["cohort"][0] if cohorts["off"][0] else EVERYONE, pl.col("share")
    cells = e.tables["cells"].filter(cohort=name, world="better").sort("level")
    means = (pl.col("mean_score", "mean_label") * share).sum() / share.sum()
    band = ((share.cum_sum() - share / 2) * _BANDS).floor().alias("band")
    half = 0.5 / Levels.for_alpha(e.certificate.alpha).count
    ends = pl.col("level").min() - half, pl.col("level").max() + half
    span = pl.format("{}% to {}%", *((100 * end).round(1).abs() for end in ends))
    sizes = pl.col("rows", "people").sum()
    bands = cells.group_by(band, maintain_order=True).agg(sizes, means, span=span)
    if bands.height < 2:
        return []
    widest = w.points(max(bands["mean_score"] - bands["mean_label"], key=abs))
    rest = cohorts.filter(cohort=name)["rows"][0] - int(bands["rows"].sum())
    left = f"Scores that under {FEWEST_SHOWN} people have are left out." if rest else ""
    return [
        Conclusion(f"For {w.quoted(name)}, along the scores, the widest gap is {widest} points."),
        errors.gaps("Scores", "span", bands.to_dicts(), e.standard, left),
    ]


def _by_period(e: Evidence) -> pl.DataFrame:
    """The audit's rows by time period, marked as beyond or within the calibration tolerance."""
    periods, alpha = e.tables["periods"].filter(world="better"), e.certificate.alpha
    off, right = pl.col("error_at_least") > alpha, pl.col("error_at_most") <= alpha
    return periods.with_columns(off_by="error_at_least", off=off, certified=right)


def _periods(e: Evidence) -> list[Block]:
    if "periods" not in e.tables or (periods := _by_period(e)).is_empty():
        return []
    every, few = e.count("periods", "period"), f" with under {FEWEST_SHOWN} people"
    rows = [_error_row(e, one["period"], one) for one in periods.to_dicts()]
    left = w.omitted(every - periods.height, "period", "audit/periods.parquet", few)
    off = f"{periods['off'].sum()} of {counted(every, 'period')}"
    table = _error_table(e, "Period", rows, periods["error_at_most"], left)
    return [Conclusion(f"It is shown to be off in {off}."), table]
