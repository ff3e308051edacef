"""Load what `monitor` needs of a stored run (settings, parameters, model); check it still fits."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.errors import InputError, listing
from betterworld.core.findings import Finding
from betterworld.core.model.input_checks import InputChecks
from betterworld.core.periods import parsed
from betterworld.custom_code import edited_modules
from betterworld.schemas.facts import FitFacts, LearnFacts, PartitionFacts
from betterworld.schemas.handles import (
    FitStage,
    IngestStage,
    LearnStage,
    PartitionStage,
    ScoresStage,
)
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study import Study
from betterworld.schemas.study.data import Dialect
from betterworld.schemas.study.decision import DecisionSettings
from betterworld.schemas.study.transformation import Custom
from betterworld.store.model_files import read_model
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tables.plan import AsTrained
from betterworld.tasks.binding import transformation_of
from betterworld.tasks.finished import FinishedStages
from betterworld.tasks.generate import GenerateInputs, generate
from betterworld.tasks.learn import GROUP_PREDICTOR, RATES
from betterworld.tasks.parts import CODEBOOK, Part, codebook_of, parts
from betterworld.tasks.times import sample_of_times

_ROUNDING = 1e-6


def study_for(run: StoredRun, table: str, dialect: Dialect) -> tuple[Study, AsTrained]:
    """Adapt a stored run's settings to read a later table: the same columns, parsed alike."""
    study, codebook = run.manifest.settings, CODEBOOK.validate_json(run.read("columns.json"))
    data, features = study.data, codebook.features
    if isinstance(study.transformation, Custom):
        # Its code may read a column that the model left out.
        roles = {data.id, data.score, data.time, *study.mentioned_columns} - set(features)
        roles |= {proxy.known for proxy in codebook.proxies}
        features = tuple(name for name in codebook.columns if name not in roles)
    read = {*features, *study.mentioned_columns} - {*data.proxies, *data.proxy_columns}
    stated = dialect.model_dump(exclude_unset=True)
    reading = Dialect(**run.manifest.ingest_facts.dialect).model_dump() | stated
    # An older model's times were read in UTC, and its manifest does not say so.
    reading["time_zone"] = read_model(run.read).dialect.time_zone
    codes = tuple(name for name, c in codebook.columns.items() if c.categorical and name in read)
    changes = {"path": table, "features": features, "ignore": (), "categorical": codes}
    reading["unobserved"] = True  # Outcomes may not have arrived yet.
    kinds = {name: column.kind for name, column in codebook.columns.items() if name != data.id}
    remembered = tuple(key for key in Dialect.model_fields if key not in stated)
    trained = AsTrained(kinds, remembered, all_observed=not data.unobserved)
    return study.model_copy(update={"data": data.model_copy(update=reading | changes)}), trained


def with_cutoff(study: Study, run: StoredRun) -> Study:
    """Give a study with no [decision] one that selects a share equal to the run's outcome rate."""
    rates = pl.read_parquet(run.read("audit/cohorts.parquet")).filter(world="real")["mean_label"]
    if study.decision or not (len(rates) and 0 < rates[0] < 1):
        return study
    return study.model_copy(update={"decision": DecisionSettings(share=rates[0])})


def coded_as_trained(work: Workspace, later: IngestStage, run: StoredRun) -> IngestStage:
    """Give later rows the stored run's column encodings, so its groups keep their meaning."""
    trained, read = CODEBOOK.validate_json(run.read("columns.json")), codebook_of(work, later)
    columns = {name: column for name, column in trained.columns.items() if name in read.columns}
    codebook = work.put(CODEBOOK.dump_json(replace(trained, columns=columns)))
    return later.model_copy(update={"files": later.files | {"columns.json": codebook}})


def stored_parameters(work: Workspace, run: StoredRun) -> LearnStage:
    """The learn stage of a stored run, with its files copied into the workspace."""
    files = _fetched(
        work,
        run,
        (n for n in run.manifest.files if n in ("parameters.parquet", RATES, GROUP_PREDICTOR)),
    )
    return LearnStage(files=files, facts=LearnFacts(**run.manifest.stages["learn"].facts))


def stored_model(work: Workspace, run: StoredRun) -> FitStage:
    """The fit stage of a stored run, with its model copied into the workspace."""
    files = _fetched(work, run, (name for name in run.manifest.files if name.startswith("model/")))
    return FitStage(files=files, facts=FitFacts(**run.manifest.stages["fit"].facts))


def require_same_code(work: Workspace, run: StoredRun) -> None:
    """Refuse custom code that was edited after the run, before any of it is executed."""
    if not isinstance(declared := run.manifest.settings.transformation, Custom):
        return
    if run.manifest.custom_code is None:
        _require_same_answers(work, run, declared)
    elif edited := edited_modules(declared.object, run.manifest.custom_code):
        raise InputError(
            f"The transformation's code in {listing(edited, 3)} is missing, or has changed since "
            f"run {run.id}, so it was not executed. Put the earlier code back, or retrain.",
            key="transformation.object",
        )


def _require_same_answers(work: Workspace, run: StoredRun, declared: Custom) -> None:
    """Refuse unhashed custom code that no longer reproduces a run's first corrected outcomes."""

    def first_part(table: str) -> str:
        return min(name for name in run.manifest.files if name.split("/")[0] == table)

    manifest, study = run.manifest, run.manifest.settings
    rows = _fetched(work, run, ["columns.json", first_part("outcomes.parquet")])
    split = _fetched(work, run, [first_part("partition.parquet")])
    given = GenerateInputs(
        outcomes=IngestStage(files=rows, facts=manifest.ingest_facts),
        partition=PartitionStage(files=split, facts=_partition_facts(run)),
        parameters=stored_parameters(work, run),
        transformation=transformation_of(study),
        sampling=study.sampling,
        seed=study.seed,
    )
    again = work.table(generate(work, given), "samples.parquet")
    before = pl.read_parquet(run.read(first_part("samples.parquet")))
    moved = again["better_probability"].to_numpy() - before["better_probability"].to_numpy()
    if np.abs(moved).max() > _ROUNDING:
        raise InputError(
            f"The transformation {declared.object} no longer gives what it gave run {run.id}, so "
            "it is not the correction that was published. Put the earlier code back, or retrain.",
            key="transformation.object",
        )


def familiar_rows(run: StoredRun, stages: FinishedStages) -> list[Finding]:
    """A warning if the later rows are known to include some that the model was trained on."""
    time = run.manifest.settings.data.time
    if set(stages.source.files.values()) & set(run.manifest.inputs.values()):
        return [Finding.of("trained_on_this_file")]
    if time and (start := _partition_facts(run).holdout_from):
        work, later = stages.work, stages[IngestStage]
        times = sample_of_times(work, parts(work, later, stages[ScoresStage]), time)
        dates = codebook_of(work, later).columns[time].kind == "date"
        if earlier := int(times.counts[times.times < parsed(start, dates)].sum()):
            return [Finding.of("rows_before_holdout", time, start=start, rows=earlier)]
    return []


def changed_columns(
    work: Workspace, later: IngestStage, model: FitStage, allowed: Collection[str]
) -> list[Finding]:
    """Report input columns that changed since training, as scoring would warn of or refuse."""
    saved, checks = read_model(partial(work.read, model)), InputChecks()
    for found in work.map(partial(_input_checks, saved), parts(work, later)):
        checks.merge(found)
    return checks.changes_in(saved.model, saved.profiles, allowed)


def _input_checks(saved: SavedModel, part: Part) -> InputChecks:
    return InputChecks.of(saved.model, saved.profiles, part.people(saved.model.columns))


def _partition_facts(run: StoredRun) -> PartitionFacts:
    return PartitionFacts(**run.manifest.stages["partition"].facts)


def _fetched(work: Workspace, run: StoredRun, names: Iterable[str]) -> dict[str, str]:
    return {name: work.put(run.read(name)) for name in names}
