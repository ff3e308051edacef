"""The check stage: can the correction be learned from recorded outcomes?"""

from betterworld.core.cohorts import EVERYONE
from betterworld.core.findings import Finding
from betterworld.core.learnability.decision import decide
from betterworld.core.learnability.finding import TOLERANCE, ProbeResult
from betterworld.schemas.check import CheckResult
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import CheckStage, IngestStage
from betterworld.schemas.study import CohortSettings
from betterworld.schemas.study.contradictions import contradictions
from betterworld.schemas.study.transformation import Anchorable
from betterworld.schemas.study.worldview import Worldview
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, cohorts_of, correction_of
from betterworld.tasks.learnability.advice import advice
from betterworld.tasks.learnability.samples import subjects
from betterworld.tasks.parts import codebook_of, parts

_NO_BEND = 0.001
_ANCHORED = CheckResult(learnable="yes", gap=0, anchored=True)
"""An anchored correction is a straight line for each person, so it can always be learned."""


class CheckInputs(Frozen):
    outcomes: IngestStage
    transformation: TransformationSpec
    cohorts: CohortSettings
    beta: float
    worldview: Worldview | None
    seed: int


def check(work: Workspace, given: CheckInputs) -> CheckStage:
    """Test whether the correction can be learned. If not, add rate bounds and an alternative."""
    codebook, table = codebook_of(work, given.outcomes), parts(work, given.outcomes)
    transformation, declared, seed = given.transformation, given.transformation.declared, given.seed
    correction = correction_of(transformation, codebook)
    cohorts = cohorts_of(transformation, given.cohorts, codebook)
    # A rule that cannot work should fail now, and not after the learning.
    cohorts.encode(table[0].people(cohorts.columns).head(1_000))

    coders = {name: column.coder for name, column in codebook.columns.items() if column.coder}
    if (bent := correction.probed) is None:
        return CheckStage(facts=_ANCHORED, findings=contradictions(given.worldview, declared))
    probed, read = decide(bent, subjects(work.map, table, bent, coders, seed), coders, seed)
    against = contradictions(given.worldview, declared, {EVERYONE: probed.move})
    # A function of the whole table has no answer for one person, even at an anchor.
    anchorable = probed.witness.setting is None or bent.learns_from != "nothing"
    if correction.anchored and anchorable:
        result = _ANCHORED.model_copy(update={"bend": round(probed.gap, 9)})
        return CheckStage(facts=result, findings=against, applied_columns=read.in_apply)
    findings = [*_doubts(probed), *against]
    result = CheckResult(
        learnable=probed.learnable,
        gap=round(probed.gap, 9),
        witness=None if probed.learnable == "yes" else probed.witness,
    )
    if probed.learnable != "no":
        return CheckStage(facts=result, findings=findings, applied_columns=read.in_apply)
    beta, person = given.beta, given.outcomes.facts.id
    used = {column: coders.get(column) for column in read.in_all}
    bounds, nearest = advice(table, bent, probed, used, cohorts, person, beta, seed)
    offered = {
        "bounds": tuple(bounds),
        "confidence": 1 - beta if bounds else None,
        "nearest": nearest,
        "anchorable": anchorable and isinstance(declared, Anchorable),
    }
    return CheckStage(facts=result.model_copy(update=offered), findings=findings)


def _doubts(probed: ProbeResult) -> list[Finding]:
    figures = {"gap": probed.gap, "margin": probed.margin, "tolerance": TOLERANCE}
    if probed.learnable == "unsure":
        return [Finding.of("learnability_unsure", **figures)]
    bends = probed.learnable == "yes" and probed.gap - probed.margin > _NO_BEND
    return [Finding.of("slight_bend", **figures)] if bends else []
