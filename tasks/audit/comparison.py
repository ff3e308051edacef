"""A search's stage that compares a candidate score with the present one, on half of the people."""

from dataclasses import replace
from functools import partial

from betterworld.core.holdout import Scored
from betterworld.core.model import Prediction
from betterworld.core.randomness import uniform
from betterworld.schemas.handles import SCORES, ScoresStage, Stage
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.decisions import decision_tables
from betterworld.tasks.audit.drivers import drivers_file
from betterworld.tasks.audit.examine import AuditSetup, scored_rows
from betterworld.tasks.audit.stage import AuditInputs, audit_setup
from betterworld.tasks.parts import Part, codebook_of, parts
from betterworld.tasks.scores import scores_file


class ComparisonStage(Stage):
    name = "compare"


class ComparisonInputs(AuditInputs):
    """Inputs to compare two scores. Only `samples` and `scores` are the candidate's."""

    present: ScoresStage
    """Its real-world scores are the present ones, unless there is a `baseline`."""
    confirming: bool
    with_drivers: bool


def compare(work: Workspace, given: ComparisonInputs) -> ComparisonStage:
    """Tabulate whom a candidate and the present score select, on one half of the audited people."""
    assert given.model
    codebook = codebook_of(work, given.outcomes)
    setup = audit_setup(work, given, codebook, read_model(partial(work.read, given.model)).model)
    compared = setup.decision.comparison
    compared = replace(compared, scores=[compared.scores[0], "audited"])
    setup = replace(setup, decision=replace(setup.decision, comparison=compared))
    own = parts(work, given.outcomes, given.partition, given.samples, given.scores)
    pairs = list(zip(own, parts(work, given.outcomes, given.present), strict=True))
    halves = work.map_and_put(partial(_half, setup, given.confirming), pairs)
    packed, samples = zip(*halves, strict=True)
    rows = Scored.concat(list(samples))
    candidates = packed if len(rows) else ()
    files, found = decision_tables(
        work, setup.decision, candidates, rows.with_outcomes, given.study
    )
    if given.with_drivers:
        files["drivers"] = drivers_file(rows, setup, codebook, given.study)
    stored = {f"audit/{name}.parquet": work.put(content) for name, content in files.items()}
    return ComparisonStage(files=stored, findings=found)


def _half(setup: AuditSetup, confirming: bool, pair: tuple[Part, Part]) -> tuple[bytes, Scored]:
    """For one file's rows in the chosen half: packed decision data, and a present-score sample."""
    (part, present), existing = pair, setup.decision.existing
    in_half = (uniform(part.ints("person"), setup.seed, "confirming") < 0.5) == confirming
    both = Prediction(part.scores().better, present.scores().real)
    file = scores_file(part, both, part.numbers("audited") & in_half)
    part = replace(part, sources={**part.sources, SCORES: file}).applicants()
    batch = scored_rows(setup, part)
    packed = setup.decision.packed(
        scored_rows(setup, part.weighted_rows()) if part.proxies else batch
    )
    some = batch.filter(uniform(batch.person, setup.seed, "audit sample") < setup.sampled_share)
    score = existing.probability(some.people) if existing else some.real_score
    return packed, replace(some, score=score, real_score=score)
