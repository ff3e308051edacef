"""Report drift since the run that was in use or, for `monitor`, since the model's own run."""

from collections.abc import Iterator

import polars as pl

from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Block, Cell, Grid, Row, Section
from betterworld.report.evidence import Evidence, Record
from betterworld.schemas.manifest import Manifest

_FEWEST_ROWS = 6
_MOST_ROWS = 40
_MEASURES = {
    "audit": ("the largest error shown", "percent"),
    "rows": ("the number of rows", "count"),
    "column": ("the column {}", "presence"),
    "outcome_rate": ("the recorded rate for {}", "percent"),
    "group_share": ("the share of people in {}", "percent"),
    "mix": ("the mix of values in {}", "percent"),
    "psi": ("the stability index of {}", "decimal"),
    "score_psi": ("the stability index of the score", "decimal"),
    "auc": ("the uncorrected score's AUC for {}", "decimal"),
    "existing_auc": ("the existing score's AUC for {}", "decimal"),
    "log_loss": ("the uncorrected score's loss, as a share of a guess's, for {}", "percent"),
    "parameter": ("the correction's {}", "decimal"),
    "mean_score": ("the mean score for {}", "percent"),
    "score_movement": ("a row's score, on average,", "percent"),
    "not_compared": ("the {}", "none"),
}


def _ranked(e: Evidence) -> list[Record]:
    """The drift comparisons: those past their limits first, then those nearest to them."""
    if "drift" not in e.tables:
        return []
    used = (pl.col("change") / (pl.col("noise") + pl.col("limit"))).fill_nan(0)
    order = e.tables["drift"].sort(
        "exceeded", used, descending=True, nulls_last=True, maintain_order=True
    )
    return order.to_dicts()


def _name(change: Record) -> str:
    return _MEASURES[change["measure"]][0].format(w.quoted(change["subject"]))


def _figures(change: Record) -> tuple[str, str, str, str]:
    """Format a drift comparison: before, now, the change (unsigned for a distance), the limit."""
    before, now, unit = change["current"], change["new"], _MEASURES[change["measure"]][1]
    limit = None if change["limit"] is None else change["limit"] + change["noise"]
    if unit == "none":
        return w.ABSENT, w.ABSENT, "not compared", "none" if change["exceeded"] else "any"
    if unit == "presence":
        fate = "gone" if not now else "new type" if before else "new"
        return (
            "yes" if before else "no",
            "yes" if now else "no",
            fate,
            "any" if limit is None else "none",
        )
    factor, decimals = {"percent": (100, 1), "count": (1, 0), "decimal": (1, 3)}[unit]
    moved, sign = (change["change"], "") if before is None else (now - before, "+")
    ends = [
        w.percent(end) if unit == "percent" else w.number(end, decimals) for end in (before, now)
    ]
    allowed = "any" if limit is None else w.number(factor * limit, decimals)
    return ends[0], ends[1], w.number(factor * moved, decimals, sign), allowed


def _earlier(e: Evidence) -> str:
    return "earlier runs" if isinstance(e.manifest, Manifest) else "the model's own run"


def concerns(e: Evidence) -> Iterator[str]:
    """Yield drift warnings: how many limits were passed, the worst, and any risk to live scores."""
    changes = _ranked(e)
    if past := sum(change["exceeded"] for change in changes):
        first = changes[0]
        before, now, moved, _ = _figures(first)
        how = f"went from {before} to {now}"
        if first["measure"] == "column":
            how = "changed type" if moved == "new type" else f"is {moved}"
        elif first["measure"] == "not_compared":
            how = "could not be compared"
        elif first["current"] is None:
            how = f"is {moved}" if "psi" in first["measure"] else f"moved by {moved} points"
        slowly = ", over several runs" * (first["against"] == "anchor")
        yield (
            f"{past:,} of {counted(len(changes), 'comparison')} with {_earlier(e)} went past the "
            f"limit. Most clearly, {_name(first)} {how}{slowly}."
        )
    in_use = e.manifest.gate.current_columns if isinstance(e.manifest, Manifest) else ()
    if shared := [column for column in e.suspect_columns if column in in_use]:
        yield f"The model in use also reads {w.names(shared)}, so its new scores are in doubt too."


def section(e: Evidence) -> Section | None:
    if not (changes := _ranked(e)):
        return None
    past = sum(change["exceeded"] for change in changes)
    shown, rows = changes[: min(max(past, _FEWEST_ROWS), _MOST_ROWS)], []
    for change in shown:
        before, now, moved, allowed = _figures(change)
        name, note = _name(change).rstrip(","), "slow change" * (change["against"] == "anchor")
        flagged = Cell(moved, "past the limit", "off") if change["exceeded"] else Cell(moved)
        rows.append(
            Row(
                Cell(w.capital(name), note),
                [Cell(before), Cell(now), flagged, Cell(allowed)],
            )
        )
    which = (
        f", of which {past - len(shown):,} past the limit"
        if past > len(shown)
        else ", all within their limits"
    )
    left = w.omitted(len(changes) - len(shown), "comparison", "audit/drift.parquet", which)
    blocks: list[Block] = [
        w.sentences(
            _compared_with(e),
            "What is allowed is the study's limit plus what chance could explain. Changes in "
            "percentages are in points.",
        ),
        Grid(["What", "Earlier", "Now", "Change", "Allowed"], rows, omitted=left),
    ]
    calm = f"None of {counted(len(changes), 'comparison')} with {_earlier(e)} went past the limit."
    return Section("changes", "What has changed", next(concerns(e), calm), blocks)


def _compared_with(e: Evidence) -> str:
    if not isinstance(e.manifest, Manifest):
        recipe = ", whose skill is that of the recipe" * bool(e.study.data.folds)
        return f"Earlier is the model's own run{recipe}. These changes alone never fail a model."
    gate = e.manifest.gate
    slow = f" Slow change is measured from run {gate.anchor}."
    return f"Earlier is run {gate.compared_with}, which was in use." + slow * (
        gate.anchor != gate.compared_with
    )
