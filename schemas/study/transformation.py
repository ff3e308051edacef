"""The `[transformation]` section: one model for each kind."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from betterworld.schemas.study.section import Names, Section, Values

Where = dict[str, Values]
# Strict, or `true` would be read as 1.
Number = Annotated[float, Field(strict=True)]
Probability = Annotated[Number, Field(ge=0, le=1)]


class _Kind(Section):
    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that decide a person's group."""
        return ()


class _Selective(_Kind):
    where: Where = Field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.where)


class Identity(_Kind):
    kind: Literal["identity"]


class Affine(_Selective):
    kind: Literal["affine"]
    intercept: Probability
    slope: Number

    @model_validator(mode="after")
    def _stays_a_probability(self) -> Self:
        top = self.intercept + self.slope
        if not -1e-9 <= top <= 1 + 1e-9:
            raise ValueError(
                f"intercept + slope is {top:g}, so a probability of 1 would leave [0, 1]. Use a "
                f"slope from {-self.intercept + 0:g} to {1 - self.intercept:g}"
            )
        return self


class StatisticalParity(_Kind):
    kind: Literal["statistical_parity"]
    by: Annotated[Names, Field(min_length=1)]
    target: Literal["highest", "overall"] | Probability | None = None
    reference: Annotated[Where, Field(min_length=1)] | None = None
    within: Names = ()
    strength: Probability = 1.0
    learn_from: Literal["outcomes", "predictions"] = "outcomes"

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.reference is not None and self.target is not None:
            raise ValueError("target and reference both set the rate to reach. Keep one")
        for column in self.reference or ():
            if column not in self.by:
                raise ValueError(f'reference names "{column}", which is not in by. Add it there')
        for column in self.within:
            if column in self.by:
                raise ValueError(f'"{column}" is in both by and within. Keep it in one')
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.within, *self.by)


class RandomAssignment(_Selective):
    kind: Literal["random_assignment"]


class CappedBoost(_Selective):
    kind: Literal["capped_boost"]
    amount: Annotated[Number, Field(ge=-1, le=1)]


class OddsRatio(_Selective):
    kind: Literal["odds_ratio"]
    ratio: Annotated[Number, Field(gt=0)]


class PositiveClassBalance(_Kind):
    kind: Literal["positive_class_balance"]
    by: Annotated[Names, Field(min_length=1)]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by


class Custom(_Kind):
    kind: Literal["custom"]
    object: str
    by: Names = ()

    @model_validator(mode="after")
    def _names_an_object(self) -> Self:
        source, _, name = self.object.rpartition(":")
        if not source or not name.isidentifier():
            raise ValueError('object must look like "file.py:name" or "package.module:name"')
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by


Declared = Annotated[
    Identity
    | Affine
    | StatisticalParity
    | RandomAssignment
    | CappedBoost
    | OddsRatio
    | PositiveClassBalance
    | Custom,
    Field(discriminator="kind"),
]
