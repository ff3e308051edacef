"""Report on calibration errors beyond chance, however small: for whom, which way, how large.

An external score of the unfavourable outcome is described as given, and not as 1 - score.
"""

from collections.abc import Iterator

import polars as pl

from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Answer, Axis, Cell, Grid, Mark, Row, Section
from betterworld.report.evidence import Evidence, Record
from betterworld.report.topics import correction

_MOST_COHORTS = 40
_CLEARLY_LARGER = 1.5


def predicted(e: Evidence) -> str:
    """The name of the outcome, favourable or not, whose probability the score was given as."""
    return correction.other_outcome(e.study) if e.is_turned else correction.outcome(e.study)


def _flagged(e: Evidence, world: str) -> list[Record]:
    """The cohorts miscalibrated beyond chance, signed as the score was given, surest first.

    An error that is `one_way` shows in the cohort's mean. Any other cancels along the scores.
    """
    found = e.tables["cohorts"].filter(world=world, flagged=True)
    if e.is_turned:
        means = (pl.col("mean_score", "mean_label") - 1).neg()
        found = found.with_columns(means, -pl.col("bias"))
    one_way = pl.col("bias").abs() >= pl.col("calibration_error") / 2
    size = pl.when(one_way).then(pl.col("bias").abs()).otherwise("calibration_error")
    order = "one_way", size * pl.col("rows").sqrt()
    found = found.with_columns(one_way=one_way, size=size)
    return found.sort(order, descending=True, maintain_order=True).to_dicts()


def clearest(e: Evidence, world: str) -> list[Record]:
    """Up to two cohorts: the most surely miscalibrated, and the next that it does not explain."""
    if not (found := _flagged(e, world)):
        return []
    first, conditions = found[0], set(found[0]["cohort"].split(" & "))
    others = (
        one
        for one in found
        if not conditions <= set(one["cohort"].split(" & "))
        and (one["bias"] * first["bias"] < 0 or one["size"] > _CLEARLY_LARGER * first["size"])
    )
    return [first, *list(others)[:1]]


def finding(e: Evidence, cohort: Record) -> str:
    """Word how far the score over- or understates one cohort's rate, with no full stop."""
    what = f"{predicted(e)} for {w.quoted(cohort['cohort'])}"
    size = f"by {w.points(cohort['size'], '')} points"
    if not cohort["one_way"]:
        return f"{e.score_name} misses {what} {size}, too high at some scores and low at others"
    return f"{e.score_name} {'overstates' if cohort['bias'] > 0 else 'understates'} {what} {size}"


def answer(e: Evidence) -> Answer:
    """The summary lines on where an external score is miscalibrated against recorded outcomes."""
    lines = [
        f"For {w.quoted(one['cohort'])} it predicts {w.percent(one['mean_score'])}, and "
        f"{w.percent(one['mean_label'])} was recorded"
        + (f": too {'high' if one['bias'] > 0 else 'low'}." if one["one_way"] else ".")
        for one in clearest(e, "real")
    ]
    if count := len(_flagged(e, "real")):
        lines.append(f"It errs beyond chance for {counted(count, 'cohort')}.")
    return Answer("In the records", lines or ["No cohort shows an error beyond chance."], brief=3)


def concerns(e: Evidence) -> Iterator[str]:
    """Yield a trained model's surest calibration errors, unless a cohort is beyond tolerance."""
    if e.fit and not e.certificate.off:
        for one in clearest(e, "better"):
            yield f"{w.capital(finding(e, one))}, against {e.standard} outcomes and beyond chance."


def gaps(head: str, column: str, sets: list[Record], standard: str, omitted: str = "") -> Grid:
    """A report table of mean score, outcome rate and their gap, for each set of people given."""
    rows, rates = [], list[float]()
    for one in sets:
        score, rate = one["mean_score"], one["mean_label"]
        cells = [Cell(w.percent(score)), Cell(w.percent(rate)), Cell(w.points(score - rate))]
        name = Cell(one[column], w.covered(one))
        rows.append(Row(name, cells, [Mark(score, before=rate)]))
        rates += [score, rate]
    heads = head, "Mean score", f"{standard.title()} rate", "Gap in points"
    return Grid(heads, rows, [Axis.around("● score and ○ rate, %", rates, factor=100)], omitted)


def section(e: Evidence) -> Section | None:
    if not (found := _flagged(e, "real")):
        return None
    left = w.omitted(len(found[_MOST_COHORTS:]), "cohort", "audit/cohorts.parquet")
    table = gaps("Cohort, clearest first", "cohort", found[:_MOST_COHORTS], "recorded", left)
    key = w.sentences(
        "Chance cannot explain these errors.",
        f"In this table alone, every rate is of {predicted(e)}." if e.is_turned else "",
    )
    return Section("records", "Errors in the records", f"{finding(e, found[0])}.", [key, table])
