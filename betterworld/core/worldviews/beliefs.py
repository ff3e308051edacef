"""Warn when the data refute the user's stated belief about bias or equality between groups."""

from collections.abc import Sequence

from betterworld.core.findings import Finding
from betterworld.core.worldviews.entry import Entry


def refutations(belief: str, entries: Sequence[Entry]) -> list[Finding]:
    """Warn if test results refute the stated belief. Bias is refuted only if no test finds it."""

    def targets(measure: str, conclusion: str) -> set[str | None]:
        return {e.target for e in entries if (e.measure, e.finding) == (measure, conclusion)}

    biased, unbiased = (targets("structural_bias", each) for each in ("supported", "refuted"))
    if belief == "all_equal":
        return [Finding.of("groups_not_equal")] if targets("all_equal", "refuted") else []
    if belief == "structural_bias":
        where = {target: target in unbiased for target in ("observed", "outcome")}
        refuted = unbiased and not biased
        return [Finding.of("bias_not_found", belief=belief, **where)] if refuted else []
    if biased or targets("wysiwyg", "refuted"):
        return [Finding.of("bias_found" if biased else "distortion_found", belief=belief)]
    return []
