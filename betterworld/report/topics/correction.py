"""The declared correction: what it says, what it does to each group, and what it costs."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from betterworld.core.columns.values import label
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Block, Cell, Conclusion, Grid, Row, Section
from betterworld.report.evidence import Evidence, Record
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.study import Study
from betterworld.schemas.study import transformation as kinds
from betterworld.schemas.study.transformation import Declared, Parity

CORRECTED = "Corrected outcomes are the team's choice, and did not happen"
NOT_A_FORECAST = "Never forecast or price risk with a corrected score"
_MOST_GROUPS = 24
_ON_ANCHORING = ["group_predicted", "order_changed", "ratio_already_met"]


def outcome(study: Study) -> str:
    """The favourable outcome, as the study names it."""
    data = study.data
    return w.quoted(_matching({data.outcome: data.favourable}) if data.favourable else data.outcome)


def other_outcome(study: Study) -> str:
    """The unfavourable outcome, in the study's own words."""
    name, values = study.data.outcome, study.data.favourable
    if values and len(values) == 1 and isinstance(values[0], bool):
        return w.quoted(_matching({name: [not values[0]]}))
    return w.quoted(f"{name} is not {' or '.join(map(label, values))}" if values else f"not {name}")


def standard(e: Evidence) -> str:
    """A sentence that states the correction and that it is a choice; "" with no correction."""
    declared = declaration(e.study.transformation, e.certificate.target_set_by)
    return f"{CORRECTED}: {declared}." if e.corrects else ""


def not_a_forecast(e: Evidence) -> str:
    """A warning not to forecast with a corrected score, with a group's score and recorded rate."""
    recorded = e.tables["cohorts"].filter(pl.col("cohort").is_in(e.focus), world="real")
    distance = (
        f": {w.quoted(one['cohort'])} scores {w.percent(one['mean_score'])} for a recorded "
        f"{w.percent(one['mean_label'])}"
        for one in recorded.filter("flagged").to_dicts()
    )
    return f"{NOT_A_FORECAST}{next(distance, '')}." if e.corrects else ""


def declaration(declared: Declared, target_set_by: str | None = None) -> str:
    """Word the study's declared correction, its `[transformation]` section, as a clause."""
    where = getattr(declared, "where", None)
    whom = w.quoted(_matching(where)) if where else "everyone"
    match declared:
        case kinds.Identity():
            return "nothing is corrected"
        case kinds.Affine():
            line = f"{declared.intercept:g} + {declared.slope:g} × p".replace("+ -", "− ")
            return f"for {whom}, a chance p of the outcome becomes {line}"
        case kinds.StatisticalParity():
            return _parity(declared, target_set_by)
        case kinds.DistributionParity():
            return _parity(declared, target_set_by, "distribution of scores")
        case kinds.SelectionParity():
            least = f"at least {declared.ratio:g} times as often as any it is compared with"
            return f"chances shift until each group by {w.names(declared.by)} is selected {least}"
        case kinds.RandomAssignment():
            return f"for {whom}, a coin decides the outcome"
        case kinds.CappedBoost():
            return f"for {whom}, each chance moves by {w.points(declared.amount)} points"
        case kinds.OddsRatio():
            return f"for {whom}, the odds are multiplied by {declared.ratio:g}"
        case kinds.PositiveClassBalance():
            by = w.series(declared.by)
            return f"people with the outcome get the same mean score, whatever their {by}"
        case kinds.Custom():
            name = w.quoted(declared.object.rpartition("/")[2])
            return f"the study's own code, {name}, sets each chance"
    return f"the correction {w.quoted(declared.kind)} sets each chance"


def _parity(declared: Parity, target_set_by: str | None, rate: str = "rate") -> str:
    if declared.reference:
        least = "at least " * isinstance(declared, kinds.StatisticalParity)
        target = f"{least}the {rate} of {w.quoted(_matching(declared.reference))}"
    elif declared.target == "overall":
        target = f"the overall {rate}"
    elif isinstance(declared.target, float):
        target = f"a rate of {100 * declared.target:g}%"
    elif target_set_by and not declared.within:
        target = f"the {rate} of {w.quoted(target_set_by)}"
    else:
        target = f"the highest group's {rate}"
    way = "" if declared.strength == 1 else f" {100 * declared.strength:g}% of the way"
    among = f", among people alike in {w.names(declared.within)}" if declared.within else ""
    return f"each group by {w.names(declared.by)} is brought{way} to {target}{among}"


def _matching(where: Mapping[str, Sequence[str | float | bool]]) -> str:
    choices = (f"{column} = {' or '.join(map(label, values))}" for column, values in where.items())
    return " and ".join(choices)


def _most_corrected(e: Evidence) -> Record:
    """The row of the group, or everyone, with the largest |corrected - recorded rate| × √rows."""
    moved = (pl.col("better_rate") - pl.col("real_rate")).abs() * pl.col("rows").sqrt()
    return e.groups.sort(moved, maintain_order=True).row(-1, named=True)


def concerns(e: Evidence) -> Iterator[str]:
    """Yield warnings on correcting with columns hidden, or a correction that may be unlearnable."""
    if not e.corrects or e.groups.is_empty():
        return
    if e.study.transformation.predicts_groups(blind := e.study.model.blind):
        yield f"It is blind to {w.series(blind)}, yet corrects by a prediction of the group."
    elif blind and (group := _most_corrected(e))["survived"] is not None:
        yield (
            f"With {w.series(blind)} hidden from it, {w.percent(group['survived'], 0)} of the "
            f"correction for {w.quoted(group['group'])} reaches the score."
        )
    if e.manifest.check["learnable"] != "yes":
        yield _learnable(e)


def further(e: Evidence) -> str:
    """Advice to try another kind of correction, if an impact ratio stays clearly under 0.80."""
    impact, declared = e.decision and e.decision.impact, e.study.transformation
    if not (e.corrects and impact and impact.ratio.upper < w.FOUR_FIFTHS):
        return ""
    blind = any(column in e.study.model.blind for column in declared.columns)
    kind = "selection_parity" if blind or e.study.decision else "distribution_parity"
    wanted = declared.kind != kind and (blind or declared.kind != "distribution_parity")
    return f"To even out selection, use kind = {w.quoted(kind)}." * wanted


def _anchoring(e: Evidence) -> list[Block]:
    """Report blocks on the limits of a correction that is applied to the uncorrected score."""
    found = e.tables["findings"].filter(pl.col("code").is_in(_ON_ANCHORING))
    return [
        Conclusion("The correction is anchored at the uncorrected score."),
        "That score sets each person's target, and so defines the corrected outcomes. The tests "
        "here are against those. They match a correction of each person's true chance only as far "
        "as the uncorrected score is true, which recorded outcomes cannot show.",
        *found["message"],
    ]


def _learnable(e: Evidence) -> str:
    gap = w.at_most(e.manifest.check["gap"])
    if e.manifest.check["learnable"] == "yes":
        return "Simulations found that the correction can be learned from yes-or-no records."
    return (
        "It is not clear that the correction can be learned from yes-or-no records, so corrected "
        f"rates may be off by {gap} points."
    )


def section(e: Evidence) -> Section | None:
    if e.groups.is_empty():
        return None
    shown = e.groups.filter(pl.col("rows").rank("ordinal", descending=True) <= _MOST_GROUPS + 1)
    left = w.omitted(e.count("groups", "group") - shown.height, "group", "audit/groups.parquet")
    columns = {
        "Recorded rate": "real_rate",
        **({"Corrected rate": "better_rate"} if e.corrects else {}),
        **({"Mean score, existing": "existing_mean"} if "existing" in e.baselines else {}),
        **({"Mean score, uncorrected": "mean_score_before"} if e.corrects and e.fit else {}),
        "Mean score": "mean_score",
    }
    rows = [
        Row(
            Cell(group["group"], counted(group["rows"], "row") + _kept(e, group)),
            [
                *(Cell(w.percent(group[column])) for column in columns.values()),
                Cell(w.at_most(group["error_at_most"])),
            ],
        )
        for group in shown.to_dicts()
    ]
    table = Grid(["Group", *columns, "Error at most"], rows, omitted=left)
    if not e.corrects:
        conclusion = "Nothing is corrected: the score is held against recorded outcomes."
        return Section("correction", "Rates by group", conclusion, [table])
    most = _most_corrected(e)
    conclusion = (
        f"It takes the rate of {outcome(e.study)} for {w.quoted(most['group'])} from "
        f"{w.percent(most['real_rate'])} to {w.percent(most['better_rate'])}."
    )
    later = isinstance(e.manifest, MonitorManifest) or (e.fit and e.study.data.time)
    declared = declaration(e.study.transformation, e.certificate.target_set_by)
    key = w.sentences(
        f"The team chose that {declared}.",
        "It was learned on earlier rows, so it may miss that aim on these." if later else "",
        _curve(e, most["group"]),
        "The uncorrected score is the same model without the correction." * bool(e.fit),
    )
    blocks = [key, table, *(_anchoring if e.study.transformation.needs_anchors else _steadiness)(e)]
    return Section("correction", "What the correction does", conclusion, blocks)


def _kept(e: Evidence, group: Record) -> str:
    known = e.study.model.blind and group["survived"] is not None
    return f"; {w.percent(group['survived'])} of the correction kept" if known else ""


def _curve(e: Evidence, group: str) -> str:
    if "correction" not in e.tables:
        return ""
    curve = e.tables["correction"].filter(pl.col("p").round(2).is_in([0.0, 0.5]), group=group)
    moves = [
        f"{w.percent(p, 0)} becomes {w.percent(corrected, 0)}"
        for p, corrected in curve.select("p", "corrected").iter_rows()
    ]
    return f"For {w.quoted(group)}, a chance of {' and one of '.join(moves)}." if moves else ""


def _steadiness(e: Evidence) -> list[Block]:
    """Report blocks on how far the learned correction could vary by sample or random draw."""
    learned, table = e.learned, e.tables.get("stability")
    if learned.parameter_error is None:
        conclusion = "The correction was learned only once, so its own error is not known."
    elif learned.parameter_error == 0:
        conclusion = "The correction takes nothing from the data that could vary."
    else:
        conclusion = (
            f"The correction's own error could move everyone's rate by "
            f"{w.at_most(e.certificate.correction_error)} points, which the errors allow for."
        )
    lists = {"Too small to learn it well": list(learned.small_groups)}
    if table is not None:
        unstable = f"It could differ by over {e.tolerance} points on other data for"
        averaged = "Scores keep only the average of its coin tosses for"
        lists[unstable] = table.filter(large_set_stable=False)["group"].to_list()
        lists[averaged] = table.filter("washed_out")["group"].to_list()
    notes = [f"{title}: {w.names(names, 4)}." for title, names in lists.items() if names]
    return [Conclusion(conclusion), w.sentences(_learnable(e), *notes)]
