"""The summary counts and settings that a run's manifest records for each pipeline stage.

A new fact needs a default, for the runs that were stored without it.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict

from betterworld.core.sampling.weighting import Weighting


class Frozen(BaseModel):
    """Immutable pydantic base of a pipeline stage's inputs and results, all kept as JSON."""

    model_config = ConfigDict(frozen=True)


class IngestFacts(Frozen):
    rows: int
    id: str | None
    favourable_rows: int
    empty_rows: int
    collision_rate: float
    """The share of rows whose features repeat those of an earlier row."""
    dialect: dict[str, Any]
    """The keys of `Dialect` that the study gave, or that the table settled."""
    weighting: Weighting | None = None
    """How the weights depend on the outcome, if they do."""
    unobserved_rows: int = 0
    awaits_outcomes: bool = False
    """Whether some of these later rows have no outcome yet, where every training row had one."""
    rarer_rate: float | None = None
    """The weighted rate of the rarer outcome. None if no row has an outcome."""


class PartitionFacts(Frozen):
    instantiations: int
    people: int
    train_rows: int
    holdout_rows: int
    holdout_from: str | None = None
    """With `data.time`: people with a row at this time or later are held out."""
    holdout: float = 0.0
    """The share of people that was to be held out."""
    train_people: int = 0


class LearnFacts(Frozen):
    instantiations: int
    hoeffding_instantiations: int
    """How many the paper's Claim 14 asks for."""
    mu: float
    parameter_error: float | None
    """The μ that was achieved; None if one instantiation cannot tell."""
    small_groups: tuple[str, ...]
    target_set_by: tuple[str, ...] = ()
    """The groups whose rate is the target of a parity correction."""
    swamped: str | None = None
    """What a few weights do to the table, if too little is left to learn from."""


class GenerateFacts(Frozen):
    labels: str

    @property
    def label_column(self) -> str:
        """The column of `samples.parquet` that the model is fitted to and audited against."""
        return "better_outcome" if self.labels == "drawn" else "better_probability"


class FitFacts(Frozen):
    start: str
    trees: bool
    correction: str
    cohort_effects: int
    patches: int
    columns: tuple[str, ...] | None = None
    """The columns that the model reads. None in a run that did not record them."""


class ScoresFacts(Frozen):
    audited_rows: int
    columns: tuple[str, ...]
    """The columns that the scores depend on."""
    unknown_rows: int = 0
    """Rows that are not audited, because the model was trained on nobody of their group."""
    folds: int | None = None
    """With `data.folds`, how many models gave the scores. None of them is the one that ships."""

    @property
    def unknown_share(self) -> float:
        """The share of rows left out of the audit because their group was unseen in training."""
        return self.unknown_rows / max(self.unknown_rows + self.audited_rows, 1)


class UncertifiedCohort(Frozen):
    name: str
    share: float
    error_at_most: float


class AuditFacts(Frozen):
    """An audit's headline figures on corrected outcomes, with all that publishing checks need."""

    verdict: str
    alpha: float
    alpha_refuted: float
    alpha_certified: float
    bias_refuted: float
    bias_certified: float
    rows: int
    rows_needed: int | None
    cohorts: int
    cohorts_judged: int
    cohorts_flagged: int
    worst_cohort: str | None
    sampled_rows: int
    discovered: int
    cohorts_certified: int = 0
    certified_share: float | None = None
    error_at_most: float = 1.0
    withheld: str | None = None
    cohorts_off: int = 0
    furthest_off: str | None = None
    off_by: float | None = None
    largest_uncertified: UncertifiedCohort | None = None
    leaks: tuple[str, ...] = ()
    """The columns behind the score that restate the outcome."""
    copied_share: float = 0.0
    """About what share of the audited rows have a copy, if any is shown."""
