"""The `[worldview]` section: what the user believes about recorded outcomes."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from betterworld.core.worldviews.limits import DISTORTION_LIMIT, MOST_COLUMNS, SKEW_LIMIT
from betterworld.schemas.study.section import Names, Section


class Worldview(Section):
    belief: Literal["wysiwyg", "structural_bias"]
    reason: str
    construct_columns: Names = ()
    observed_columns: Names = ()
    distortion_limit: Annotated[float, Field(gt=0)] = DISTORTION_LIMIT
    skew_limit: Annotated[float, Field(gt=0)] = SKEW_LIMIT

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
    def columns(self) -> tuple[str, ...]:
        """Columns to read for the audit. They are never features unless listed as such."""
        return self.construct_columns
