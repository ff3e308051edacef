"""Warnings for a stated belief that the construct columns refute."""

from collections.abc import Sequence

from betterworld.core.worldviews.entry import Entry

_RECORDS = {"observed": "the observed columns", "outcome": "the outcome"}
_SEE = "See the worldview section of the report."


def refutations(belief: str, entries: Sequence[Entry]) -> list[str]:
    """A claim with several rows is refuted by any of them, unless another supports it."""

    def records(measure: str, finding: str) -> str:
        found = (e.target for e in entries if (e.measure, e.finding) == (measure, finding))
        return " or ".join(_RECORDS[str(target)] for target in found)

    opening = f'worldview.belief is "{belief}", but the construct columns show'
    biased, unbiased = (records("structural_bias", each) for each in ("supported", "refuted"))
    if belief == "structural_bias":
        refuted = unbiased and not biased
        return (
            [f"{opening} none above worldview.skew_limit in {unbiased}. {_SEE}"] if refuted else []
        )
    if biased:
        return [f"{opening} structural bias. {_SEE}"]
    if records("wysiwyg", "refuted"):
        return [
            f"{opening} more distortion than worldview.distortion_limit. If only some columns are "
            f"meant to measure the construct, list them in worldview.observed_columns. {_SEE}"
        ]
    return []
