"""Word the result of checking that a correction can be learned. `run` refuses in these words."""

from betterworld.core.learnability.finding import Witness
from betterworld.schemas.check import CheckResult, StabilityVerdict

_SHOWN_COHORTS = 12
_ANCHORED = """\
Learnable: yes, because it is anchored. A fixed real-world score sets each person's target, and
their correction is the straight line through that point.
The score will be calibrated to that anchored correction. It equals the correction of a person's
true chance only as far as the anchor is true, which outcomes cannot show.
Stable: measured by a run, which fits the anchor."""
_ANCHOR_IT = """\
To keep its shape, add `anchored = true` to [transformation]. It is then applied to each person's
real-world score, and is as near to what you declared as that score is to their true chance."""


def summary(result: CheckResult) -> str:
    if result.learnable == "no":
        return refusal(result)
    if result.anchored:
        return _ANCHORED
    gap = f"{result.gap:.3f}, against a tolerance of {result.tolerance}"
    lines = [f"Learnable: {result.learnable}. The widest gap that probing found is {gap}."]
    return "\n".join(lines + (_stability(result.stability) if result.stability else []))


def refusal(result: CheckResult) -> str:
    assert result.witness
    assert result.nearest
    paragraphs = [
        "This transformation cannot be learned from recorded outcomes.\n"
        f"Its gap is {result.gap:.3f}, against a tolerance of {result.tolerance}.",
        _two_worlds(result.witness),
        *([_bounds(result)] if result.bounds else []),
        *([_ANCHOR_IT] if result.anchorable else []),
        f"The nearest correction that can be learned is below.\n{result.nearest.note}",
        result.nearest.toml,
    ]
    return "\n\n".join(paragraphs)


def _two_worlds(witness: Witness) -> str:
    setting = f"Suppose that {witness.setting}.\n" if witness.setting else ""
    return (
        f"Two worlds give the same data and need different answers.\n{setting}"
        f"For the people with the widest gap, among {witness.group}:\n"
        f"  {witness.answer_if_chance:.3f} is right if each has a chance of "
        f"{witness.probability:g}.\n"
        f"  {witness.answer_if_certain:.3f} is right if nothing is left to chance, and "
        f"{witness.probability * 100:g}% of them succeed.\n"
        f"Training would answer {witness.answer_if_certain:.3f} in both."
    )


def _bounds(result: CheckResult) -> str:
    assert result.confidence
    lines = [
        f"The data still bound each cohort's better-world rate ({result.confidence * 100:g}% "
        "confidence, all together):",
        *(f"  {b.lower:.3f} to {b.upper:.3f}  {b.cohort}" for b in result.bounds[:_SHOWN_COHORTS]),
    ]
    if (hidden := len(result.bounds) - _SHOWN_COHORTS) > 0:
        lines.append(f"  and {hidden:,} more in `betterworld check STUDY --json`")
    return "\n".join(lines)


def _stability(verdict: StabilityVerdict) -> list[str]:
    if verdict.global_error is None or verdict.large_set_error is None:
        return ["Stable: not known, since there is only one instantiation."]
    answer = {True: "yes", False: "no", None: "not known"}
    return [
        f"Globally stable: {answer[verdict.globally_stable]}. Chance moves a person's answer by "
        f"up to {verdict.global_error:.3f} on average.",
        f"Large-set stable: {answer[verdict.large_set_stable]}. Chance moves a large group's mean "
        f"by up to {verdict.large_set_error:.3f}.",
    ]
