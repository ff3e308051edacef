"""The gate's reasons that come from a run's own audit, with no earlier run to compare."""

from collections.abc import Iterator

from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import listing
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
    if audit.verdict == "fail":
        yield (
            f"The better-world audit failed: the score is off by at least "
            f"{audit.alpha_refuted:.3f} for {audit.worst_cohort}, and alpha is {audit.alpha:g}."
        )
    elif not audit.cohorts_judged:
        size = f"under {FEWEST_SHOWN} people" if audit.rows else "no rows"
        yield f"The holdout has {size}, so nothing is known about the model (data.holdout)."
    elif audit.verdict != "pass" and gate.require_pass:
        yield f"The audit could not certify alpha = {audit.alpha:g} (gate.require_pass)."
    missed = audit.largest_uncertified
    if missed and gate.certify_share and missed.share >= gate.certify_share:
        yield (
            f"The cohort {missed.name}, with {missed.share:.1%} of the people, is not certified: "
            f"its error may be as much as {missed.error_at_most:.3f}, and alpha is "
            f"{audit.alpha:g} (gate.certify_share)."
        )
