"""The stages in this process, with no Prefect, no cache and no store."""

from collections.abc import Collection, Iterator

from betterworld.schemas.study import Study
from betterworld.tasks.audit import audit
from betterworld.tasks.fit import fit
from betterworld.tasks.generate import generate
from betterworld.tasks.ingest import ingest
from betterworld.tasks.judge import judge
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.recipes import recipe_of
from betterworld.tasks.sources import Source
from betterworld.tasks.workspace import Stage, Workspace


def run_stages(
    work: Workspace, source: Source, study: Study, without: Collection[str] = ()
) -> Iterator[tuple[str, Stage]]:
    """Each stage by name, as it finishes. "judge", "fit" and "audit" can be left out."""
    recipe, data, sampling, seed = recipe_of(study), study.data, study.sampling, study.seed
    cohorts, calibration, worldview = study.cohorts, study.calibration, study.worldview
    hidden = worldview.columns if worldview else ()
    yield "ingest", (outcomes := ingest(work, source, data, study.mentioned_columns, hidden))
    if "judge" not in without:
        yield "judge", judge(work, outcomes, recipe, cohorts, calibration, worldview, seed)
    yield "partition", (split := partition(work, outcomes, recipe, data, sampling, seed))
    yield "learn", (parameters := learn(work, outcomes, split, recipe, sampling, seed))
    yield (
        "generate",
        (samples := generate(work, outcomes, split, parameters, recipe, sampling, seed)),
    )
    model = None
    if "fit" not in without:
        settings = (recipe, data, sampling, cohorts, calibration, study.model, seed)
        yield "fit", (model := fit(work, outcomes, split, parameters, samples, *settings))
    if "audit" not in without:
        yield "audit", audit(work, outcomes, split, parameters, samples, model, study)
