"""Compare a model's training rows with later ones, to measure drift and locate miscalibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np
import polars as pl

from betterworld.core.audit.conditions import Conditions
from betterworld.core.cohorts import EVERYONE, Cohorts
from betterworld.core.columns.codebook import Column
from betterworld.core.columns.values import as_text, numbers
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.drift.changes import Change, psi_changes
from betterworld.core.drift.explanation import simplest_sets
from betterworld.core.drift.over_time import SKETCH_SIZE
from betterworld.core.findings import Finding
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.periods import Period
from betterworld.core.randomness import scramble
from betterworld.report.topics.correction import outcome
from betterworld.schemas.handles import GenerateStage, IngestStage, PartitionStage, ScoresStage
from betterworld.schemas.study import Study
from betterworld.store.runs import StoredRun
from betterworld.tasks.binding import cohorts_of, transformation_of
from betterworld.tasks.finished import FinishedStages
from betterworld.tasks.gate.profile import Side
from betterworld.tasks.parts import Part, codebook_of, parts

_MOST_ROWS = 200_000
_MOST_VALUES = 8_000_000
_PERCENTILES = np.arange(2, 99) / 100


@dataclass(frozen=True)
class ThenAndNow:
    """Samples of training rows and of later rows, for drift checks. `person` is a stable hash."""

    then: Scored
    now: Scored
    columns: dict[str, Column]
    cohorts: Cohorts
    study: Study

    @classmethod
    def of(cls, stages: FinishedStages, study: Study, run: StoredRun) -> "ThenAndNow":
        work, later, old = stages.work, stages[IngestStage], Side.of(stages.work, run)
        codebook, time = codebook_of(work, later), study.data.time
        cohorts = cohorts_of(transformation_of(study), study.cohorts, codebook)
        names = [*cohorts.columns, *old.model.columns, *codebook.features, *filter(None, [time])]
        most = min(_MOST_ROWS, _MOST_VALUES // max(len(set(names)), 1))
        then = old.total(partial(_sample, names, most / old.rows, None, "real_outcome", old.model))
        label, share = stages[GenerateStage].facts.label_column, most / later.facts.rows
        made = stages[PartitionStage], stages[GenerateStage], stages[ScoresStage]
        sampled = partial(_sample, names, share, later.facts.id, label, None)
        now = work.total(sampled, parts(work, later, *made))
        # Times move on by nature.
        columns = {n: c for n in names if n != time and (c := codebook.columns[n]).kind != "date"}
        return cls(Scored.concat(then), Scored.concat(now), columns, cohorts, study)

    def within(self, period: Period) -> "ThenAndNow":
        """A copy that keeps only those later rows which fall in this period."""
        if not (time := self.study.data.time):
            return self
        return replace(self, now=self.now.filter(period.holds(numbers(self.now.people[time]))))

    def sketch(self) -> bytes:
        """A MinHash sketch of the later people, to estimate how many two periods share."""
        return np.unique(self.now.with_outcomes.person)[:SKETCH_SIZE].tobytes()

    def score_psi(self) -> list[Change]:
        """The score's population stability index, if there are enough people."""
        both = (replace(s, people=pl.DataFrame({EVERYONE: s.score})) for s in (self.then, self.now))
        return psi_changes("score_psi", {EVERYONE: None}, *both)

    def column_psi(self) -> list[Change]:
        """Each column's population stability index, between training rows and later ones."""
        watched = {n: c for n, c in self.columns.items() if n not in self.study.gate.ignore}
        coders = {n: c.coder if c.categorical else None for n, c in watched.items()}
        return psi_changes("psi", coders, self.then, self.now)

    def explained(self, trend: pl.DataFrame, period: str) -> Iterator[Finding]:
        """Yield a failure for each subgroup that explains a period's miscalibrated cohorts."""
        since = dict(trend.filter(period=period, off=True).select("cohort", "since").rows())
        # Rows from before the fault would dilute it.
        began = trend.filter(pl.col("period").is_in([*since.values()]))["first"].drop_nulls()
        recent = self.within(Period("", min(began, default=None), np.inf))
        then, now = self.then.with_outcomes, recent.now.with_outcomes
        if not (since and now):
            return
        offered = [Conditions.of(n, kind, now, _PERCENTILES) for n, kind in self.columns.items()]
        both = Scored.concat([replace(then, weight=0 * then.weight), now])
        off, alpha = list(map(self.cohorts.names.index, since)), self.study.calibration.alpha
        sets = simplest_sets(both, self.cohorts, off, list(filter(None, offered)), alpha)
        for name, members, cohort in sets:
            before, after = then.filter(members[: len(then)]), now.filter(members[len(then) :])
            known = (1 / before.person_rows).sum() >= FEWEST_SHOWN
            bias = np.average(after.score - after.better_label, weights=after.weight)
            figures = {
                "cohort": cohort,
                "since": since[cohort],
                "outcome": outcome(self.study),
                "share": after.weight.sum() / now.weight.sum(),
                "known": known,
                "then": np.average(before.real_outcome, weights=before.weight) if known else None,
                "now": np.average(after.real_outcome, weights=after.weight),
                "points": 100 * abs(bias),
                "way": "high" if bias > 0 else "low",
            }
            yield Finding.of("people_off", name, **figures).at("failure")


def _sample(
    names: list[str], share: float, ids: str | None, label: str, model: Model | None, part: Part
) -> list[Scored]:
    """Sample one file's audited rows or, given a model to score them with, all its rows."""
    part, person = part.applicants(), part.ints("person")
    kept = part.floats("weight") > 0
    if not model:
        kept &= part.numbers("audited")
        # Without an id, a row's place and score at least reveal a table that is given again.
        person = part.ints("row") << 32 | (part.scores().real * 2**30).astype(np.int64)
    if ids:
        given = part.people([ids]).to_series().cast(pl.String).cast(pl.Binary)
        person[given.is_not_null().to_numpy()] = list(map(crc32, given.drop_nulls()))
    person = (scramble(person, 0, "monitor") >> np.uint64(1)).astype(np.int64)
    kept &= person < share * 2**63
    people = as_text(part.people(names).filter(kept))
    score = model.predict(people).better if model else part.scores().better[kept]
    rows, weight, real, better = (
        part.floats(name)[kept] for name in ("person_rows", "weight", "real_outcome", label)
    )
    seen = part.observed()[kept]
    return [Scored(people, person[kept], rows, weight, real, better, score, score, observed=seen)]
