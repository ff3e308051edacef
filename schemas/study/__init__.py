"""The pydantic model of a study file: the TOML settings for data, correction and training."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator

from betterworld.core.cohorts import rule_columns
from betterworld.schemas.study.data import Data
from betterworld.schemas.study.decision import DecisionSettings
from betterworld.schemas.study.gate import Gate
from betterworld.schemas.study.section import Names, Section, Share
from betterworld.schemas.study.transformation import Declared
from betterworld.schemas.study.worldview import Worldview

MOST_INSTANTIATIONS = 10_000


class Sampling(Section):
    instantiations: Literal["auto"] | Annotated[int, Field(ge=1, le=MOST_INSTANTIATIONS)] = "auto"
    mu: Share = 0.05
    rho: Share = 0.05
    labels: Literal["expected", "drawn"] = "expected"
    individual: Literal["row", "features"] = "row"


class CohortSettings(Section):
    columns: Names = ()
    depth: Annotated[int, Field(ge=1, le=6)] = 2
    named: dict[str, str] = Field(default_factory=dict)


class Calibration(Section):
    alpha: Annotated[float, Field(ge=0.005, le=0.5)] = 0.05
    gamma: Share = 0.01
    beta: Share = 0.05


class ModelSettings(Section):
    blind: Names = ()
    refine: bool = False
    monotone: dict[str, Literal["up", "down"]] = Field(default_factory=dict)
    """For each column, the way that the favourable outcome's chance moves as it grows."""


class Study(Section):
    """All the validated settings of a study file: data, correction, cohorts, model and so on."""

    # Built on first use, by when every kind of correction is known.
    model_config = ConfigDict(defer_build=True)

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    data: Data
    transformation: Declared
    sampling: Sampling = Sampling()
    cohorts: CohortSettings = CohortSettings()
    calibration: Calibration = Calibration()
    model: ModelSettings = Field(ModelSettings(), validate_default=True)
    decision: DecisionSettings | None = None
    reasons: dict[str, Annotated[Names, Field(min_length=1)]] = Field(default_factory=dict)
    """The columns that adverse reasons report together, by their wording."""
    gate: Gate = Gate()
    worldview: Worldview | None = None

    @field_validator("model")
    @classmethod
    def _is_blind_to_proxies(cls, model: ModelSettings, info: ValidationInfo) -> ModelSettings:
        proxies = sorted(info.data["data"].proxies) if "data" in info.data else ()
        blind = tuple(dict.fromkeys([*model.blind, *proxies]))
        return model.model_copy(update={"blind": blind}) if proxies else model

    @field_validator("decision")
    @classmethod
    def _fits_the_scale(
        cls, decision: DecisionSettings | None, info: ValidationInfo
    ) -> DecisionSettings | None:
        in_points = "data" not in info.data or info.data["data"].score_scale == "points"
        if decision and not in_points and not 0 <= (decision.threshold or 0) <= 1:
            raise ValueError(
                f"threshold is {decision.threshold:g}. Give a probability of the favourable "
                'outcome, from 0 to 1, or set data.score_scale = "points"'
            )
        return decision

    @property
    def cohort_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.transformation.columns, *self.cohorts.columns]))

    @property
    def mentioned_columns(self) -> dict[str, str]:
        """Map each column named by a setting, other than a feature or role, to that setting."""
        named = self.cohorts.named
        return {
            **{column: "[reasons]" for columns in self.reasons.values() for column in columns},
            **dict.fromkeys(self.model.monotone, "model.monotone"),
            **(self.decision.columns if self.decision else {}),
            **dict.fromkeys(self.model.blind, "model.blind"),
            **dict.fromkeys(self.worldview.mentioned if self.worldview else (), "[worldview]"),
            **{c: f"cohorts.named.{name}" for name in named for c in rule_columns(name, named)},
            **dict.fromkeys(self.cohorts.columns, "cohorts.columns"),
            **dict.fromkeys(self.transformation.columns, "[transformation]"),
            **self.data.proxy_columns,
        }

    def for_training(self) -> Self:
        """A copy with the data path and publishing limits reset, as they change no model."""
        data = self.data.model_copy(update={"path": ""})
        return self.model_copy(update={"data": data, "gate": Gate()})
