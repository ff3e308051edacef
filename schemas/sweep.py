"""What a sweep or a search writes: a table, and a manifest that describes each variant."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import pandera.polars as pa
import polars as pl

from betterworld.core.decisions.choice import Option
from betterworld.core.errors import listing
from betterworld.core.findings import Finding
from betterworld.findings import messages
from betterworld.schemas.certificate import Certificate
from betterworld.schemas.decisions import Decisions
from betterworld.schemas.facts import Frozen
from betterworld.schemas.manifest import FORMAT_VERSION, Digest, RelativePath
from betterworld.schemas.table import Table

PRESENT = "present"


class _Named(Table):
    variant: pl.String = pa.Field(description="The varied keys and their values.")


class Sweep(Decisions, _Named):
    """`variant`, then the columns of `audit/decisions`, in the order in which the variants were
    given. A variant that cannot be learned has no rows."""


class _Chosen(_Named):
    chosen: pl.Boolean = pa.Field(description="Whether the rule chose this variant.")


class Search(Decisions, _Chosen):
    """`variant` and `chosen`, then the columns of `audit/decisions`, on the confirming rows. The
    first variant is `present`, which is every variant's baseline."""


@dataclass(frozen=True)
class Choice:
    """How a search ranked its candidate scores, on the half of the rows set aside for choosing."""

    ratio: float
    options: tuple[Option | None, ...]
    """The present score, and then each variant."""
    ranking: tuple[int, ...]
    """The places of the options that meet the rule, best first."""


@dataclass(frozen=True)
class VariantResult:
    """One sweep variant's result: its audit's verdict, or why its correction is unlearnable."""

    name: str
    """As in the table's column `variant`."""
    changes: dict[str, Any]
    """The value of each varied key."""
    refusal: str | None
    """Why its correction cannot be learned. If this is set, nothing was trained or audited."""
    verdict: str | None = None
    certificate: Certificate | None = None
    warnings: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


class SweepManifest(Frozen):
    """The manifest of the folder that `sweep` or `search` writes."""

    format_version: int = FORMAT_VERSION
    command: Literal["betterworld sweep", "betterworld search"] = "betterworld sweep"
    created: str
    study: dict[str, Any]
    """Before any key was varied."""
    versions: dict[str, str]
    inputs: dict[str, Digest]
    variants: tuple[VariantResult, ...]
    choice: Choice | None = None
    files: dict[RelativePath, Digest]

    @property
    def findings(self) -> list[Finding]:
        """All variants' warnings and notes, once each. One not shared by all says whose it is."""
        learned = {n: variant for n, variant in enumerate(self.variants, 1) if not variant.refusal}
        merged = []
        for text, finding in {f.message: f for v in learned.values() for f in v.findings}.items():
            places = [n for n, v in learned.items() if any(f.message == text for f in v.findings)]
            which = f"Variant{'s' * (len(places) > 1)} {listing(map(str, places), 20)}: "
            message = text if len(places) == len(learned) else which + text
            figures = finding.figures | {"variants": places}
            merged.append(replace(finding, message=message, figures=figures))
        return merged

    @property
    def warnings(self) -> tuple[str, ...]:
        return messages(self.findings)
