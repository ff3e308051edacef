"""The check stage: can the correction be learned from recorded outcomes?"""

from betterworld.core.cohorts import EVERYONE
from betterworld.core.learnability.decision import decide
from betterworld.core.learnability.finding import TOLERANCE, Finding
from betterworld.schemas.check import CheckResult
from betterworld.schemas.facts import (
    Frozen,
)
from betterworld.schemas.handles import (
    CheckStage,
    IngestStage,
)
from betterworld.schemas.study import CohortSettings
from betterworld.schemas.study.contradictions import contradictions
from betterworld.schemas.study.worldview import Worldview
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, cohorts_of, correction_of
from betterworld.tasks.learnability.advice import advice
from betterworld.tasks.learnability.samples import subjects
from betterworld.tasks.parts import codebook_of, parts

_NO_BEND = 0.001


class CheckInputs(Frozen):
    outcomes: IngestStage
    transformation: TransformationSpec
    cohorts: CohortSettings
    beta: float
    worldview: Worldview | None
    seed: int


def check(work: Workspace, given: CheckInputs) -> CheckStage:
    """Probe the correction. If it cannot be learned, also find what can still be said."""
    codebook, table = codebook_of(work, given.outcomes), parts(work, given.outcomes)
    transformation, seed = given.transformation, given.seed
    correction = correction_of(transformation, codebook)
    cohorts = cohorts_of(transformation, given.cohorts, codebook)
    # A rule that cannot work should fail now, and not after the learning.
    cohorts.encode(table[0].people(cohorts.columns).head(1_000))

    coders = {name: column.coder for name, column in codebook.columns.items() if column.coder}
    finding, read = decide(
        correction, subjects(work.map, table, correction, coders, seed), coders, seed
    )
    warnings = contradictions(given.worldview, transformation.declared, {EVERYONE: finding.move})
    result = CheckResult(
        learnable=finding.learnable,
        gap=round(finding.gap, 9),
        witness=None if finding.learnable == "yes" else finding.witness,
        warnings=(*_doubts(finding), *warnings),
    )
    if finding.learnable != "no":
        return CheckStage(facts=result, warnings=result.warnings, applied_columns=read.in_apply)
    beta, person = given.beta, given.outcomes.facts.id
    used = {column: coders.get(column) for column in read.in_all}
    bounds, nearest = advice(table, correction, finding, used, cohorts, person, beta, seed)
    confidence = 1 - beta if bounds else None
    result = result.model_copy(
        update={"bounds": tuple(bounds), "confidence": confidence, "nearest": nearest}
    )
    return CheckStage(facts=result, warnings=result.warnings)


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
