"""How well the score ranks people. Calibration cannot say: a constant can be right on average."""

from betterworld.report import wording as w
from betterworld.report.account import Answer, Section
from betterworld.report.evidence import Evidence

_COLUMNS = {"existing": "existing_auc", "real_world": "auc_real_before"}


def is_lacking(e: Evidence) -> bool:
    """Whether the score's AUC is no higher than chance alone could give."""
    auc, noise = e.everyone.get("auc_real"), e.everyone.get("auc_noise")
    return auc is not None and noise is not None and auc <= 0.5 + noise


def answer(e: Evidence) -> Answer:
    if (auc := e.everyone.get("auc_real")) is None:
        return Answer("Skill", [])
    others = [
        f"{name.removeprefix('the ')} {w.auc(e.everyone[_COLUMNS[score]])}"
        for score, name in e.baselines.items()
    ]
    figures = f"{w.auc(auc)} ({', '.join([*others, 'a guess 0.5'])})"
    lacking = " That shows no skill." * is_lacking(e)
    return Answer("Skill", [f"On recorded outcomes, {e.score_name} has AUC {figures}.{lacking}"])


def section(e: Evidence) -> Section | None:
    key = (
        "AUC is the chance that a row with the outcome scores above one without, so 1 is perfect. "
        "These are for everyone, and each group's is in audit/groups.parquet."
    )
    lines = answer(e).lines
    return Section("skill", "How well it ranks", lines[0], [key]) if lines else None
