"""What the score changes at the cut-off: who is selected, who gains and loses, and the cost."""

from collections.abc import Iterator

import polars as pl

from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.cautions import setbacks
from betterworld.core.decisions.headline import Estimate, Headline, corrected_groups
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.document import Axis, Cell, Mark, Row, Section, Table, Tone
from betterworld.report.evidence import Evidence, Record
from betterworld.schemas.study import Study

BASELINES = {"existing": "the existing score", "real_world": "the uncorrected score"}
IMPACT_RATIO = (
    "A group's impact ratio is its selection rate over that of the most selected group. Under "
    "0.80 is a customary sign of concern, and no legal finding."
)
ONLY_RECORDED = (
    "Outcomes are recorded only for people whom earlier decisions let through, so these figures "
    "are no evidence about anyone else."
)
NOTHING_SELECTED = "Too few rows were tested to say."
MOVES = ("Selected before", "Selected after", "Gain a place", "Lose a place")
MOVED = (pl.col("gained") - pl.col("lost")).abs().fill_null(-pl.col("impact_ratio").fill_null(1))
"""What earns a group a place in a shortened list: its net change or, with none, a low ratio."""
_MOST_OF_ONE_KIND = 12
_MOST_GROUPS = 40


def rule(decision: Headline) -> str:
    """Whom the decision selects."""
    if decision.rule == "threshold":
        side = "more" if decision.select == "highest" else "less"
        return f"Scores of {100 * decision.cutoff:g}% or {side} are selected."
    share = f"the {decision.select}-scoring {100 * decision.selection_rate:.3g}% are selected"
    if decision.rule == "share":
        return f"{share.capitalize()}."
    return f"No cut-off was given. As a stand-in {share}, as many as had the outcome."


def has_amounts(study: Study) -> bool:
    """Whether value is in the study's own units. If not, it counts unfavourable outcomes."""
    return bool(study.decision and (study.decision.gain, study.decision.loss) != (None, None))


def cost(decision: Headline, amounts: bool) -> Estimate | None:
    """The change in value or, with no amounts, in the unfavourable outcomes that are selected."""
    change = decision.value_change
    if change and not amounts and decision.select == "highest":
        return Estimate(-change.value, -change.upper, -change.lower)
    return change


def cost_sentence(change: Estimate, amounts: bool) -> str:
    figure = amount(change)
    name = (
        "Value, at the study's prices, changes"
        if amounts
        else "Unfavourable outcomes selected change"
    )
    return f"{name} by {figure.text}" + (f" (range {figure.note})." if figure.note else ".")


def amount(change: Estimate) -> Cell:
    """A change, with its range as the note. A score that is compared with itself has none."""
    if change.lower == change.upper == 0:
        return Cell("0")
    decimals = 0 if change.upper - change.lower >= 10 else 2
    value, lower, upper = (w.number(figure, decimals, "+") for figure in vars(change).values())
    return Cell(value, f"{lower} to {upper}")


def compared(decisions: pl.DataFrame) -> pl.DataFrame:
    """The audited score's rows, with the baseline's figures as `..._before`."""
    first = decisions.filter(pl.col("score") == pl.col("score").first())
    before = first.select(pl.col("selection_rate", "impact_ratio", "value").name.suffix("_before"))
    return decisions.filter(score="audited").hstack(before)


def answer(e: Evidence) -> str:
    """What the score changes at the cut-off."""
    return (
        w.sentences(rule(e.decision), *_effects(e, e.decision)) if e.decision else NOTHING_SELECTED
    )


def _effects(e: Evidence, decision: Headline) -> Iterator[str]:
    if decision.rule == "threshold":
        yield f"They are {w.percent(decision.selection_rate)} of rows."
    groups = corrected_groups(compared(e.tables["decisions"])).filter(pl.col("rows") >= FEW_PEOPLE)
    ends = groups.sort(
        pl.col("selection_rate") - pl.col("selection_rate_before"), "selection_rate"
    ).to_dicts()
    ends = ends[-1:] + ends[:-1][:1]
    opening = (
        f"At the extremes, in groups of {FEW_PEOPLE} or more, " if groups.height > len(ends) else ""
    )
    if not (decision.baseline and (change := cost(decision, has_amounts(e.study)))):
        rates = [f"{w.percent(one['selection_rate'])} of {w.quoted(one['group'])}" for one in ends]
        yield w.capital(f"{opening}that is {w.series(rates)}.") if rates else ""
        yield "There is no earlier score to compare with."
    elif decision.gained or decision.lost:
        yield (
            f"Against {BASELINES[decision.baseline]}, {w.number(decision.gained)} rows gain a "
            f"place and {w.number(decision.lost)} lose one."
        )
        yield w.capital(f"{opening}selection {' and '.join(map(_move, ends))}.") if ends else ""
        before, after = decision.baseline_impact, decision.impact
        if before and after and after.ratio.value >= w.FOUR_FIFTHS:  # A lower one is a concern.
            ratios = f"{w.ratio(before.ratio.value)} to {w.ratio(after.ratio.value)}"
            yield f"The impact ratio, lowest rate over highest, goes from {ratios}."
        yield cost_sentence(change, has_amounts(e.study))
    else:
        yield f"They are the same rows as with {BASELINES[decision.baseline]}."


def _move(group: Record) -> str:
    before, now = w.percent(group["selection_rate_before"]), w.percent(group["selection_rate"])
    return f"of {w.quoted(group['group'])} goes from {before} to {now}"


def _lowest(e: Evidence) -> pl.DataFrame:
    """The row of the corrected group with the lowest impact ratio, if there is one."""
    name = e.decision.impact.group if e.decision and e.decision.impact else None
    return corrected_groups(compared(e.tables["decisions"])).filter(
        pl.col("group").eq_missing(name)
    )


def _ratio_sentence(group: Record) -> str:
    ratio, had_baseline = group["impact_ratio"], group["gained"] is not None
    before = f" ({w.ratio(group['impact_ratio_before'])} before)" if had_baseline else ""
    side = "under" if ratio < w.FOUR_FIFTHS else "not under"
    unsure = group["impact_lower"] < w.FOUR_FIFTHS <= group["impact_upper"]
    return (
        f"{w.quoted(group['group'])} is selected at {w.ratio(ratio)} times the rate of "
        f"{w.quoted(group['reference'])}{before}. This impact ratio is {side} the customary "
        f"0.80{', though chance could explain that' if unsure else ''}."
    )


def concerns(e: Evidence) -> Iterator[str]:
    """Low impact ratios, and corrected groups that the score sets back.

    The corrected groups' lowest ratio comes first. Any other must be low beyond chance.
    """
    if not e.decision:
        return
    shown = _reported(e).filter(
        pl.col("impact_upper") < w.FOUR_FIFTHS, pl.col("rows") >= FEW_PEOPLE
    )
    low = (
        _lowest(e).filter(pl.col("impact_ratio") < w.FOUR_FIFTHS).vstack(shown.sort("impact_ratio"))
    )
    if low.height:
        first, *others = low.unique("group", keep="first", maintain_order=True).to_dicts()
        also = [
            f"So {'are' if others[1:] else 'is'} {counted(len(others), 'other')}, down to "
            f"{w.ratio(least['impact_ratio'])} for {w.quoted(least['group'])}."
            for least in others[:1]
        ]
        yield w.sentences(_ratio_sentence(first), *also)
    if names := setbacks(e.tables["decisions"])["group"].to_list():
        yield f"The correction is meant for {w.names(names, 2)}, yet selects fewer than before."


def _reported(e: Evidence) -> pl.DataFrame:
    """The strata of `within` are meant to differ, so they are not set against each other."""
    within = list(getattr(e.study.transformation, "within", ()))
    return compared(e.tables["decisions"]).filter(~pl.col("attribute").is_in(within))


def section(e: Evidence) -> Section | None:
    if not (decision := e.decision):
        return None
    everyone = compared(e.tables["decisions"]).row(0, named=True)
    key = w.sentences(
        rule(decision),
        f"The last score selected is {w.percent(decision.cutoff)}."
        * (decision.rule != "threshold"),
        f"Before is {BASELINES[decision.baseline]}, on the same rows." if decision.baseline else "",
        IMPACT_RATIO,
        f"The lowest is sought among the correction's groups of {FEW_PEOPLE} rows or more.",
    )
    before = f", against {w.number(everyone['value_before'])} before" if decision.baseline else ""
    value = f"At the study's prices, their value is {w.number(everyone['value'])}{before}."
    worth = w.sentences(
        f"Of the {w.number(everyone['selected'])} rows selected, "
        f"{w.number(everyone['unfavourable'])} had an unfavourable outcome.",
        value if has_amounts(e.study) else "",
        ONLY_RECORDED,
    )
    said = map(_ratio_sentence, _lowest(e).to_dicts())
    conclusion = next(said, "There are no groups whose selection can be compared.")
    return Section("selection", "Who is selected", conclusion, [key, _table(e, decision), worth])


def _table(e: Evidence, decision: Headline) -> Table:
    """A long list keeps the lowest ratio, the reference, and the groups that moved most."""
    reported = _reported(e)
    lowest = decision.impact.group if decision.impact else None
    named = pl.col("group").eq_missing(lowest) | pl.col("group").eq_missing(pl.col("reference"))
    rank = pl.when(named).then(float("inf")).otherwise(MOVED).rank("ordinal", descending=True)
    shown = reported.filter(rank.over("attribute") <= _MOST_OF_ONE_KIND).head(_MOST_GROUPS)
    rows = []
    for place, ((name,), groups) in enumerate(shown.group_by("attribute", maintain_order=True)):
        rows += [Row(Cell(f"By {name}"))] if place else []
        rows += [_row(group, bool(decision.baseline)) for group in groups.to_dicts()]
    heads = (
        [*MOVES, "Ratio before", "Ratio after"]
        if decision.baseline
        else ["Selected", "Impact ratio"]
    )
    left = e.count("decisions", "attribute", "group") - shown.height
    omitted = w.omitted(left, "group", "audit/decisions.parquet")
    return Table(["Group", *heads], rows, [ratio_axis(bool(decision.baseline))], omitted)


def _row(group: Record, has_baseline: bool) -> Row:
    before = group["impact_ratio_before"] if has_baseline else None
    ratio, mark = impact(
        group["impact_ratio"], group["impact_lower"], group["impact_upper"], before
    )
    if group["group"] == group["reference"]:
        ratio, mark = Cell(ratio.text, "highest"), Mark(mark.value, before=before)
    cells = (
        [*moves(group), Cell(w.ratio(before))]
        if has_baseline
        else [Cell(w.percent(group["selection_rate"]))]
    )
    return Row(Cell(group["group"], counted(group["rows"], "row")), [*cells, ratio], [mark])


def moves(group: Record) -> list[Cell]:
    """The cells under MOVES."""
    rates = (w.percent(group[name]) for name in ("selection_rate_before", "selection_rate"))
    return [*map(Cell, rates), Cell(w.number(group["gained"])), Cell(w.number(group["lost"]))]


def impact(
    value: float | None, lower: float | None, upper: float | None, before: float | None
) -> tuple[Cell, Mark]:
    """An impact ratio in digits, and as it is drawn."""
    if value is None:
        return Cell(w.ABSENT), Mark()
    tone: Tone = "off" if value < w.FOUR_FIFTHS else "plain"
    cell = Cell(w.ratio(value), f"{w.ratio(lower)} to {w.ratio(upper)}", tone)
    return cell, Mark(value, lower, upper, before, tone)


def ratio_axis(has_baseline: bool) -> Axis:
    return Axis(
        "Ratio: ○ before, ● after" if has_baseline else "Impact ratio", 0, 1, 0.2, w.FOUR_FIFTHS
    )
