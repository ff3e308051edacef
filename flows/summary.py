"""A run in a few plain lines, for the terminal and for Prefect's UI."""

from collections.abc import Iterator, Mapping
from math import ceil

import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.core.decisions.headline import headline
from betterworld.core.disclosure import shown
from betterworld.core.errors import counted, listing
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.facts import AuditFacts

MOST_GROUPS = 12
_MOST_COHORTS = 4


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


def certificate_lines(certificate: Certificate) -> list[str]:
    """For whom the score is shown to be right, for whom it is off, and who is undecided."""
    head = (
        f"Certified: no cohort, because {certificate.withheld}."
        if certificate.withheld
        else f"Certified: {len(certificate.certified):,} of "
        f"{counted(_judged(certificate), 'cohort')}, to an average error of at most "
        f"{certificate.alpha:g}, with {100 * (1 - certificate.beta):g}% confidence."
    )
    details = [*_cohort_lines(certificate), *_bound_lines(certificate)]
    return [head, *(f"  {line}." for line in details)]


def _cohort_lines(found: Certificate) -> Iterator[str]:
    if found.certified:
        yield f"Shown to be right: {listing(found.certified, _MOST_COHORTS)}"
    if found.certified_share and len(found.certified) < _judged(found):
        share = ceil(1_000 * found.certified_share) / 10
        yield f"That includes every cohort with at least {share:g}% of the people"
    if found.off:
        yield f"Shown to be off by more than {found.alpha:g}: {listing(found.off, _MOST_COHORTS)}"
    if found.undecided and not found.withheld:
        yield f"Too few rows to tell: {listing(found.undecided, _MOST_COHORTS)}"
    if flagged := [name for name in found.flagged if name not in found.off]:
        yield f"Flagged as off, by however little: {listing(flagged, 2 * _MOST_COHORTS)}"


def _bound_lines(found: Certificate) -> Iterator[str]:
    if found.target_set_by:
        yield f"The correction's target is set by {found.target_set_by}"
    if found.withheld:
        return
    if found.groups:
        bounds = (f"{_rounded_up(most)} for {name}" for name, (_, most) in found.groups.items())
        yield f"The error is at most {listing(bounds, 2 * MOST_GROUPS)}"
    if _judged(found):
        worst = _rounded_up(found.error_at_most)
        yield f"Even for the worst of the {_judged(found):,} cohorts, it is at most {worst}"
    if found.correction_error > found.alpha / 2:
        yield (
            f"The learned correction's own error takes {found.correction_error:.3f} of the bound "
            "for everyone. Fewer groups, a large reference or a fixed target would shrink it"
        )


def _judged(found: Certificate) -> int:
    return len(found.certified) + len(found.off) + len(found.undecided)


def verdict_line(audit: AuditFacts) -> str:
    """The verdict of the stricter test, which holds nearly every level of the score to α."""
    alpha, refuted, certified = audit.alpha, audit.alpha_refuted, audit.alpha_certified
    if audit.verdict == "pass":
        return f"Audit: pass. Multicalibrated to the declared world within {alpha:g}."
    if audit.verdict == "fail":
        return (
            f"Audit: fail. The score is off by at least {refuted:.3f} for {audit.worst_cohort}; "
            f"alpha is {alpha:g}."
        )
    return (
        f"Audit: inconclusive. The stricter test, of each level of the score, puts the worst "
        f"cohort between {refuted:.3f} and {_rounded_up(certified)}; alpha is {alpha:g}."
    )


def _rounded_up(bound: float) -> str:
    """An upper bound must stay one when it is printed."""
    return f"{ceil(round(1_000 * bound, 6)) / 1_000:.3f}"


def side_by_side(tables: Mapping[str, pl.DataFrame]) -> list[tuple[str, str, str]]:
    """A model's main figures in its own run and on later outcomes, from the tables of `monitor`."""
    tables = shown(tables)
    own = {name[4:]: table for name, table in tables.items() if name.startswith("own_")}
    before, after = _figures(own), _figures(tables)
    lines = [(name, before.get(name, "-"), figure) for name, figure in after.items()]
    return [("", "its own run", "now"), *lines]


def _figures(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """Those of an audit's main figures that it has, since a run from an older release has fewer."""
    summary = tables["summary"].filter(world="better").row(0, named=True)
    figures = {"audited rows": f"{summary['rows']:,}"}
    if certificate := certificate_of(tables):
        judged = summary["cohorts_judged"]
        figures["cohorts certified"] = f"{len(certificate.certified):,} of {judged:,}"
        figures["cohorts shown to be off"] = f"{len(certificate.off):,}"
    real = tables["groups"].filter(score="real_world", group=EVERYONE).head(1)
    names = {"real_rate": "recorded rate", "auc_real": "AUC", "log_loss_real": "log loss"}
    for row in real.iter_rows(named=True):
        figures |= {name: f"{row[key]:.3f}" for key, name in names.items() if row[key] is not None}
    if "decisions" in tables and (decided := headline(tables["decisions"])):
        figures["selected"] = f"{decided.selection_rate:.1%}"
        if decided.impact:
            figures["lowest impact ratio"] = f"{decided.impact.ratio.value:.2f}"
    return figures
