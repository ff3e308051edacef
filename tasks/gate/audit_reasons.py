"""Reasons not to publish a run that come from its own audit, with no earlier run to compare."""

from collections.abc import Iterator

from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.findings import Finding
from betterworld.report.wording import at_least, at_most
from betterworld.schemas.facts import AuditFacts
from betterworld.schemas.study.gate import Gate

_HARMFUL_COPIES = 1 / 3
"""Of held-out rows. In a simulation the error was no larger up to here, and fourfold at 1."""


def audit_reasons(audit: AuditFacts, gate: Gate) -> Iterator[Finding]:
    """Yield each audit failure that bars publishing, such as leakage or a miscalibrated cohort."""
    return (finding.at("failure") for finding in _faults(audit, gate))


def _faults(audit: AuditFacts, gate: Gate) -> Iterator[Finding]:
    if leaks := [name for name in audit.leaks if name not in gate.expected_leaks]:
        yield Finding.of("outcome_leaks", leaks[0], columns=leaks)
    if audit.copied_share >= _HARMFUL_COPIES:
        yield Finding.of("many_copies", share=audit.copied_share)
    if audit.cohorts_off:
        yield from off_reasons(audit)
    elif not audit.cohorts_judged:
        yield Finding.of("nothing_judged", rows=bool(audit.rows), fewest=FEWEST_SHOWN)
    elif audit.verdict != "pass" and gate.require_pass:
        yield Finding.of("not_certified", alpha=audit.alpha)
    missed = audit.largest_uncertified
    if missed and gate.certify_share and missed.share >= gate.certify_share:
        figures = {"points": at_most(missed.error_at_most), "allowed": 100 * audit.alpha}
        yield Finding.of("cohort_not_certified", missed.name, share=missed.share, **figures)


def off_reasons(audit: AuditFacts) -> Iterator[Finding]:
    """Yield one failure, naming the worst cohort, if any is miscalibrated beyond the tolerance."""
    if audit.off_by:
        figures = {"points": at_least(audit.off_by), "allowed": 100 * audit.alpha}
        off = Finding.of("score_off", audit.furthest_off, cohorts=audit.cohorts_off, **figures)
        yield off.at("failure")
