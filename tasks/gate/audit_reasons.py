"""The gate's reasons that come from a run's own audit, with no earlier run to compare."""

from collections.abc import Iterator

from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import counted, listing
from betterworld.report.wording import at_least, at_most
from betterworld.schemas.facts import AuditFacts
from betterworld.schemas.study.gate import Gate

_HARMFUL_COPIES = 1 / 3
"""Of held-out rows. In a simulation the error was no larger up to here, and fourfold at 1."""


def audit_reasons(audit: AuditFacts, gate: Gate) -> Iterator[str]:
    """Each reason to hold the run back."""
    if leaks := [f'"{name}"' for name in audit.leaks if name not in gate.expected_leaks]:
        yield (
            f"The outcome can be read almost exactly from {listing(leaks)}. Leave out what is not "
            "known when people are scored or, if this is expected, list it in gate.expected_leaks."
        )
    yield from filter(None, (audit.swamped, audit.rough))
    if audit.copied_share >= _HARMFUL_COPIES:
        yield (
            f"About {audit.copied_share:.0%} of the held-out rows have a copy. Fitting takes "
            "copies for evidence, and learns noise that the audit cannot see. Remove them, or set "
            "data.id to a column that they share."
        )
    if audit.cohorts_off:
        yield from off_reasons(audit)
    elif not audit.cohorts_judged:
        size = f"under {FEWEST_SHOWN} people" if audit.rows else "no rows"
        yield f"The holdout has {size}, so nothing is known about the model (data.holdout)."
    elif audit.verdict != "pass" and gate.require_pass:
        yield f"The audit could not certify alpha = {audit.alpha:g} (gate.require_pass)."
    missed = audit.largest_uncertified
    if missed and gate.certify_share and missed.share >= gate.certify_share:
        yield (
            f"The cohort {missed.name}, with {missed.share:.1%} of the people, is not certified: "
            f"its error may be as much as {at_most(missed.error_at_most)} points, and alpha "
            f"allows {100 * audit.alpha:g} (gate.certify_share)."
        )


def off_reasons(audit: AuditFacts) -> Iterator[str]:
    """The reason that a run or a month fails, if any cohort is off."""
    if audit.off_by:
        yield (
            f"The audit failed: the score is off for {counted(audit.cohorts_off, 'cohort')}, and "
            f"for {audit.furthest_off} by at least {at_least(audit.off_by)} points, where alpha "
            f"allows {100 * audit.alpha:g}."
        )
