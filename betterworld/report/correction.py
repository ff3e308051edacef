"""The declared correction: what it says, what it does to each group, and what it costs."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from betterworld.core.columns.values import label
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.document import Block, Cell, Conclusion, Row, Section, Table
from betterworld.report.evidence import Evidence, Record
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.study import Study
from betterworld.schemas.study import transformation as kinds
from betterworld.schemas.study.transformation import Declared, StatisticalParity

_MOST_GROUPS = 24


def outcome(study: Study) -> str:
    """The favourable outcome, as the study names it."""
    data = study.data
    return w.quoted(_matching({data.outcome: data.favourable}) if data.favourable else data.outcome)


def declaration(declared: Declared, target_set_by: str | None = None) -> str:
    """The `[transformation]` section as a clause."""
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


def _parity(declared: StatisticalParity, target_set_by: str | None) -> str:
    if declared.reference:
        target = f"at least the rate of {w.quoted(_matching(declared.reference))}"
    elif declared.target == "overall":
        target = "the overall rate"
    elif isinstance(declared.target, float):
        target = f"a rate of {100 * declared.target:g}%"
    elif target_set_by and not declared.within:
        target = f"the rate of {w.quoted(target_set_by)}"
    else:
        target = "the highest group's rate"
    way = "" if declared.strength == 1 else f" {100 * declared.strength:g}% of the way"
    among = f", among people alike in {w.names(declared.within)}" if declared.within else ""
    return f"each group by {w.names(declared.by)} is brought{way} to {target}{among}"


def _matching(where: Mapping[str, Sequence[str | float | bool]]) -> str:
    choices = (f"{column} = {' or '.join(map(label, values))}" for column, values in where.items())
    return " and ".join(choices)


def _clearest(e: Evidence, gap: pl.Expr) -> Record:
    """The group, or everyone, with the strongest evidence of a gap."""
    return e.groups.sort(gap.abs() * pl.col("rows").sqrt(), maintain_order=True).row(-1, named=True)


def _most_corrected(e: Evidence) -> Record:
    return _clearest(e, pl.col("better_rate") - pl.col("real_rate"))


def concerns(e: Evidence) -> Iterator[str]:
    """How the score stands to recorded outcomes, and any doubt about the correction itself."""
    if not e.corrects or e.groups.is_empty():
        return
    if (blind := e.study.model.blind) and (group := _most_corrected(e))["survived"] is not None:
        yield (
            f"With {w.series(blind)} hidden from it, {w.percent(group['survived'], 0)} of the "
            f"correction for {w.quoted(group['group'])} reaches the score."
        )
    if e.summary("real")["verdict"] == "fail":
        group = _clearest(e, pl.col("mean_score") - pl.col("real_rate"))
        why = " too" if e.certificate.off else ", by design"
        yield (
            f"It fails against recorded outcomes{why}: {w.quoted(group['group'])} scores "
            f"{w.percent(group['mean_score'])} on average, and {w.percent(group['real_rate'])} "
            "had the outcome."
        )
    if e.manifest.check["learnable"] != "yes":
        yield _learnable(e)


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
    which = f", the smallest; under {FEWEST_SHOWN} people none is ever shown"
    left = w.omitted(
        e.count("groups", "group") - shown.height, "group", "audit/groups.parquet", which
    )
    columns = {
        "Recorded rate": "real_rate",
        **({"Corrected rate": "better_rate"} if e.corrects else {}),
        **({"Mean score, uncorrected": "mean_score_before"} if e.corrects and e.run else {}),
        "Mean score": "mean_score",
        **({"Correction kept": "survived"} if e.study.model.blind else {}),
    }
    rows = [
        Row(
            Cell(group["group"], counted(group["rows"], "row")),
            [
                *(Cell(w.percent(group[column])) for column in columns.values()),
                Cell(w.at_most(group["error_at_most"])),
            ],
        )
        for group in shown.to_dicts()
    ]
    table = Table(["Group", *columns, "Error at most"], rows, omitted=left)
    if not e.corrects:
        conclusion = (
            "Nothing is corrected: the score is held against outcomes as they were recorded."
        )
        return Section("correction", "Rates by group", conclusion, [table, *_ranking(e)])
    most = _most_corrected(e)
    conclusion = (
        f"It takes the rate of {outcome(e.study)} for {w.quoted(most['group'])} from "
        f"{w.percent(most['real_rate'])} to {w.percent(most['better_rate'])}."
    )
    later = isinstance(e.manifest, MonitorManifest) or (e.run and e.study.data.time)
    declared = declaration(e.study.transformation, e.certificate.target_set_by)
    key = w.sentences(
        f"The team chose that {declared}.",
        "It was learned on earlier rows, so it may miss that aim on these." if later else "",
        _curve(e, most["group"]),
        "The uncorrected score is the same model without the correction." * bool(e.run),
    )
    blocks = [key, table, *_ranking(e), *_steadiness(e)]
    return Section("correction", "What the correction does", conclusion, blocks)


def _curve(e: Evidence, group: str) -> str:
    if "correction" not in e.tables:
        return ""
    curve = e.tables["correction"].filter(pl.col("p").round(2).is_in([0.0, 0.5]), group=group)
    moves = [
        f"{w.percent(p, 0)} becomes {w.percent(corrected, 0)}"
        for p, corrected in curve.select("p", "corrected").iter_rows()
    ]
    return f"For {w.quoted(group)}, a chance of {' and one of '.join(moves)}." if moves else ""


def _ranking(e: Evidence) -> list[Block]:
    everyone = e.groups.row(0, named=True)
    if (now := everyone["auc_real"]) is None:
        return []
    before = everyone["auc_real_before"] if e.corrects else None
    against = "" if before is None else f", against {w.number(before, 3)} uncorrected"
    return [
        Conclusion(f"On recorded outcomes the score's AUC is {w.number(now, 3)}{against}."),
        "AUC is the chance that a row with the outcome scores above one without: 0.5 is a guess "
        "and 1 is perfect. Each group's is in audit/groups.parquet.",
    ]


def _steadiness(e: Evidence) -> list[Block]:
    """How far the learned correction could differ on other data, or with other coins."""
    learned, table = e.learned, e.tables.get("stability")
    if learned.parameter_error is None:
        said = "The correction was learned only once, so its own error is not known."
    elif learned.parameter_error == 0:
        said = "The correction takes nothing from the data that could vary."
    else:
        said = (
            f"The correction's own error could move everyone's rate by "
            f"{w.at_most(e.certificate.correction_error)} points, which the errors allow for."
        )
    lists = {"Too small to learn it well": list(learned.small_groups)}
    if table is not None:
        lists |= {
            f"It could differ by over {e.tolerance} points on other data for": table.filter(
                large_set_stable=False
            )["group"].to_list(),
            "Scores keep only the average of its coin tosses for": table.filter("washed_out")[
                "group"
            ].to_list(),
        }
    files = ["manifest.json", "audit/stability.parquet", "audit/stability.parquet"]
    notes = [
        f"{title}: {w.names(names, 4, file)}."
        for (title, names), file in zip(lists.items(), files, strict=False)
        if names
    ]
    return [Conclusion(said), w.sentences(_learnable(e), *notes)]
