"""Say why a run was held back, in a few lines however many comparisons went over."""

from collections.abc import Iterable

from betterworld.core.drift.changes import Change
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
    "parameter": ("The {subject} went from {current:.3g} to {new:.3g}", "max_parameter_change"),
    "mean_score": (
        "On the same rows, the mean score of {subject} went from {current:.3f} to {new:.3f}",
        "max_score_change",
    ),
    "score_movement": ("A row's score moved by {change:.3f} on average", "max_score_change"),
}


def reasons(changes: Iterable[Change]) -> list[str]:
    """A sentence for each measure: its clearest change, its key, and the other subjects."""
    exceeded = [change for change in changes if change.exceeded]
    said = []
    for measure, (words, key) in _WORDS.items():
        found = [change for change in exceeded if change.measure == measure]
        if not found:
            continue
        first, *others = sorted(found, key=lambda c: -c.change / (c.noise + (c.limit or 0) + 1e-9))
        fate = "is gone" if not first.new else "changed type" if first.current else "is new"
        way = "lost" if (first.new or 0) < (first.current or 0) else "gained"
        also = f" Also: {listing((other.subject for other in others), 4)}." if others else ""
        sentence = f"{words} (gate.{key}).".format(**vars(first), fate=fate, way=way)
        said.append(sentence + also)
    return said
