"""manifest.json, which describes a run or an audit, and the events of a store's history."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from betterworld.core.errors import DamageError, InputError
from betterworld.schemas.facts import AuditFacts, IngestFacts
from betterworld.schemas.study import Study

FORMAT_VERSION = 1
UNSEALED = "0" * 64

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
RelativePath = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class _Record(BaseModel):
    """Base of stored JSON records. It ignores unknown keys, so later releases may add some."""

    model_config = ConfigDict(frozen=True)


class StageFacts(_Record):
    facts: dict[str, Any]
    """Plain JSON, so that a stored run outlives any change to a stage."""


class StageRecord(StageFacts):
    cached: bool
    seconds: float


class GateDecision(_Record):
    passed: bool
    reasons: tuple[str, ...]
    """Why the run was held back."""
    compared_with: str | None = None
    """The run that was current when the gate decided."""
    anchor: str | None = None
    """The milestone, from which it measured slow drift. This is its name in the stored format."""
    current_columns: tuple[str, ...] = ()
    """The columns that the current run's model reads."""


class Description(_Record):
    """The fields that run, audit and monitor manifests share: settings, versions and hashes."""

    format_version: int = FORMAT_VERSION
    created: str
    verdict: str
    study: dict[str, Any]
    """Plain JSON, so that a run outlives any change to the study file's keys."""
    versions: dict[str, str]
    inputs: dict[str, Digest]
    custom_code: dict[str, Digest] | None = None
    """The SHA-256 of each module of a custom correction. Early releases did not record it."""
    check: dict[str, Any]
    warnings: tuple[str, ...]
    stages: Mapping[str, StageFacts]
    files: dict[RelativePath, Digest]

    @classmethod
    def extending(cls, common: "Description", **more: Any) -> Self:
        """Make a manifest of this kind from the common part and the fields that it adds."""
        return cls(**dict(common) | more)

    @property
    def settings(self) -> Study:
        """Parse the stored study settings, with defaults for any keys that were added since."""
        try:
            return Study.model_validate(self.study)
        except ValidationError:
            raise InputError(
                "The run's study has keys from a newer release. Upgrade betterworld."
            ) from None

    @property
    def ingest_facts(self) -> IngestFacts:
        return IngestFacts.model_validate(self.stages["ingest"].facts)

    @property
    def audit_facts(self) -> AuditFacts:
        return AuditFacts.model_validate(self.stages["audit"].facts)


class AuditManifest(Description):
    """The manifest of the folder that `audit` writes."""

    command: Literal["betterworld audit"]
    """Tells it from a run's manifest, and from anybody else's file of the same name."""


class Manifest(Description):
    """The manifest of a run in a store."""

    run: str
    gate: GateDecision
    stages: dict[str, StageRecord]
    checksum: Digest = UNSEALED
    """The SHA-256 of the file as it would be with zeros here."""

    def sealed(self) -> bytes:
        blank = self.model_copy(update={"checksum": UNSEALED})
        return seal(f"{blank.model_dump_json(indent=2)}\n".encode())

    @classmethod
    def unsealed(cls, content: bytes, name: str) -> Self:
        """Read a manifest, unless it is from a newer format or differs from what was written."""
        refuse_newer(content, name)
        try:
            manifest = cls.model_validate_json(content)
        except ValidationError:
            raise DamageError(f"{name} is damaged: it is no longer a manifest.") from None
        if not is_sealed(content, manifest.checksum):
            raise DamageError(f"{name} is damaged: it does not match its own checksum.")
        return manifest


class MonitorManifest(Description):
    """The manifest of the folder that `monitor` writes. Its `stages` describe the later rows."""

    command: Literal["betterworld monitor"]
    run: str
    """The id of the run whose model was audited."""
    passed: bool
    reasons: tuple[str, ...]
    """Why it failed: the cohorts for which the score is shown to be off."""
    drift: tuple[str, ...]
    """What has moved beyond the gate's limits since that run. It does not fail the model."""
    periods: tuple[str, ...] = ()
    """The table's periods in the history. Earlier releases kept none."""
    latest: str = ""
    """The last of them that has outcomes or, if none has, the last."""
    own_run: Manifest
    """That run's manifest, with the figures of its own audit."""


class Event(_Record):
    """A log entry for a change of a store's current model: a publish, promotion or rollback."""

    time: str
    action: Literal["publish", "promote", "rollback"]
    run: str
    previous: str | None
    user: str
    note: str = ""


def refuse_newer(content: bytes, name: str, newest: int = FORMAT_VERSION) -> None:
    """Refuse a file of a later format. Only its version is read, as all else may have changed."""
    try:
        found = json.loads(content)["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return
    if isinstance(found, int) and found > newest:
        raise InputError(
            f"{name} has format_version {found}, from a newer release; this one reads format "
            f"{newest}. Upgrade betterworld."
        )


def seal(content: bytes) -> bytes:
    """Put a file's own SHA-256 in the place of its last run of 64 zeros."""
    return _with_checksum(content, UNSEALED, hashlib.sha256(content).hexdigest())


def is_sealed(content: bytes, checksum: str) -> bool:
    """Whether a file's content still matches the SHA-256 checksum that is embedded in it."""
    return hashlib.sha256(_with_checksum(content, checksum, UNSEALED)).hexdigest() == checksum


def _with_checksum(content: bytes, old: str, new: str) -> bytes:
    return new.encode().join(content.rsplit(old.encode(), 1))
