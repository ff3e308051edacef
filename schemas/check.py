"""The result types of `check`, which tests whether a correction is learnable and stable."""

from operator import not_

from pydantic import BaseModel, ConfigDict, Field

from betterworld.core.findings import Finding
from betterworld.core.learnability.bounds import Bound
from betterworld.core.learnability.finding import TOLERANCE, Learnable, Witness


class _Answer(BaseModel):
    model_config = ConfigDict(frozen=True)


class Nearest(_Answer):
    """A learnable correction, as TOML, suggested in place of one that cannot be learned."""

    toml: str
    """A whole `[transformation]` section, to replace the study's."""
    note: str
    distance: float | None = None
    """The most that it changes anyone's answer, where that can be said."""


class StabilityVerdict(_Answer):
    """Whether a correction's chance variation is within the tolerance α at risk β (Definitions 7
    and 8). A field is None if there is one training subsample only, which cannot tell."""

    globally_stable: bool | None
    large_set_stable: bool | None
    global_error: float | None
    large_set_error: float | None
    """The worst among everyone and the groups with a share of at least γ."""
    washed_out: bool


class CheckResult(_Answer):
    """The result of `check`: whether a correction is learnable from outcomes, and stable."""

    learnable: Learnable
    gap: float
    """The most that the answers of two worlds with the same data were seen to differ."""
    tolerance: float = TOLERANCE
    witness: Witness | None = None
    """Those two worlds, unless the answer is "yes"."""
    bounds: tuple[Bound, ...] = Field(default=(), exclude_if=lambda bounds: not bounds)
    """For a refused correction that learns nothing, each cohort's better-world rate."""
    confidence: float | None = Field(default=None, exclude_if=lambda level: level is None)
    """The chance that all the bounds hold together: 1 − β."""
    nearest: Nearest | None = None
    anchorable: bool = Field(default=False, exclude_if=not_)
    """Whether `anchored = true` would let a refused correction be learned."""
    anchored: bool = Field(default=False, exclude_if=not_)
    """Whether the correction is anchored at the real-world score, and is learnable for that."""
    bend: float | None = Field(default=None, exclude_if=lambda gap: gap is None)
    """For `anchored = true`, the gap that the correction would have without it."""
    stability: StabilityVerdict | None = None
    """Not measured for a refused correction, or for an anchored one, which needs a model."""
    warnings: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The warnings as data, each with a code and a cure."""
