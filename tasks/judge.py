"""Before anything is trained: can this correction be learned from recorded outcomes?"""

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import NotLearnableError
from betterworld.core.learnability.decision import decide
from betterworld.core.learnability.finding import TOLERANCE, Finding
from betterworld.schemas.check import CheckResult
from betterworld.schemas.study import Calibration, CohortSettings
from betterworld.schemas.study.worldview import Worldview
from betterworld.tasks.checking.advice import advice
from betterworld.tasks.checking.samples import subjects
from betterworld.tasks.checking.wording import refusal
from betterworld.tasks.parts import codebook_of, parts
from betterworld.tasks.recipes import Recipe, cohorts_of, correction_of
from betterworld.tasks.workspace import Stage, Workspace
from betterworld.tasks.worldviews import contradictions

_NO_BEND = 0.001


def judge(
    work: Workspace,
    outcomes: Stage,
    recipe: Recipe,
    cohorts: CohortSettings,
    calibration: Calibration,
    worldview: Worldview | None,
    seed: int,
) -> Stage:
    """Raise NotLearnableError, with all that can still be said, if the answer is no."""
    result = assess(work, outcomes, recipe, cohorts, calibration, worldview, seed)
    if result.learnable == "no":
        raise NotLearnableError(refusal(result))
    facts = result.model_dump(mode="json", include={"learnable", "gap", "tolerance", "witness"})
    return Stage(facts=facts, warnings=result.warnings)


def assess(
    work: Workspace,
    outcomes: Stage,
    recipe: Recipe,
    settings: CohortSettings,
    calibration: Calibration,
    worldview: Worldview | None,
    seed: int,
) -> CheckResult:
    codebook, table = codebook_of(work, outcomes), parts(work, outcomes)
    correction, cohorts = correction_of(recipe, codebook), cohorts_of(recipe, settings, codebook)
    # A rule that cannot work should fail now, and not after the learning.
    cohorts.encode(table[0].people(cohorts.columns).head(1_000))

    coders = {name: column.coder for name, column in codebook.columns.items() if column.coder}
    finding, read = decide(correction, subjects(table, correction, coders, seed), coders, seed)
    warnings = contradictions(worldview, recipe.declared, {EVERYONE: finding.move})
    result = CheckResult(
        learnable=finding.learnable,
        gap=round(finding.gap, 9),
        witness=None if finding.learnable == "yes" else finding.witness,
        warnings=(*_doubts(finding), *warnings),
    )
    if finding.learnable != "no":
        return result
    beta, person = calibration.beta, outcomes.facts.get("id")
    used = {column: coders.get(column) for column in read}
    bounds, nearest = advice(table, correction, finding, used, cohorts, person, beta, seed)
    confidence = 1 - beta if bounds else None
    return result.model_copy(
        update={"bounds": tuple(bounds), "confidence": confidence, "nearest": nearest}
    )


def _doubts(finding: Finding) -> list[str]:
    if finding.learnable == "unsure":
        return [
            "Probing could not tell whether the transformation can be learned: its coins leave the "
            f"gap at {finding.gap:.3f} ± {finding.margin:.3f}, against a tolerance of {TOLERANCE}. "
            "Better-world rates may be off by as much. Declare its average, without coins, to "
            "settle this."
        ]
    if finding.learnable == "yes" and finding.gap - finding.margin > _NO_BEND:
        return [
            f"The transformation has a gap of {finding.gap:.3f}, within the tolerance of "
            f"{TOLERANCE}. That much of it is lost: training sees only the straight line between "
            "its answers for a sure failure and a sure success."
        ]
    return []
