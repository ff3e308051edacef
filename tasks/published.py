"""Take the place of the stages that learn with what a stored run learned, to audit later rows."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.errors import InputError, counted, listing
from betterworld.core.groups import Groups
from betterworld.core.model.input_checks import InputChecks
from betterworld.core.periods import parsed
from betterworld.schemas.facts import FitFacts, LearnFacts, PartitionFacts
from betterworld.schemas.handles import FitStage, IngestStage, LearnStage, PartitionStage
from betterworld.schemas.model import SavedModel
from betterworld.schemas.stages import Partition
from betterworld.schemas.study import Sampling, Study
from betterworld.schemas.study.data import Dialect
from betterworld.schemas.study.transformation import Custom, Identity
from betterworld.store.model_files import read_model
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace, part_files
from betterworld.tables.plan import AsTrained
from betterworld.tables.sources import Source
from betterworld.tasks.binding import TransformationSpec, reported_groups
from betterworld.tasks.generate import GenerateInputs, generate
from betterworld.tasks.learn import RATES, parameters_of
from betterworld.tasks.partition import PartitionInputs, partition
from betterworld.tasks.parts import CODEBOOK, Part, codebook_of, encoded_part, parts
from betterworld.tasks.times import sample_of_times

_ROUNDING = 1e-6


def study_for(run: StoredRun, table: str, told: Dialect) -> tuple[Study, AsTrained]:
    """The run's study, set to read from a later table just what the run used, and as it did."""
    study, codebook = run.manifest.settings, CODEBOOK.validate_json(run.read("columns.json"))
    data, features = study.data, codebook.features
    if isinstance(study.transformation, Custom):
        # Its code may read a column that the model left out.
        roles = {data.id, data.score, data.time, *study.mentioned_columns} - set(features)
        features = tuple(name for name in codebook.columns if name not in roles)
    read = {*features, *study.mentioned_columns}
    said = told.model_dump(exclude_unset=True)
    dialect = Dialect(**run.manifest.ingest_facts.dialect).model_dump() | said
    codes = tuple(name for name, c in codebook.columns.items() if c.categorical and name in read)
    changes = {"path": table, "features": features, "ignore": (), "categorical": codes}
    kinds = {name: column.kind for name, column in codebook.columns.items() if name != data.id}
    trained = AsTrained(kinds, tuple(key for key in Dialect.model_fields if key not in said))
    return study.model_copy(update={"data": data.model_copy(update=dialect | changes)}), trained


def coded_as_trained(work: Workspace, later: IngestStage, run: StoredRun) -> IngestStage:
    """Later rows under the run's codebook, so that its groups and cohorts keep their meaning."""
    trained, read = CODEBOOK.validate_json(run.read("columns.json")), codebook_of(work, later)
    columns = {name: column for name, column in trained.columns.items() if name in read.columns}
    codebook = work.put(CODEBOOK.dump_json(Codebook(columns, trained.features)))
    return later.model_copy(update={"files": later.files | {"columns.json": codebook}})


def stored_parameters(work: Workspace, run: StoredRun) -> LearnStage:
    files = _fetched(
        work, run, (n for n in run.manifest.files if n in ("parameters.parquet", RATES))
    )
    return LearnStage(files=files, facts=LearnFacts(**run.manifest.stages["learn"].facts))


def stored_model(work: Workspace, run: StoredRun) -> FitStage:
    files = _fetched(work, run, (name for name in run.manifest.files if name.startswith("model/")))
    return FitStage(files=files, facts=FitFacts(**run.manifest.stages["fit"].facts))


def require_same_code(work: Workspace, run: StoredRun, transformation: TransformationSpec) -> None:
    """Refuse custom code that no longer gives the samples that it gave the run.

    The code is not stored, and what counts is its answers, so the run's first part is made again.
    """
    if not isinstance(declared := transformation.declared, Custom):
        return

    def first_part(table: str) -> str:
        return min(name for name in run.manifest.files if name.split("/")[0] == table)

    manifest, study = run.manifest, run.manifest.settings
    rows = _fetched(work, run, ["columns.json", first_part("outcomes.parquet")])
    split = _fetched(work, run, [first_part("partition.parquet")])
    given = GenerateInputs(
        outcomes=IngestStage(files=rows, facts=manifest.ingest_facts),
        partition=PartitionStage(files=split, facts=_partition_facts(run)),
        parameters=stored_parameters(work, run),
        transformation=transformation,
        sampling=study.sampling,
        seed=study.seed,
    )
    again = work.table(generate(work, given), "samples.parquet")
    before = pl.read_parquet(run.read(first_part("samples.parquet")))
    moved = again["better_probability"].to_numpy() - before["better_probability"].to_numpy()
    if np.abs(moved).max() > _ROUNDING:
        raise InputError(
            f"The transformation {declared.object} no longer gives what it gave run {run.id}, so "
            "it is not the correction that was published. Put the earlier code back, or retrain."
        )


def all_held_out(
    work: Workspace,
    later: IngestStage,
    parameters: LearnStage,
    transformation: TransformationSpec,
    study: Study,
) -> PartitionStage:
    """A partition that holds out every row, but for the groups that the run did not know."""
    codebook, learned = codebook_of(work, later), parameters_of(work, parameters)[0]
    groups = reported_groups(transformation, study.cohorts, codebook)
    by_group = learned and not isinstance(transformation.declared, Custom)
    known = np.array([*(name in learned or not by_group for name in groups.names), False])

    # An ordinary partition numbers the people, and then only its split is replaced.
    anyhow = PartitionInputs(
        outcomes=later,
        transformation=TransformationSpec(declared=Identity(kind="identity")),
        data=study.data.model_copy(update={"time": None, "holdout": 0}),
        sampling=Sampling(instantiations=1),
        seed=study.seed,
    )
    numbered = partition(work, anyhow)
    written = work.map_and_put(partial(_held_if_known, groups, known), parts(work, later, numbered))
    digests, unknown = zip(*written, strict=True)
    if (left_out := sum(unknown)) == later.facts.rows:
        raise InputError(
            f"No row is in a group that the model was trained on. Check {listing(groups.columns)}."
        )
    warning = (
        f"The audit leaves out {counted(left_out, 'row')} in groups that the model was not trained "
        f"on, by {listing(groups.columns)}: no correction was learned for them."
    )
    sizes = {"train_rows": left_out, "holdout_rows": later.facts.rows - left_out}
    return PartitionStage(
        files=part_files("partition.parquet", digests),
        facts=numbered.facts.model_copy(update=sizes),
        warnings=(*numbered.warnings, *([warning] if left_out else [])),
    )


def familiar_rows(work: Workspace, run: StoredRun, source: Source, later: IngestStage) -> list[str]:
    """A warning if the later rows are known to include some that the model was trained on."""
    time, cure = run.manifest.settings.data.time, "so it looks better here than it is"
    if set(source.files.values()) & set(run.manifest.inputs.values()):
        return [f"The model was trained on this very file, {cure}. Give it only later rows."]
    if time and (start := _partition_facts(run).holdout_from):
        times = sample_of_times(work, parts(work, later), time, held_out=False)
        dates = codebook_of(work, later).columns[time].kind == "date"
        if earlier := int(times.counts[times.times < parsed(start, dates)].sum()):
            return [
                f'"{time}" is before {start} in about {counted(earlier, "row")}. The model may '
                f"have been trained on them, {cure}. Give it only later rows."
            ]
    return []


def changed_columns(work: Workspace, later: IngestStage, model: FitStage) -> list[str]:
    """The warnings that scoring these rows would give, about columns unlike those of training."""
    saved, checks = read_model(partial(work.read, model)), InputChecks()
    for found in work.map(partial(_input_checks, saved), parts(work, later)):
        checks.merge(found)
    return checks.warnings(saved.model, saved.profiles, strict=False)


def _input_checks(saved: SavedModel, part: Part) -> InputChecks:
    return InputChecks.of(saved.model, saved.profiles, part.people(saved.model.columns))


def _partition_facts(run: StoredRun) -> PartitionFacts:
    return PartitionFacts(**run.manifest.stages["partition"].facts)


def _held_if_known(groups: Groups, known: Mask, part: Part) -> tuple[bytes, int]:
    # UNSEEN is -1, and so picks the last of `known`.
    held = pl.Series(known[groups.assign(part.people(groups.columns, coded=True))])
    columns = {name: part.numbers(name) for name in ("row", "person", "person_rows", "outcome")}
    frame = pl.DataFrame(columns).with_columns(
        split=pl.when(held).then(pl.lit("holdout")).otherwise(pl.lit("train")),
        instantiation=pl.when(~held).then(pl.lit(0, pl.UInt16)),
    )
    ordered = frame.select(list(Partition.to_schema().columns))
    return encoded_part(ordered, Partition), int((~held).sum())


def _fetched(work: Workspace, run: StoredRun, names: Iterable[str]) -> dict[str, str]:
    return {name: work.put(run.read(name)) for name in names}
