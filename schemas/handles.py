"""The result classes of pipeline stages. They hold no rows, and name their files by hash."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from betterworld.core.findings import Finding
from betterworld.findings import messages, worded
from betterworld.schemas.check import CheckResult
from betterworld.schemas.facts import (
    AuditFacts,
    FitFacts,
    Frozen,
    GenerateFacts,
    IngestFacts,
    LearnFacts,
    PartitionFacts,
    ScoresFacts,
)

SCORES = "scores.parquet"
PREDICTIONS = "predictions.parquet"
UNPATCHED = "unpatched.parquet"
"""The scores before multicalibration. Like PREDICTIONS, it is cached but not kept in a run."""
GROUP_PREDICTORS = "group-predictors.json"
_NOT_KEPT = (PREDICTIONS, UNPATCHED, GROUP_PREDICTORS)


def table_of(path: str) -> str:
    """The table that a file belongs to: its own name, or its folder's if split into files."""
    return path.split("/")[0]


class Stage(Frozen):
    """Base class of a pipeline stage's result: its files' hashes, summary counts and warnings."""

    name: ClassVar[str]
    """What the terminal, Prefect and the manifest call it."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file, by its path within the run."""
    facts: Frozen | CheckResult = Frozen()
    """Counts and settings, never people's rows."""
    findings: Annotated[Sequence[Finding], AfterValidator(worded)] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return messages(self.findings)

    @property
    def kept_files(self) -> dict[str, str]:
        """The hash, by path, of each file to store with the run. Intermediates are left out."""
        files = self.files.items()
        return {path: sha for path, sha in files if table_of(path) not in _NOT_KEPT}


class IngestStage(Stage):
    name = "ingest"
    facts: IngestFacts


class CheckStage(Stage):
    name = "check"
    facts: CheckResult
    applied_columns: tuple[str, ...] = ()
    """The columns that custom code reads when it is applied."""

    def for_manifest(self) -> dict[str, Any]:
        """The learnability verdict as JSON, less the advice given for a refused correction."""
        kept = {"learnable", "gap", "tolerance", "witness"}
        return self.facts.model_dump(mode="json", include=kept)


class PartitionStage(Stage):
    name = "partition"
    facts: PartitionFacts


class LearnStage(Stage):
    name = "learn"
    facts: LearnFacts
    failures: Annotated[Sequence[Finding], AfterValidator(worded)] = ()
    """Why a model that is trained with these parameters should not be published."""


class GenerateStage(Stage):
    name = "generate"
    facts: GenerateFacts


class PredictorStage(Stage):
    name = "predictor"


class AnchorStage(Stage):
    name = "anchors"


class MembershipStage(Stage):
    name = "membership"


class FitStage(Stage):
    name = "fit"
    facts: FitFacts


class ScoresStage(Stage):
    name = "scores"
    facts: ScoresFacts


class AuditStage(Stage):
    name = "audit"
    facts: AuditFacts
