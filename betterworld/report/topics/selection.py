"""What the score changes at the cut-off: who is selected, who gains and loses, and the cost."""

from collections.abc import Iterator, Sequence

import polars as pl

from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.cautions import setbacks
from betterworld.core.decisions.choice import judged
from betterworld.core.decisions.headline import (
    Estimate,
    Headline,
    Impact,
    corrected_groups,
    large_groups,
    lowest_impact,
)
from betterworld.report import wording as w
from betterworld.report.account import Answer, Axis, Cell, Grid, Mark, Row, Section, Tone
from betterworld.report.evidence import Evidence, Record
from betterworld.report.topics import correction
from betterworld.schemas.study import Study

IMPACT_RATIO = (
    "A group's impact ratio is its selection rate over that of the control group or, with none, "
    "the most selected group. Under 0.80 is a customary sign of concern, and no legal finding."
)
ONLY_RECORDED = (
    "If an earlier decision chose whose outcomes were recorded, these figures are no evidence "
    "about anyone else."
)
MOVES = ("Selected before", "Selected after", "Gain a place", "Lose a place")
MOVED = (pl.col("gained") - pl.col("lost")).abs().fill_null(-pl.col("impact_ratio").fill_null(1))
"""What earns a group a place in a shortened list: its net change or, with none, a low ratio."""
_IS_LOW = pl.min_horizontal("impact_ratio", "impact_linear") < w.FOUR_FIFTHS
_MOST_PICTURED = 3
_MOST_OF_ONE_KIND = 12
_MOST_GROUPS = 40


def rule(decision: Headline, study: Study | None = None) -> str:
    """A sentence that states the selection rule, such as "Scores of 50% or more are selected"."""
    if (
        study
        and study.decision
        and study.data.score_scale == "points"
        and decision.rule == "threshold"
    ):
        return f"The cut-off is at {study.decision.threshold:,.10g} points."
    if decision.rule == "threshold":
        side = "more" if decision.select == "highest" else "less"
        return f"Scores of {100 * decision.cutoff:g}% or {side} are selected."
    share = f"the {decision.select}-scoring {100 * decision.selection_rate:.3g}% are selected"
    if decision.rule == "share":
        return f"{w.capital(share)}."
    return f"As a stand-in {share}, as many as had the outcome."


def has_amounts(study: Study) -> bool:
    """Whether the study prices a decision's gain or loss. If not, cost counts bad outcomes."""
    return bool(study.decision and (study.decision.gain, study.decision.loss) != (None, None))


def cost(decision: Headline, amounts: bool) -> Estimate | None:
    """The change from the baseline score in total value or, unpriced, in bad outcomes selected."""
    return decision.value_change and in_units(decision.value_change, decision.select, amounts)


def in_units(change: Estimate, select: str, amounts: bool) -> Estimate:
    """Restate a change in value as one in bad outcomes selected, if the study sets no prices."""
    if not amounts and select == "highest":
        return Estimate(-change.value, -change.upper, -change.lower)
    return change


def cost_name(study: Study, amounts: bool) -> str:
    """The report's name for a decision's cost: value, or the number of bad outcomes selected."""
    if not amounts:
        return f"the number selected with {correction.other_outcome(study)}"
    prices = study.decision.model_dump(include={"gain", "loss"}) if study.decision else {}
    named = [
        f"{key} {w.quoted(price) if isinstance(price, str) else f'{price:,.10g}'}"
        for key, price in prices.items()
        if price
    ]
    return f"value ({', '.join(named)})" if named else "value"


def cost_sentence(
    decisions: pl.DataFrame, change: Estimate, name: str, amounts: bool, ranged: bool = False
) -> str:
    """A sentence on how much the cost `name` changes, from what, and if that could be chance."""
    before = _with_decimals(decisions["value" if amounts else "unfavourable"][0], change)
    chance = ", which could be chance" * (change.lower <= 0 <= change.upper and change.value != 0)
    figure = amount(change)
    ends = f" ({figure.note})" if ranged and figure.note else ""
    return f"{w.capital(name)} changes by {figure.text}{ends} from {before}{chance}."


def _with_decimals(value: float, change: Estimate, sign: str = "") -> str:
    """Format an amount: two decimals if it is not whole and the change's interval is under 10."""
    fine = change.upper - change.lower < 10 and abs(value - round(value)) > 1e-6
    return w.number(value, 2 * fine, sign)


def signed(change: float) -> str:
    """Format a change with its sign, and with two decimals only if it is under 1 in size."""
    return w.number(change, 2 * (0 < abs(change) < 1), "+")


def amount(change: Estimate) -> Cell:
    """A table cell for an estimated change, with its interval, if it has one, as the note."""
    if change.lower == change.upper:
        return Cell(signed(change.value))
    value, lower, upper = (_with_decimals(each, change, "+") for each in vars(change).values())
    return Cell(value, f"{lower} to {upper}")


def compared(decisions: pl.DataFrame) -> pl.DataFrame:
    """The audited score's rows of `decisions`, plus the baseline's rate and ratio as `_before`."""
    first = decisions.filter(pl.col("score") == pl.col("score").first())
    before = first.select(pl.col("selection_rate", "impact_ratio").name.suffix("_before"))
    return decisions.filter(score="audited").hstack(before)


def answer(e: Evidence, pictured: Sequence[str]) -> Answer:
    """The summary of who gains and loses selection at the cut-off, with a chart of `pictured`."""
    if not (decision := e.decision):
        return Answer("At the cut-off", ["Too few rows were tested to say."])
    lines = [rule(decision, e.study), *_effects(e, decision)]
    lines += map(_ratio_sentence, _lowest(e).filter(~_IS_LOW).to_dicts())  # Else, a concern.
    drawn = picture(e.decisions, [*pictured, *e.focus])
    return Answer("At the cut-off", lines, len(lines), picture=drawn)


def _effects(e: Evidence, decision: Headline) -> Iterator[str]:
    amounts = has_amounts(e.study)
    if not (decision.baseline and (change := cost(decision, amounts))):
        yield "No scores are compared while their data is in doubt." * bool(e.suspect_columns)
    elif decision.gained or decision.lost:
        gained, lost = w.number(decision.gained), w.number(decision.lost)
        moved = (
            "places change hands" if gained == lost else f"rows gain a place and {lost} lose one"
        )
        yield f"Against {e.baselines[decision.baseline]}, {gained} {moved}."
        yield cost_sentence(e.decisions, change, cost_name(e.study, amounts), amounts)
    else:
        yield f"They are the same rows as with {e.baselines[decision.baseline]}."
    if decision.baseline and len(e.baselines) > 1:
        totals = e.decisions.unique("score", keep="first", maintain_order=True)
        _, uncorrected, audited = totals["value" if amounts else "unfavourable"]
        if change and (price := audited - uncorrected):
            alone = _with_decimals(price, change, "+")
            yield f"Against the uncorrected score, that is {alone}."


def picture(decisions: pl.DataFrame, named: Sequence[str] = ()) -> Grid:
    """A chart of selection rates before and after, for `named` groups and those that move most."""
    every = compared(decisions)
    moved = pl.col("selection_rate") - pl.col("selection_rate_before")
    ends = large_groups(every).sort(moved, "selection_rate", maintain_order=True)["group"]
    by_name = {one["group"]: one for one in every.reverse().to_dicts()}
    names = [name for name in dict.fromkeys([*named, *ends[-1:], *ends[:1]]) if name in by_name]
    groups = [by_name[name] for name in names[:_MOST_PICTURED] or every["group"][:1]]
    rows, has_baseline = [], decisions["score"][0] != "audited"
    for group in groups:
        before, now = group["selection_rate_before"], group["selection_rate"]
        chance = has_baseline and before != now and group["net_lower"] <= 0 <= group["net_upper"]
        cells = [Cell(w.percent(rate)) for rate in ([before, now] if has_baseline else [now])]
        mark = Mark(now, before, now, before) if has_baseline else Mark(now)
        rows.append(Row(Cell(group["group"], "could be chance" * chance), cells, [mark]))
    heads = ["Selected", "○ before", "● after"] if has_baseline else ["Selected", "● now"]
    rates = [rate for row in rows for rate in (row.marks[0].value, row.marks[0].before)]
    return Grid(heads, rows, [Axis.around("", rates, factor=100)])


def _lowest(e: Evidence) -> pl.DataFrame:
    """The row with the lowest impact ratio among the groups the correction compares, if any."""
    groups = corrected_groups(audited := compared(e.decisions))
    lowest = lowest_impact(judged(audited))
    return groups.filter(pl.col("group").eq_missing(lowest and lowest.group))


def _ratio_sentence(group: Record) -> str:
    ratio, had_baseline = group["impact_ratio"], group["gained"] is not None
    before = f" ({w.ratio(group['impact_ratio_before'])} before)" if had_baseline else ""
    unsure = group["impact_lower"] < w.FOUR_FIFTHS <= group["impact_upper"]
    low = f", under the customary 0.80{' perhaps by chance' * unsure}" * (ratio < w.FOUR_FIFTHS)
    if group["impact_linear"] is not None:
        low += f"; by the linear estimator it is {w.ratio(group['impact_linear'])}"
    return (
        f"This score's lowest impact ratio by {w.short(group['attribute'], 60)} is "
        f"{w.ratio(ratio)}, for {w.quoted(group['group'])}{before}{low}."
    )


def concerns(e: Evidence) -> Iterator[str]:
    """Yield warnings of impact ratios under 0.80, and of groups meant to gain that lose places.

    The groups that the correction compares come first. Another column's ratio must be low beyond
    chance. A ratio inside one stratum, where few may be selected, is left to the section.
    """
    if not e.decision:
        return
    own = _lowest(e)
    others = judged(_reported(e)).filter(
        pl.col("impact_upper") < w.FOUR_FIFTHS,
        pl.col("rows") >= FEW_PEOPLE,
        pl.col("attribute").is_in(e.study.cohort_columns),
        ~pl.col("attribute").is_in(own["attribute"].to_list()),
    )
    low = [_ratio_sentence(one) for one in own.filter(_IS_LOW).to_dicts()]
    for name in others.sort("impact_ratio", maintain_order=True)["group"][:1]:
        one = _reported(e).filter(group=name).row(0, named=True)
        brief = f"it is {w.ratio(one['impact_ratio'])}, for {w.quoted(one['group'])}"
        is_brief = low and one["impact_linear"] is None
        low.append(f"In other columns {brief}." if is_brief else _ratio_sentence(one))
    if low:
        yield w.sentences(*low)
    if names := setbacks(e.decisions)["group"].to_list():
        yield f"The correction is meant for {w.names(names, 2)}, yet selects fewer than before."


def _reported(e: Evidence) -> pl.DataFrame:
    """The selection figures by group to report, less the `within` strata, which may well differ."""
    within = list(getattr(e.study.transformation, "within", ()))
    return compared(e.decisions).filter(~pl.col("attribute").is_in(within))


def section(e: Evidence) -> Section | None:
    if not (decision := e.decision):
        return None
    everyone = compared(e.decisions).row(0, named=True)
    key = w.sentences(
        rule(decision, e.study),
        f"The last score selected is {w.percent(decision.cutoff)}."
        * (decision.rule != "threshold" and bool(e.fit or e.study.data.score_scale != "points")),
        f"Before is {e.baselines[decision.baseline]}." if decision.baseline else "",
        IMPACT_RATIO,
        f"The lowest is sought among whole groups of {FEW_PEOPLE} rows or more.",
        "Inside a stratum where few are selected, a handful of rows can make a ratio extreme."
        * bool(getattr(e.study.transformation, "within", ())),
    )
    amounts, change = has_amounts(e.study), cost(decision, has_amounts(e.study))
    name, figure = cost_name(e.study, amounts), amount(change) if change else Cell("")
    worth = w.sentences(
        f"Of the {w.number(everyone['selected'])} rows selected, "
        f"{w.number(everyone['unfavourable'])} had {correction.other_outcome(e.study)}."
        * (everyone["unfavourable"] is not None),
        f"Their {name} is {w.number(everyone['value'])}." if amounts else "",
        f"The change in {name} is {figure.text}, with a range of {figure.note}."
        * bool(figure.note),
        ONLY_RECORDED,
    )
    ratios = map(_ratio_sentence, _lowest(e).to_dicts())
    conclusion = next(ratios, "There are no groups whose selection can be compared.")
    count = e.count("decisions", "attribute", "group")
    table = group_table(_reported(e), decision.impact, "audit/decisions.parquet", count)
    return Section("selection", "Who is selected", conclusion, [key, table, worth])


def group_table(reported: pl.DataFrame, lowest: Impact | None, file: str, count: int = 0) -> Grid:
    """A report table of selection rates and impact ratios by group.

    A long list keeps the lowest ratio, the reference, and the groups that moved most. `count` is
    how many groups the file has. Without it, every attribute is shown."""
    name, has_baseline = lowest and lowest.group, reported["gained"][0] is not None
    named = pl.col("group").eq_missing(name) | pl.col("group").eq_missing(pl.col("reference"))
    rank = pl.when(named).then(float("inf")).otherwise(MOVED).rank("ordinal", descending=True)
    shown = reported.filter(rank.over("attribute") <= _MOST_OF_ONE_KIND)
    shown, rows = shown.head(_MOST_GROUPS) if count else shown, []
    for place, ((name,), groups) in enumerate(shown.group_by("attribute", maintain_order=True)):
        rows += [Row(Cell(f"By {name}"))] if place else []
        rows += [_row(group, has_baseline) for group in groups.to_dicts()]
    heads = [*MOVES, "Ratio before", "Ratio after"] if has_baseline else ["Selected", "Ratio"]
    omitted = w.omitted((count or reported.height) - shown.height, "group", file)
    return Grid(["Group", *heads], rows, [ratio_axis(has_baseline)], omitted)


def _row(group: Record, has_baseline: bool) -> Row:
    before = group["impact_ratio_before"] if has_baseline else None
    ratio, mark = impact(
        group["impact_ratio"], group["impact_lower"], group["impact_upper"], before
    )
    if group["group"] == group["reference"]:
        ratio, mark = Cell(ratio.text, "reference"), Mark(mark.value, before=before)
    cells = (
        [*moves(group), Cell(w.ratio(before))]
        if has_baseline
        else [Cell(w.percent(group["selection_rate"]))]
    )
    return Row(Cell(group["group"], w.covered(group)), [*cells, ratio], [mark])


def moves(group: Record) -> list[Cell]:
    """A group's table cells: selection rate before and after, and how many gain or lose a place."""
    rates = (w.percent(group[name]) for name in ("selection_rate_before", "selection_rate"))
    return [*map(Cell, rates), Cell(w.number(group["gained"])), Cell(w.number(group["lost"]))]


def impact(
    value: float | None, lower: float | None, upper: float | None, before: float | None
) -> tuple[Cell, Mark]:
    """An impact ratio and its interval as a table cell and a chart mark, flagged if under 0.80."""
    if value is None:
        return Cell(w.ABSENT), Mark()
    tone: Tone = "off" if value < w.FOUR_FIFTHS else "plain"
    cell = Cell(w.ratio(value), f"{w.ratio(lower)} to {w.ratio(upper)}", tone)
    return cell, Mark(value, lower, upper, before, tone)


def ratio_axis(has_baseline: bool) -> Axis:
    return Axis(
        "Ratio: ○ before, ● after" if has_baseline else "Impact ratio", 0, 1, 0.2, w.FOUR_FIFTHS
    )
