"""The `[decision]` section: whom a score would select, and what each selection is worth."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from betterworld.core.columns.values import Value
from betterworld.schemas.study.section import Section
from betterworld.schemas.study.transformation import Number

LARGEST_AMOUNT = 1e50
"""Intervals need the squares of amounts and weights."""

Amount = Annotated[Number, Field(ge=-LARGEST_AMOUNT, le=LARGEST_AMOUNT)] | str


class DecisionSettings(Section):
    share: Number | None = None
    threshold: Number | None = None
    select: Literal["highest", "lowest"] = "highest"
    gain: Amount | None = None
    loss: Amount | None = None
    reference: dict[str, Value] = Field(default_factory=dict)
    """For some columns, the control group that the others are compared with."""

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if (self.share is None) == (self.threshold is None):
            raise ValueError(
                "set either share, such as 0.7 to select 70% of people, or threshold, on the "
                "probability of the favourable outcome, and not both"
            )
        if self.share is not None and not 0 < self.share < 1:
            raise ValueError(f"share is {self.share:g}. Put it between 0 and 1: 0.7 selects 70%")
        if self.select == "highest" and isinstance(self.loss, float) and self.loss < 0:
            raise ValueError(f"loss is subtracted already, so write it as {-self.loss:g}")
        return self

    @property
    def columns(self) -> dict[str, str]:
        """Map each column that holds gains or losses to the study key that names it."""
        amounts = {"decision.gain": self.gain, "decision.loss": self.loss}
        return {name: key for key, name in amounts.items() if isinstance(name, str)}
