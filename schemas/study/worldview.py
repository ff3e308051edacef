"""The `[worldview]` section: what the user believes about recorded outcomes."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from betterworld.core.worldviews.limits import MOST_COLUMNS, Limits
from betterworld.schemas.study.section import Names, Section


class Worldview(Section):
    belief: Literal["wysiwyg", "structural_bias", "all_equal"]
    reason: str
    construct_columns: Names = ()
    observed_columns: Names = ()
    distortion_limit: Annotated[float, Field(gt=0)] = Limits.distortion
    skew_limit: Annotated[float, Field(gt=0)] = Limits.skew
    gap_limit: Annotated[float, Field(gt=0)] = Limits.gap

    @field_validator("reason")
    @classmethod
    def _says_something(cls, reason: str) -> str:
        if not reason.strip():
            raise ValueError("this is empty. Say why you hold the belief; the report quotes it")
        return reason.strip()

    @field_validator("construct_columns", "observed_columns")
    @classmethod
    def _are_few(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) > MOST_COLUMNS:
            raise ValueError(f"{len(names):,} columns are listed. List at most {MOST_COLUMNS}")
        return names

    @model_validator(mode="after")
    def _keeps_the_spaces_apart(self) -> Self:
        for column in self.construct_columns:
            if column in self.observed_columns:
                raise ValueError(
                    f'"{column}" is in both construct_columns and observed_columns, so it would '
                    "be tested against itself. Keep it in one"
                )
        return self

    @property
    def limits(self) -> Limits:
        return Limits(self.distortion_limit, self.skew_limit, self.gap_limit)

    @property
    def mentioned(self) -> tuple[str, ...]:
        """All the construct and observed columns. An observed one may still be a feature."""
        return (*self.construct_columns, *self.observed_columns)

    @property
    def columns(self) -> tuple[str, ...]:
        """The construct columns, read for the audit. They are features only if listed as such."""
        return self.construct_columns
