"""The first stage: read the user's table, validate it, and store it as Parquet files of rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints
from betterworld.core.audit.sums import Sums
from betterworld.core.columns.codebook import Codebook, Column
from betterworld.core.columns.outcome import check_outcomes, check_variety, outcome_of
from betterworld.core.columns.repeats import Hashes, RepeatCount, row_hashes
from betterworld.core.columns.survey import Survey
from betterworld.core.columns.totals import Sum, refuse_totals
from betterworld.core.columns.values import kind_of, labels, numbers
from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.core.randomness import uniform
from betterworld.core.sampling.weighting import Weighting, weight_histogram
from betterworld.findings import refusal_of
from betterworld.schemas.facts import Frozen, IngestFacts
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.stages import PREFIX, Outcomes
from betterworld.schemas.study.data import Data
from betterworld.store.files import AnyPath
from betterworld.store.workspace import Workspace, part_files, put
from betterworld.tables.batches import map_batches
from betterworld.tables.part_size import part_rows
from betterworld.tables.plan import AsTrained, ReadingPlan, plan_reading
from betterworld.tables.sources import Source, fingerprinted_files
from betterworld.tasks.parts import CODEBOOK, encoded_part

_ROUNDING = 0.005001
"""How far a group's probability may be off, if it is written with two decimals."""


class IngestInputs(Frozen):
    source: Source
    data: Data
    mentioned: dict[str, str]
    """The columns that the study's other sections need, each with the key that asks for it."""
    hidden: tuple[str, ...]
    """Those among them that are not features unless `data.features` lists them."""
    trained: AsTrained | None = None
    """Set if these are later rows for a model that is already trained."""


def ingest(work: Workspace, given: IngestInputs) -> IngestStage:
    """Read the input table, validate it, and store it as Parquet files of consecutive rows."""
    source, data, mentioned, hidden = given.source, given.data, given.mentioned, given.hidden
    workers = work.readers(source.files) if work.shared else None
    with (
        fingerprinted_files(source, in_place=workers is not None) as paths,
        TemporaryDirectory(dir=work.folder, prefix="draft-") as folder,
    ):
        work.progress("Opening the table")
        plan = plan_reading(paths, data, mentioned, hidden, Path(folder), given.trained)
        total, digests = _Totals(Survey(plan.categorical, has_ids=bool(data.id))), []
        stored = partial(_part, work.root, data, plan.kept, plan.features, plan.categorical)
        rows = part_rows(len(plan.kept))
        for digest, seen in map_batches(stored, plan.table, plan.converter, rows, workers):
            digests.append(digest)
            total.merge(seen)
            check_variety(data.outcome, len(total.outcomes))
            work.progress(f"Read {counted(total.survey.rows, 'row')}")
    warnings = [*source.notes, *plan.table.findings(), *plan.converter.finish()]
    warnings += _check(total, data, given.trained)

    grouped = {n for n, key in mentioned.items() if key in ("cohorts.columns", "[transformation]")}
    # A row counter is a feature only if the study names it as one.
    doubts = total.survey.doubts(plan.features if data.features is None else (), grouped)
    counters = {name for name, doubt in doubts.items() if doubt.code == "row_counter"}
    features = [name for name in plan.features if name not in counters]
    codebook, left_out = total.survey.codebook(features, grouped)
    # Later rows are read by the trained model's codebook, and not by this one.
    if not given.trained:
        corrected = {name for name in grouped if mentioned[name] == "[transformation]"}
        for misread in total.survey.misread(set(features), grouped, corrected):
            raise refusal_of(misread, "data.categorical", misread.subject)
        for name, doubt in doubts.items():
            if doubt.figures.get("century") and "%y" in (data.date_format or ""):
                raise refusal_of(doubt, "data.date_format", name)
        warnings += [*(doubts | plan.warnings).values(), *left_out]
    files = part_files("outcomes.parquet", digests)
    observed, good = total.counts["observed weight"], total.counts["favourable weight"]
    files["columns.json"] = work.put(CODEBOOK.dump_json(_pared(codebook, plan, data, mentioned)))
    facts = IngestFacts(
        rows=total.survey.rows,
        id=data.id,
        favourable_rows=total.counts["favourable"],
        empty_rows=plan.table.empty_rows,
        collision_rate=total.repeats.rate,
        dialect=plan.dialect.model_dump(mode="json", exclude_defaults=True),
        weighting=Weighting.of(total.weights) if total.weights else None,
        unobserved_rows=(unobserved := total.counts["unobserved"]),
        awaits_outcomes=bool(unobserved and given.trained and given.trained.all_observed),
        rarer_rate=min(good, observed - good) / observed if observed else None,
    )
    return IngestStage(files=files, facts=facts, findings=warnings)


@dataclass
class _Totals:
    """Running counts and column statistics of the input rows read so far, used to validate them."""

    survey: Survey
    outcomes: Counter[str | None] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    repeats: RepeatCount = field(default_factory=RepeatCount)
    weight_sum: Sum = field(default_factory=Sum)
    weights: Sums | None = None

    def merge(self, later: "_Totals") -> None:
        self.survey.merge(later.survey)
        self.outcomes.update(later.outcomes)
        self.counts.update(later.counts)
        self.repeats.merge(later.repeats)
        self.weight_sum += later.weight_sum
        if later.weights:
            self.weights = self.weights + later.weights if self.weights else later.weights


def _part(
    root: AnyPath,
    data: Data,
    kept: Sequence[str],
    features: Sequence[str],
    categorical: Sequence[str],
    start: int,
    people: pl.DataFrame,
) -> tuple[str, _Totals]:
    """Store one batch of input rows as Parquet. Returns its hash, and its counts and statistics."""

    def frame(names: Iterable[str]) -> pl.DataFrame:
        columns = [people.get_column(name) for name in names]
        return pl.DataFrame(columns or None, height=people.height)

    row = np.arange(start, start + len(people), dtype=np.uint64)
    people, counts = _with_groups(people, data, row.view(np.int64))
    added = (name for proxy in data.bound_proxies() for name in (proxy.name, *proxy.reads))
    kept = list(dict.fromkeys([*kept, *added]))

    blank = pl.Series(dtype=pl.String).clear(len(people))
    recorded = people.get_column(data.outcome, default=blank).alias("value")
    values, rows = recorded.value_counts()
    check_variety(data.outcome, len(values))
    meanings = [outcome_of(v, data.favourable, data.unfavourable or ()) for v in labels(values)]
    outcome = recorded.replace_strict(values, pl.Series(meanings, dtype=pl.Int8), default=None)
    observed, favourable = outcome.is_not_null().to_numpy(), outcome.fill_null(0).to_numpy()

    # Values that will be refused are counted and replaced, so that the count covers every part.
    weight = numbers(people.get_column(data.weight)) if data.weight else np.ones(len(people))
    given = data.given_score(data.score or "")
    score = numbers(people.get_column(data.score)) if data.score else np.zeros(len(people))
    hashes, surveyed = row_hashes(frame(features)), frame(n for n in kept if n != data.id)
    persons = _persons(hashes, recorded, frame([data.id] if data.id else []))
    seen = _Totals(
        Survey(categorical).of(surveyed, persons, np.fmin(np.fmax(weight, 0), 1e50)),
        Counter(dict(zip(labels(values), rows, strict=True))),
        repeats=RepeatCount.of(hashes, start),
        weight_sum=Sum.of(weight),
    )
    seen.counts.update(
        counts | {"observed weight": weight[observed].sum()},
        **{"favourable weight": weight[favourable == 1].sum()},
        favourable=int(favourable.sum()),
        unobserved=outcome.null_count(),
        weighted=int(np.count_nonzero(weight > 0)),
        bad_weight=int(np.count_nonzero(~(weight >= 0))),
        extreme_weight=int(np.count_nonzero((weight > 1e50) | ((weight > 0) & (weight < 1e-50)))),
        no_score=int(np.count_nonzero(~(np.abs(score) <= 1e50))),
        wide_score=int(np.count_nonzero(~given.accepts(score))),
    )
    if data.weight:
        seen.weights = weight_histogram(weight * observed, favourable)
    scores = pl.Series(
        "score", given.probability(pl.DataFrame({given.column: np.nan_to_num(score)}))
    )
    ours = [
        pl.Series("row", row),
        outcome.cast(pl.Int8).alias("real_outcome"),
        pl.Series("weight", np.fmax(weight, 0)),
        scores if data.score else scores.clear(len(people)),
    ]
    theirs = [people.get_column(name).alias(PREFIX + name) for name in kept]
    return put(root, encoded_part(pl.DataFrame(ours + theirs), Outcomes)), seen


def _with_groups(
    people: pl.DataFrame, data: Data, row: Ints
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Add group columns drawn from their probabilities; count rows with invalid ones or groups."""
    counts = {}
    for proxy in data.bound_proxies():
        given = proxy.given(people)
        adds_up = np.abs(given.sum(axis=1) - 1) <= _ROUNDING * len(proxy.columns)
        counts[f"proxy {proxy.name}"] = int(np.sum(~adds_up | (given < -_ROUNDING).any(axis=1)))
        if proxy.known:
            known = people.get_column(data.known_groups[proxy.name])
            people = people.with_columns(known.alias(proxy.known))
            unlisted = (proxy.known_groups(people) < 0) & labels(known).is_not_null().to_numpy()
            counts[f"known {proxy.name}"] = int(unlisted.sum())
        people = people.with_columns(proxy.drawn(people, uniform(row, 0, f"proxy {proxy.name}")))
    return people, counts


def _persons(features: Hashes, outcome: pl.Series, ids: pl.DataFrame) -> Hashes:
    """A hash of each row's person: of their id or, failing that, of the row's values."""
    by_values = features + row_hashes(outcome.to_frame())
    if not ids.width:
        return by_values
    return np.where(ids.to_series().alias("").is_null().to_numpy(), by_values, row_hashes(ids))


def _check(total: _Totals, data: Data, trained: AsTrained | None) -> list[Finding]:
    counts = total.counts
    if not total.survey.rows:
        raise InputError("The table has 0 rows. Check data.path.", key="data.path")
    refuse_totals(total.survey.sums | ({data.weight: total.weight_sum} if data.weight else {}))
    listed = data.favourable, data.unfavourable or ()
    known = trained is not None, data.unobserved, bool(trained and trained.all_observed)
    warnings = check_outcomes(data.outcome, total.outcomes, *listed, *known)
    for fault in "bad_weight", "extreme_weight", "no_score", "wide_score":
        if rows := counts[fault]:
            role = fault.partition("_")[2]
            column = getattr(data, role)
            raise refusal_of(Finding.of(fault, column, rows=rows), f"data.{role}", column)
    for name, groups in data.proxies.items():
        if rows := counts[f"proxy {name}"]:
            raise refusal_of(Finding.of("bad_proxy", name, rows=rows), f"data.proxies.{name}")
        if rows := counts[f"known {name}"]:
            column = data.known_groups[name]
            unlisted = Finding.of("bad_known_group", column, rows=rows, groups=list(groups))
            raise refusal_of(unlisted, "data.known_groups", column)
    if not counts["weighted"]:
        raise refusal_of(Finding.of("no_weight", data.weight), "data.weight", data.weight)
    return warnings


def _pared(
    codebook: Codebook, plan: ReadingPlan, data: Data, mentioned: Mapping[str, str]
) -> Codebook:
    """The column metadata to store, less the values of ids and unused columns, for privacy."""
    used = {*codebook.features, *mentioned}
    columns = {n: c if n in used else replace(c, coder=None) for n, c in codebook.columns.items()}
    if data.id:
        columns[data.id] = Column(kind_of(plan.types[data.id]), categorical=True, coder=None)
    proxies = data.bound_proxies()
    columns |= {proxy.name: Column("text", True, proxy.coder) for proxy in proxies}
    return Codebook(columns, codebook.features, proxies)
