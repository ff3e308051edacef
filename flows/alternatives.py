"""Search for a less discriminatory alternative: propose variants, choose one, and confirm it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from betterworld.core.audit.drivers import main_drivers
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.choice import Option, ranking, unchanged
from betterworld.core.errors import InputError
from betterworld.flows.frame_input import StudySource, require_table
from betterworld.flows.pipeline import Pipeline, train
from betterworld.flows.runner import Runner, SharingRunner
from betterworld.flows.variants import SweepResult, manifest_of, result_of, written
from betterworld.report.evidence import protected_columns
from betterworld.report.results.search import search_account
from betterworld.schemas.drivers import Drivers
from betterworld.schemas.handles import (
    FitStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    PartitionStage,
    ScoresStage,
)
from betterworld.schemas.study import Study
from betterworld.schemas.study import alternatives as propose
from betterworld.schemas.study.contradictions import require_ignored_unread
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.variants import changed, study_toml
from betterworld.schemas.sweep import PRESENT, Choice, Search
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import folder_to_write
from betterworld.tasks.audit.comparison import ComparisonInputs, ComparisonStage, compare
from betterworld.tasks.parts import codebook_of

_DECISIONS, _DRIVERS = "audit/decisions.parquet", "audit/drivers.parquet"


@dataclass(frozen=True)
class SearchPlan:
    """A search's settings, checked as far as they can be without reading the table."""

    study: Study
    ratio: float
    folder: Path | None

    @classmethod
    def of(cls, source: StudySource, ratio: float, out: str | Path | None) -> "SearchPlan":
        study = propose.searchable(load_study(source), ratio)
        require_ignored_unread(study)
        require_table(study.data.path)
        folder = None if out is None else folder_to_write(out, study.data.path, "search").absolute()
        return cls(study, float(ratio), folder)


@dataclass(frozen=True)
class SearchResult(SweepResult):
    """The result of a search for a less discriminatory score: all candidates, and the choice."""

    chosen: str | None = None
    """The chosen `variant`: "present", an alternative, or None if none meets the rule."""
    study: dict[str, Any] | None = None
    """The keys of chosen.toml."""
    drivers: pl.DataFrame = field(default_factory=Drivers.empty)


def run_search(
    runner: Runner, plan: SearchPlan, say: Callable[[str], None] = lambda _: None
) -> SearchResult:
    """Train less discriminatory candidates; choose on half the audited people, test on the rest."""
    work, study, guarded = runner.work, plan.study, plan.study.cohort_columns
    # More instantiations would only measure stability, which a run of the choice does.
    shared = changed(propose.ladder(study, plan.ratio)[0].study, {"sampling.instantiations": 1})
    scored = partial(_scored, SharingRunner(work, runner), shared)
    head = scored(shared)
    first = _compared(head, head, study, confirming=False, with_drivers=True)
    rows, drivers = work.table(first, _DECISIONS), work.table(first, _DRIVERS)
    if not (present := Option.of(unchanged(rows), guarded)):
        raise InputError(
            f"A search needs two groups of {FEW_PEOPLE} people, some selected and some with "
            "outcomes, in half of the audited rows. Give more rows, set data.folds, or check "
            "[decision].",
            key="data.holdout",
        )
    cutoff = rows.filter(score="audited")["cutoff"][0]
    study = propose.priced(study, cutoff)
    columns = codebook_of(work, head.stages[IngestStage]).features
    features = [name for name in columns if name not in study.model.blind]
    dropped = main_drivers(drivers, present.impact, features)
    variants = [
        *propose.ladder(study, plan.ratio),
        *propose.refits(study, features, dropped, cutoff),
    ]

    options, tables, tails = list[Option | None]([present]), {}, []
    for place, variant in enumerate(variants, 1):
        say(f"Variant {place} of {len(variants)}: {variant.name}")
        tails.append(tail := scored(variant.study))
        choosing, confirming = (_compared(head, tail, study, half) for half in (False, True))
        tail.stages.add(confirming)
        options.append(Option.of(work.table(choosing, _DECISIONS), guarded))
        tables[variant.name] = work.table(confirming, _DECISIONS)
    tables = {PRESENT: unchanged(tables[variants[0].name])} | tables

    choice = Choice(plan.ratio, tuple(options), tuple(ranking(options, plan.ratio)))
    chosen, keys, files = None, None, {_DRIVERS: parquet(drivers, Drivers)}
    for place in choice.ranking[:1]:
        studies = [propose.present(study, protected_columns(study)), *(v.study for v in variants)]
        keys = studies[place].model_dump(mode="json", exclude_unset=True, exclude_none=True)
        chosen, files["chosen.toml"] = list(tables)[place], study_toml(keys).encode()
        if place:
            tails[place - 1].audit(diagnostics=())
    table = pl.concat(
        rows.select(pl.lit(name).alias("variant"), pl.lit(name == chosen).alias("chosen"), pl.all())
        for name, rows in tables.items()
    )
    files["search.parquet"] = parquet(table, Search)
    results = list(map(result_of, variants, tails))
    manifest = manifest_of(study, [head], results, command="betterworld search", choice=choice)
    account = search_account(manifest, table, drivers)
    result = written(work, plan.folder, manifest, account, table, files)
    return SearchResult(**vars(result), chosen=chosen, study=keys, drivers=drivers)


def _scored(runner: Runner, shared: Study, study: Study) -> Pipeline:
    """Train a study and score the rows, on the table as `shared` reads and splits it."""
    pipeline = Pipeline(runner, shared)
    pipeline.ingest()
    pipeline.partition()
    kept = {"calibration": pipeline.study.calibration, "sampling": shared.sampling}
    pipeline.declare(study.model_copy(update=kept))
    pipeline.check()
    train(pipeline)
    pipeline.scores()
    return pipeline


def _compared(
    present: Pipeline, other: Pipeline, study: Study, confirming: bool, with_drivers: bool = False
) -> ComparisonStage:
    given = ComparisonInputs(
        outcomes=present.stages[IngestStage],
        partition=present.stages[PartitionStage],
        parameters=present.stages[LearnStage],
        samples=other.stages[GenerateStage],
        scores=other.stages[ScoresStage],
        model=present.stages[FitStage],
        transformation=present.transformation,
        study=study.for_training(),
        baseline=study.data.score,
        present=present.stages[ScoresStage],
        confirming=confirming,
        with_drivers=with_drivers,
    )
    return present.runner.run(compare, given)[0]
