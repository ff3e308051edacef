"""Say why a run was held back, in a few lines however many comparisons went over."""

from collections.abc import Iterable

from betterworld.core.drift.changes import Change
from betterworld.core.drift.skill import improved
from betterworld.core.errors import listing

_WORDS = {
    "rows": ("The table went from {current:,.0f} rows to {new:,.0f}", "max_rows_{way}"),
    "column": ('The column "{subject}" {fate}', "ignore"),
    "outcome_rate": (
        "The outcome rate of {subject} went from {current:.1%} to {new:.1%}",
        "max_rate_change",
    ),
    "group_share": (
        "The share of {subject} fell from {current:.1%} to {new:.1%}",
        "max_rows_lost",
    ),
    "mix": ('The mix of "{subject}" shifted by {change:.0%} of the rows', "max_mix_change"),
    "existing_auc": (
        "The AUC of data.score for {subject} went from {current:.3f} to {new:.3f}",
        "max_auc_change",
    ),
    "auc": (
        "The held-out AUC for {subject} went from {current:.3f} to {new:.3f}",
        "max_auc_change",
    ),
    "log_loss": (
        "The held-out log loss for {subject} went from {current:.1%} to {new:.1%} of a constant "
        "score's",
        "max_auc_change",
    ),
    "parameter": ("The {subject} went from {current:.3g} to {new:.3g}", "max_parameter_change"),
    "mean_score": (
        "The mean score of {subject} went from {current:.3f} to {new:.3f}",
        "max_score_change",
    ),
    "score_movement": ("A row's score moved by {change:.3f} on average", "max_score_change"),
}
IMPOSSIBLE = {
    "groups": (
        "the two runs do not read the same columns to group people by",
        ("max_rate_change", "max_rows_lost", "max_auc_change", "max_score_change"),
    ),
    "columns": ("the earlier run has no record of some column as it is now", ("max_mix_change",)),
    "skill": ("a holdout has fewer than two people with each outcome", ("max_auc_change",)),
    "parameters": ("this run learns none of the earlier run's", ("max_parameter_change",)),
    "scores": ("no held-out rows have the columns that both models read", ("max_score_change",)),
}
"""Why each comparison can be impossible, and the limits that it would have applied."""
_BAD_JOIN = "Look for a bad join, or a column whose meaning changed."
_LEAK = "Look for a leak: a column that was filled in after the outcome was known."


def reasons(changes: Iterable[Change], causes: bool = True) -> list[str]:
    """A sentence for each measure: its clearest change, its key, and the other subjects.

    With `causes`, a sudden change in skill also gets its usual cause.
    """
    exceeded = [change for change in changes if change.exceeded]
    sentences = []
    for measure, (words, key) in _WORDS.items():
        found = [change for change in exceeded if change.measure == measure]
        if not found:
            continue
        first, *others = sorted(found, key=lambda c: -c.change / (c.noise + (c.limit or 0) + 1e-9))
        fate = "is gone" if not first.new else "changed type" if first.current else "is new"
        way = "lost" if (first.new or 0) < (first.current or 0) else "gained"
        also = f" Also: {listing((other.subject for other in others), 4)}." if others else ""
        sentence = f"{words} (gate.{key}).".format(**vars(first), fate=fate, way=way) + also
        if causes and key == "max_auc_change":
            sentence, causes = f"{sentence} {_LEAK if improved(first) else _BAD_JOIN}", False
        sentences.append(sentence)
    for subject in (change.subject for change in exceeded if change.measure == "not_compared"):
        cause, keys = IMPOSSIBLE[subject]
        sentences.append(
            f"The {subject} could not be compared: {cause}. Promote the run, or waive this by "
            f"setting {listing(f'gate.{key}' for key in keys)} to 1."
        )
    return sentences


def slow_drift_reasons(
    since_milestone: Iterable[Change], since_current: Iterable[Change], milestone: str
) -> list[str]:
    """Sentences for the measures that went too far in steps, each of which was allowed."""
    sudden = {change.measure for change in since_current if change.exceeded}
    slow = (change for change in since_milestone if change.measure not in sudden)
    return [
        f"Slow drift since the milestone, {milestone}: {r}" for r in reasons(slow, causes=False)
    ]
