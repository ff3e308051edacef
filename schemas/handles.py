"""What each stage returns: a handle that holds no data, and names its files by their hashes."""

from typing import Any, ClassVar

from pydantic import Field

from betterworld.schemas.check import CheckResult
from betterworld.schemas.facts import (
    AuditFacts,
    FitFacts,
    Frozen,
    GenerateFacts,
    IngestFacts,
    LearnFacts,
    PartitionFacts,
)


class Stage(Frozen):
    """A finished stage."""

    name: ClassVar[str]
    """What the terminal, Prefect and the manifest call it."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file, by its path within the run."""
    facts: Frozen | CheckResult = Frozen()
    """Counts and settings, never people's rows."""
    warnings: tuple[str, ...] = ()


class IngestStage(Stage):
    name = "ingest"
    facts: IngestFacts


class CheckStage(Stage):
    name = "check"
    facts: CheckResult
    applied_columns: tuple[str, ...] = ()
    """The columns that custom code reads when it is applied."""

    def for_manifest(self) -> dict[str, Any]:
        """The finding, without the advice that only a refused correction has."""
        kept = {"learnable", "gap", "tolerance", "witness"}
        return self.facts.model_dump(mode="json", include=kept)


class PartitionStage(Stage):
    name = "partition"
    facts: PartitionFacts


class LearnStage(Stage):
    name = "learn"
    facts: LearnFacts


class GenerateStage(Stage):
    name = "generate"
    facts: GenerateFacts


class PredictorStage(Stage):
    name = "predictor"


class FitStage(Stage):
    name = "fit"
    facts: FitFacts


class AuditStage(Stage):
    name = "audit"
    facts: AuditFacts
