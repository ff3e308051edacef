"""Build the audit tables `decisions` (whom each score selects) and `coverage` (who has outcomes).

The cut-off for selecting a share is known only once every row is scored. So the audit saves the
few numbers that a decision needs of each row, and the passes here read those and predict nothing.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns.values import numbers
from betterworld.core.decisions.attributes import attributes_of, cohort_attributes
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.cautions import decision_warnings, limits_of
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.table import Comparison
from betterworld.core.errors import InputError, counted
from betterworld.core.findings import Finding
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.model.predictor import GivenScore
from betterworld.core.sampling.weighting import weight_growth
from betterworld.core.score_direction import reversal_hints
from betterworld.schemas.decisions import Coverage, Decisions
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.decision import LARGEST_AMOUNT, DecisionSettings
from betterworld.schemas.table import parquet
from betterworld.store.files import StoredFile
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec, cohorts_of, groups_of
from betterworld.tasks.parts import Part, codebook_of, parts

R = TypeVar("R")


@dataclass(frozen=True)
class DecisionSetup:
    """What the table of decisions needs: the scores and groups to compare, cut-off and payoffs."""

    comparison: Comparison
    gain: float | str
    loss: float | str
    existing: GivenScore | None
    trained: bool
    """Whether the audited score is a model's, and so has a real-world score beside it."""
    unusable: str | None
    """The column of a baseline that had to be left out."""

    @classmethod
    def of(
        cls,
        work: Workspace,
        outcomes: IngestStage,
        transformation: TransformationSpec,
        study: Study,
        baseline: str | None,
        model: Model | None,
    ) -> "DecisionSetup":
        """Build it from a study and its table. `baseline` is the existing score's column."""
        codebook, data = codebook_of(work, outcomes), study.data
        existing = data.given_score(baseline) if baseline else None
        # Ingest has checked data.score already.
        if existing and baseline != data.score and not is_on_scale(work, outcomes, existing):
            existing = None
        # A model knows what probability its points stand for. Otherwise only their order counts.
        scale = (model and model.real.given) or data.given_score(str(data.score))
        existing = scale if model and scale.points else existing
        scores = ["existing"] * bool(existing) + ["real_world"] * bool(model) + ["audited"]
        in_points = dict.fromkeys(scores[:1] if model else scores, scale) if scale.points else {}

        groups, columns = groups_of(transformation, codebook), codebook.coders(study.cohort_columns)
        attributes = attributes_of(groups, getattr(study.transformation, "within", ()), columns)
        rule, stated, gain, loss, reference = Rule(), None, None, None, {}
        if settings := study.decision:
            stated, gain, loss = settings.threshold, settings.gain, settings.loss
            threshold = None if stated is None else scale.threshold(stated, settings.select)
            rule, reference = Rule(threshold, settings.share, settings.select), settings.reference
            cohorts = cohorts_of(transformation, study.cohorts, codebook)
            attributes += tuple(cohort_attributes(cohorts, attributes, study.calibration.gamma))
        if gain is None and loss is None:
            # Value then counts unfavourable outcomes, which a programme for the lowest seeks.
            loss = 1 if rule.select == "highest" else -1
        by_person = outcomes.facts.id is not None
        comparison = Comparison(
            scores, attributes, rule, reference, in_points, codebook.proxies, by_person, stated
        )
        unusable = None if existing else baseline
        return cls(comparison, gain or 0, loss or 0, existing, bool(model), unusable)

    def packed(self, batch: Scored) -> bytes:
        """Serialise a batch's scores, groups, weights and payoffs as consecutive NumPy arrays."""
        people, favourable, compared = batch.people, batch.real_outcome == 1, self.comparison
        scores = {"real_world": batch.real_score, "audited": batch.score}
        if self.existing:
            scores["existing"] = self.existing.probability(people)
        value = np.where(favourable, _amounts(self.gain, people), -_amounts(self.loss, people))
        observed, buffer = True if batch.observed is None else batch.observed, io.BytesIO()
        for array in (
            *(scores[name] for name in compared.scores),
            *(each.groups.assign(people).astype(np.int16) for each in compared.attributes),
            batch.weight,
            batch.person_rows,
            favourable,
            batch.better_label - batch.real_outcome,
            np.where(observed, value, 0),
            weight_growth(batch.weight, batch.other_weight),
            observed,
            batch.person if compared.by_person else 0,
            *((batch.share, batch.source, batch.truth) if compared.proxies else ()),
        ):
            np.save(buffer, np.asarray(array), allow_pickle=False)
        return buffer.getvalue()

    def unpacked(self, content: bytes) -> Candidates:
        """Read the scores, groups, weights and payoffs back from the bytes that `packed` made."""
        read, compared = partial(np.load, io.BytesIO(content)), self.comparison
        scores = {name: read() for name in compared.scores}
        groups = [read().astype(np.int64) for _ in compared.attributes]
        return Candidates(scores, groups, *(read() for _ in range(11 if compared.proxies else 8)))


def decision_tables(
    work: Workspace, setup: DecisionSetup, packed: Sequence[str], sample: Scored, study: Study
) -> tuple[dict[str, bytes], list[Finding]]:
    """Tabulate who is selected, and who has outcomes, from the files of rows in `packed`."""

    def over_all(function: Callable[[Candidates], R], /) -> R:
        return work.total(partial(_on_candidates, function, setup), list(map(work.file, packed)))

    table = pl.DataFrame(schema={n: c.dtype.type for n, c in Decisions.to_schema().columns.items()})
    files, limits = {}, []
    if packed:
        found, coverage = setup.comparison.tables(over_all, study.calibration.beta)
        table = pl.concat([table, found], how="diagonal_relaxed")
        limits = limits_of(table, coverage, setup.comparison.reference)
        if table["observed"][0] < table["rows"][0]:
            files["coverage"] = parquet(coverage, Coverage)
    given = {} if setup.trained else {str(study.data.score): sample.score}
    if setup.existing:
        given[setup.existing.column] = setup.existing.probability(sample.people)
    # A comparison with a reversed score means nothing, so its hint stands alone.
    hints = reversal_hints(given, sample.real_outcome, sample.weight, study.data.score_is)
    warnings = hints or decision_warnings(table)
    if setup.unusable:
        warnings.append(Finding.of("baseline_unusable", setup.unusable))
    return files | {"decisions": parquet(table, Decisions)}, warnings + limits


def require_amounts(work: Workspace, outcomes: IngestStage, settings: DecisionSettings) -> None:
    """Refuse a column of gains or losses that lacks a number where it counts, or has losses
    written with a minus sign."""
    codebook = codebook_of(work, outcomes)
    for key, column, outcome in ("gain", settings.gain, 1), ("loss", settings.loss, 0):
        if not isinstance(column, str):
            continue
        if codebook.columns[column].kind != "number":
            raise InputError(
                f'decision.{key} names "{column}", which holds no numbers. Name a column of '
                "numbers, or give one number for everyone.",
                key=f"decision.{key}",
                column=column,
            )
        tallies = work.map(partial(_amount_tally, column, outcome), parts(work, outcomes))
        missing, signs, total = np.sum(list(tallies), axis=0)
        if rows := int(missing):
            raise InputError(
                f'decision.{key} names "{column}", which is missing, or beyond {LARGEST_AMOUNT:g}, '
                f"in {counted(rows, 'row')} whose outcome makes it count. Fill those in, with 0 "
                "if nothing is at stake.",
                key=f"decision.{key}",
                column=column,
            )
        # A few negative losses are recoveries, and under "lowest" any may be a reward.
        if key == "loss" and settings.select == "highest" and signs < 0 and total < 0:
            raise InputError(
                f'decision.loss names "{column}", whose amounts are mostly negative. A loss is '
                "subtracted already, so these would count as profit. Store them as positive.",
                key="decision.loss",
                column=column,
            )


def is_on_scale(work: Workspace, outcomes: IngestStage, score: GivenScore) -> bool:
    """Whether every row of a score's column holds a valid probability, or number of points."""
    is_number = codebook_of(work, outcomes).columns[score.column].kind == "number"
    return is_number and all(work.map(partial(_accepted, score), parts(work, outcomes)))


def _on_candidates(
    function: Callable[[Candidates], R], setup: DecisionSetup, file: StoredFile
) -> R:
    return function(setup.unpacked(file.read()))


def _amounts(amount: float | str, people: pl.DataFrame) -> Floats:
    if isinstance(amount, str):
        return numbers(people.get_column(amount))
    return np.full(people.height, float(amount))


def _amount_tally(column: str, outcome: int, part: Part) -> tuple[float, float, float]:
    """In rows with this outcome: the count of bad amounts, and the rest's sum of signs and sum."""
    counted_rows = part.observed() & (part.floats("real_outcome") == outcome)
    amounts = _amounts(column, part.people([column]))[counted_rows]
    usable = amounts[np.abs(amounts) <= LARGEST_AMOUNT]
    return len(amounts) - len(usable), np.sign(usable).sum(), usable.sum()


def _accepted(score: GivenScore, part: Part) -> bool:
    return bool(score.accepts(numbers(part.people(score.columns).to_series())).all())
