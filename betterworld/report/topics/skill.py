"""How well the score ranks people. Calibration cannot say: a constant can be right on average."""

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Answer, Cell, Grid, Row, Section
from betterworld.report.evidence import Evidence

_MOST_GROUPS = 24


def is_lacking(e: Evidence) -> bool:
    """Whether chance alone could give the score's AUC."""
    auc, noise = e.everyone.get("auc_real"), e.everyone.get("auc_noise")
    return auc is not None and noise is not None and auc <= 0.5 + noise


def _others(e: Evidence) -> dict[str, str]:
    """The scores to compare with, the baseline first, each with the column of its AUC."""
    columns = {"existing": "existing_auc", "real_world": "auc_real_before"}
    return {e.baselines[score]: columns[score] for score in e.baselines}


def answer(e: Evidence) -> Answer:
    if (auc := e.everyone.get("auc_real")) is None:
        return Answer("Skill", [])
    others = [
        f"{name.removeprefix('the ')} {w.auc(e.everyone[column])}"
        for name, column in _others(e).items()
    ]
    if "own_groups" in e.tables:
        own = e.tables["own_groups"].filter(score="audited", group=EVERYONE)["auc_real"]
        others[:0] = [f"in its own run {w.auc(value)}" for value in own.head(1)]
    figures = f"{w.auc(auc)} ({', '.join([*others, 'a guess 0.5'])})"
    lacking = " That shows no skill." * is_lacking(e)
    return Answer("Skill", [f"On recorded outcomes, {e.score_name} has AUC {figures}.{lacking}"])


def section(e: Evidence) -> Section | None:
    if not (lines := answer(e).lines):
        return None
    columns = {e.score_name: "auc_real"} | _others(e)
    groups, left = e.largest_groups(_MOST_GROUPS)
    rows = [
        Row(
            Cell(group["group"], counted(group["rows"], "row")),
            [Cell(w.auc(group[column])) for column in columns.values()],
        )
        for group in groups
    ]
    key = "AUC is the chance that a row with the outcome scores above one without. 1 is perfect."
    table = Grid(["Group", *(f"AUC of {name}" for name in columns)], rows, omitted=left)
    return Section("skill", "How well it ranks", lines[0], [key, table])
