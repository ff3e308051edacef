"""A monitored model's main figures over time. `whose` is the cohort whose error is followed."""

from betterworld.core.cohorts import EVERYONE
from betterworld.core.drift.over_time import WINDOW
from betterworld.report import wording as w
from betterworld.report.account import Answer, Cell, Grid, Row, Section, sparkline
from betterworld.report.evidence import Evidence
from betterworld.report.topics import selection
from betterworld.schemas.history import TRAINING


def answer(e: Evidence, now: str, whose: str) -> Answer:
    """The summary table of a monitored model's figures: now, their changes, and sparklines."""
    off, rows = _any_off(e), []
    periods = [*dict.fromkeys([TRAINING, *off, now])]
    periods = periods[: periods.index(now) + 1]
    earlier, drawn = [*dict.fromkeys([periods[-2], TRAINING])], periods[-2 * WINDOW :]
    for name, (values, places) in _series(e, now, whose).items():
        moves = (values[now] - values[period] if period in values else None for period in earlier)
        cells = w.number(values[now], places), *(w.number(move, places, "+") for move in moves)
        course = [(values.get(period), off.get(period, False)) for period in drawn]
        line = sparkline(course, base=0.5 if "AUC" in name else 0)
        rows.append(Row(Cell(name), [*map(Cell, cells)], trend=line))
    indices = e.tables["drift"].sort("change", descending=True, maintain_order=True)
    shifts = [
        f"{one['change']:.2f} for {what.format(w.quoted(one['subject']))}"
        for measure, what in (("score_psi", "the score"), ("psi", "{}, the most of any column"))
        for one in indices.filter(measure=measure).head(1).to_dicts()
    ]
    shifted = f"The shift in people since training (PSI; 0.25 is large) is {w.series(shifts)}."
    heads = "Figure", now, *(f"Change since {period}" for period in earlier)
    picture = Grid(heads, rows, trend=f"From {drawn[0]} on; red while some are off")
    return Answer("What changed", [shifted * bool(shifts)], picture=picture)


def section(e: Evidence, now: str, whose: str) -> Section:
    series, off = _series(e, now, whose), _any_off(e)
    rows = [
        Row(
            Cell(period, "some are off" * off[period]),
            [Cell(w.number(values.get(period), places)) for values, places in series.values()],
        )
        for period in off
    ]
    key = (
        f"Points too high is the mean score less the {e.standard} rate. A cohort is off if one "
        f"period shows it, or up to {WINDOW} together. In any {WINDOW} periods, adding them up "
        f"gives a false alarm with a chance of at most {100 * e.certificate.beta:g}%. The start of "
        "a fault is an estimate, and may come before the period that showed it."
    )
    conclusion = f"Some cohort is off in {w.series([p for p in off if off[p]], 12) or 'no period'}."
    return Section("trend", "Period by period", conclusion, [key, Grid(["Period", *series], rows)])


def _series(e: Evidence, now: str, whose: str) -> dict[str, tuple[dict[str, float], int]]:
    """For each monitored figure known in period `now`: its values by period, and decimal places."""
    last, series = ("Value per row", "value", 1, 2), {}
    if not e.summary()["rows"]:
        last = "Selected, %", "selection_rate", 100, 1
    elif not selection.has_amounts(e.study):
        sign = 1 if e.decision and e.decision.select == "lowest" else -1
        last = "Selected and unfavourable, %", "value", 100 * sign, 1
    error = f"Points too high for {w.quoted(whose)}", "bias", 100, 1
    by = f" by {e.decision.impact.attribute}" if e.decision and e.decision.impact else ""
    others = ("Skill (AUC)", "auc", 1, 3), (f"Lowest impact ratio{by}", "impact_ratio", 1, 3), last
    for name, column, factor, places in error, *others:
        rows = e.tables["trend"].filter(cohort=whose if column == "bias" else EVERYONE)
        if now in (known := rows.select("period", column).drop_nulls())["period"]:
            series[name] = {period: factor * figure for period, figure in known.rows()}, places
    return series


def _any_off(e: Evidence) -> dict[str, bool]:
    """For each period in order, whether any cohort was shown miscalibrated beyond tolerance."""
    periods = e.tables["trend"].select("period", "off").group_by("period", maintain_order=True)
    return dict(periods.max().rows())
