"""A run in a few plain lines, for the terminal and for Prefect's UI."""

import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.schemas.facts import AuditFacts

MOST_GROUPS = 12


def group_lines(groups: pl.DataFrame) -> list[dict[str, str]]:
    """What changed for the largest groups, from the audit table of that name."""
    once = groups.unique(["score", "group"], keep="first", maintain_order=True)
    real = dict(once.filter(score="real_world").select("group", "mean_score").iter_rows())
    audited = once.filter(score="audited").sort("rows", descending=True, maintain_order=True)
    rows = sorted(audited.head(MOST_GROUPS + 1).to_dicts(), key=lambda r: r["group"] == EVERYONE)
    lines = [
        {
            "group": row["group"],
            "held-out rows": f"{row['rows']:,}",
            "recorded rate": f"{row['real_rate']:.3f}",
            "real-world score": f"{real[row['group']]:.3f}",
            "better-world score": f"{row['mean_score']:.3f}",
        }
        for row in rows
    ]
    if hidden := audited.height - len(rows):
        lines.append({**dict.fromkeys(lines[0], ""), "group": f"({hidden:,} more in the report)"})
    return lines


def verdict_line(audit: AuditFacts) -> str:
    """The audit's verdict in a sentence or two."""
    alpha, refuted, certified = audit.alpha, audit.alpha_refuted, audit.alpha_certified
    if audit.verdict == "pass":
        return f"Audit: pass. Multicalibrated to the declared world within {alpha:g}."
    if audit.verdict == "fail":
        return (
            f"Audit: fail. The worst cohort is off by at least {refuted:.3f}; alpha is {alpha:g}."
        )
    needed = audit.rows_needed
    return (
        f"Audit: inconclusive. The worst cohort's error is between {refuted:.3f} and "
        f"{certified:.3f}; alpha is {alpha:g}."
        + (f" About {needed:,} held-out rows would settle it." if needed else "")
    )
