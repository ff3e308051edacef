"""Report on the study's stated belief about bias in the records, and if the data supports it."""

from collections.abc import Iterator

import polars as pl

from betterworld.core.errors import counted
from betterworld.core.worldviews.beliefs import refutations
from betterworld.core.worldviews.entry import CLAIMS, Entry
from betterworld.report import wording as w
from betterworld.report.account import Answer, Block, Cell, Conclusion, Grid, Quotes, Row, Section
from betterworld.report.evidence import Evidence, Record

_BELIEFS = {
    "wysiwyg": "the records measure what matters equally well in every group",
    "structural_bias": "the records misstate what matters more for some groups than for others",
    "all_equal": "the groups are alike in what matters, whatever the records say",
}
_SPACES = {
    "observed": "the other columns",
    "outcome": "the recorded outcome",
    "real_score": "the uncorrected score",
    "better_score": "this score",
}
_QUESTIONS = {
    "wysiwyg": "Do {space} follow {matters} closely?",
    "structural_bias": "Is the difference between groups in {space} unlike that in {matters}?",
    "all_equal": "Are the groups alike in {matters}?",
    "non_discrimination": "Does {space} keep the groups as close as they are in {matters}?",
    "direct_discrimination": "Does {space} change much if only a person's group is changed?",
}
_ANSWERS = {"supported": "yes", "refuted": "no", "inconclusive": "cannot tell"}


def _claims(e: Evidence) -> list[Record]:
    """The worldview claims tested, less the uncorrected score's if that is the same score."""
    table = e.tables["worldviews"]
    table = table.filter(pl.col("measure").is_in(CLAIMS), pl.col("finding").is_in(list(_ANSWERS)))
    return [one for one in table.to_dicts() if one["world"] != "real" or (e.fit and e.corrects)]


def _support(e: Evidence) -> str:
    """The data's verdict on the stated belief: "supports", "contradicts", "cannot settle" or ""."""
    claims = [
        Entry(one["measure"], one["source"], one["target"], finding=one["finding"])
        for one in _claims(e)
    ]
    tested = "all_equal" if (stated := e.study.worldview) and stated.belief == "all_equal" else ""
    found = {claim.finding for claim in claims if claim.measure == (tested or "structural_bias")}
    if not (stated and found):
        return ""
    if refutations(stated.belief, claims):
        return "contradicts"
    agrees = found == {"refuted"} if stated.belief == "wysiwyg" else "supported" in found
    return "supports" if agrees else "cannot settle"


def _conclusion(e: Evidence) -> str:
    if not (stated := e.study.worldview):
        return "The study states no belief about how the records err, so none was tested."
    belief = f"the study's belief that {_BELIEFS[stated.belief]}"
    if support := _support(e):
        return f"The data {support} {belief}."
    return f"Nothing here tests {belief}: that needs a column that measures what matters."


def answer(e: Evidence) -> Answer:
    """The summary line on whether the data supports the study's belief; empty if it contradicts."""
    stated = e.study.worldview and _support(e) != "contradicts"
    return Answer("The belief", [_conclusion(e)] if stated else [])


def concerns(e: Evidence) -> Iterator[str]:
    """Yield a warning sentence if the data contradicts the study's belief about the records."""
    if _support(e) == "contradicts":
        yield _conclusion(e)


def section(e: Evidence) -> Section:
    stated, blocks = e.study.worldview, list[Block]()
    matters = w.names(stated.construct_columns if stated else [])
    if stated:
        blocks += ["The team's reason:", Quotes([stated.reason])]
    if matters:
        blocks.append(f"The tests take {matters} for what matters. That is itself a belief.")
    claims = _claims(e)
    answers = {
        _QUESTIONS[one["measure"]].format(space=_SPACES.get(one["target"]), matters=matters): one
        for one in claims
    }
    rows = [
        Row(Cell(question), [Cell(_ANSWERS[one["finding"]])]) for question, one in answers.items()
    ]
    blocks.append(Grid(["Question", "Answer"], rows))
    direct = [one for one in claims if one["measure"] == "direct_discrimination"]
    if any(one["finding"] == "supported" for one in direct):
        blocks.append(
            "A score that changes with the group alone treats like people differently. A "
            "correction by group does so on purpose, and the law may forbid it."
        )
    if direct and e.study.data.score:
        blocks.append("The existing score was left as it is, and may itself depend on the group.")
    if not e.fit and (gaps := _gaps(e, "observed", _SPACES["observed"])):
        blocks += [*gaps, "Such a gap cannot show whether the score reads the group."]
    blocks += _gaps(e, "construct", matters)
    blocks.append("The figures behind this section are in audit/worldviews.parquet.")
    return Section("belief", "The worldview behind it", _conclusion(e), blocks)


def _gaps(e: Evidence, source: str, alike_in: str) -> list[Block]:
    """Report blocks on each group's gap from the largest group, adjusted for `source` columns."""
    table = e.tables["worldviews"]
    gaps = table.filter(measure="adjusted_gap", source=source).drop_nulls(["value", "floor"])
    if not (ours := gaps.filter(target="better_score").to_dicts()):
        return []
    wanted = ["outcome", *(["real_score"] if e.fit and e.corrects else []), "better_score"]
    spaces = [space for space in wanted if space in gaps["target"]]
    cells = {
        (group, space): Cell(w.points(value), f"± {w.points(floor, '')}")
        for group, space, value, floor in gaps.select("group", "target", "value", "floor").rows()
    }
    rows = [
        Row(Cell(group), [cells.get((group, space), Cell(w.ABSENT)) for space in spaces])
        for group in (one["group"] for one in ours)
    ]
    widest = max(ours, key=lambda one: abs(one["value"]))
    side = "above" if widest["value"] > 0 else "below"
    heads = [f"Points from {widest['reference']}", *(f"In {_SPACES[space]}" for space in spaces)]
    left = int(table.filter(measure="left_out")["value"].sum())
    omitted = f"Left out: {counted(left, 'row')}, of small groups or with a value missing."
    return [
        Conclusion(
            f"Among people alike in {alike_in}, this score puts {w.quoted(widest['group'])} "
            f"{w.points(abs(widest['value']), '')} points {side} {w.quoted(widest['reference'])}."
        ),
        Grid(heads, rows, omitted=omitted if left else ""),
    ]
