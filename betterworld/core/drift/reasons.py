"""Turn exceeded drift limits into a few reasons for not releasing a retrained model."""

from collections.abc import Iterable

from betterworld.core.drift.changes import Change
from betterworld.core.drift.skill import improved
from betterworld.core.findings import Finding

_SKILL = ("existing_auc", "auc", "log_loss")
_TABLE = ("rows", "column", "outcome_rate", "group_share", "mix", "psi", "score_psi")
_MODEL = ("parameter", "mean_score", "score_movement")
IMPOSSIBLE = {
    "groups": ("max_rate_change", "max_rows_lost", "max_auc_change", "max_score_change"),
    "columns": ("max_mix_change",),
    "skill": ("max_auc_change",),
    "parameters": ("max_parameter_change",),
    "scores": ("max_score_change",),
}
"""The comparisons that can be impossible, each with the limits that it would have applied."""


def reasons(
    changes: Iterable[Change], causes: bool = True, milestone: str | None = None
) -> list[Finding]:
    """A failure per drift measure over its limit, led by the change most times over its allowance.

    With `causes`, the first change in accuracy also gets its usual cause: a leak or a bad join.
    """
    exceeded = [change for change in changes if change.exceeded]
    findings = []
    for measure in (*_TABLE, *_SKILL, *_MODEL):
        if not (found := [change for change in exceeded if change.measure == measure]):
            continue
        first, *others = sorted(found, key=lambda c: -c.change / (c.noise + (c.limit or 0) + 1e-9))
        figures = vars(first) | {
            "fell": (first.new or 0) < (first.current or 0),
            "others": [other.subject for other in others],
            "leak": causes and measure in _SKILL and improved(first),
            "bad_join": causes and measure in _SKILL and not improved(first),
            "milestone": milestone,
        }
        causes = causes and measure not in _SKILL
        findings.append(Finding.of(f"{measure}_changed", first.subject, **figures))
    for subject in (change.subject for change in exceeded if change.measure == "not_compared"):
        keys = [f"gate.{key}" for key in IMPOSSIBLE[subject]]
        findings.append(Finding.of(f"{subject}_not_compared", keys=keys, milestone=milestone))
    return [finding.at("failure") for finding in findings]


def slow_drift_reasons(
    since_milestone: Iterable[Change], since_current: Iterable[Change], milestone: str
) -> list[Finding]:
    """Failures for measures that drifted too far since an older run, but not since the latest."""
    sudden = {change.measure for change in since_current if change.exceeded}
    slow = (change for change in since_milestone if change.measure not in sudden)
    return reasons(slow, causes=False, milestone=milestone)
