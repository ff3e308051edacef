"""The `[transformation]` section: a pydantic model for each kind of outcome correction."""

from collections.abc import Collection
from functools import reduce
from itertools import product
from math import prod
from operator import not_, or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

import numpy as np
import polars as pl
from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema, model_validator
from pydantic_core import CoreSchema

from betterworld.core.arrays import Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import UNSEEN, Categories
from betterworld.core.columns.values import Value, label
from betterworld.core.errors import InputError, listing, suggestion
from betterworld.core.groups import Crossed, Groups, Selection
from betterworld.core.templates import input_error
from betterworld.schemas.study.section import Names, Section, Values

if TYPE_CHECKING:
    from betterworld.schemas.study import Study

Where = dict[str, Values]
# Strict, or `true` would be read as 1.
Number = Annotated[float, Field(strict=True)]
Probability = Annotated[Number, Field(ge=0, le=1)]


KINDS: dict[str, type["Kind"]] = {}
"""Every subclass of `Kind` that names itself, by that name."""


class Kind(Section):
    """Base class of one kind of correction's settings. A subclass names itself in `kind`."""

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "kind" in cls.model_fields:
            KINDS[get_args(cls.model_fields["kind"].annotation)[0]] = cls

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that decide a person's group."""
        return ()

    @property
    def needs_anchors(self) -> bool:
        """Whether the correction needs each person's uncorrected predicted probability."""
        return False

    def predicts_groups(self, blind: Collection[str]) -> bool:
        """Whether the correction must predict people's groups, if the model omits `blind`."""
        return False

    def borrowed(self, study: "Study") -> dict[str, Any]:
        """Extra arguments for the correction's constructor, from the study's other sections."""
        return {}

    def groups(self, codebook: Codebook) -> Groups:
        """Build the grouping of people that the correction uses, from the table's columns."""
        return Crossed(codebook.coders(self.columns))

    def arguments(self, codebook: Codebook) -> dict[str, Any]:
        """The keyword arguments, besides the groups, that construct this `Correction`."""
        return self.model_dump(exclude={"kind", "by", "where", "anchored"})


class Anchorable(Kind):
    """Base of nonlinear corrections, learnable only if `anchored` at each person's own score."""

    anchored: Annotated[bool, Field(strict=True, exclude_if=not_)] = False

    @property
    def needs_anchors(self) -> bool:
        return self.anchored


class _Selective(Kind):
    where: Where = Field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.where)

    def groups(self, codebook: Codebook) -> Groups:
        return Selection(tuple(_listed("where", *item, codebook) for item in self.where.items()))


class Identity(Kind):
    kind: Literal["identity"]

    def groups(self, codebook: Codebook) -> Groups:
        return Selection()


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


class Parity(Kind):
    by: Annotated[Names, Field(min_length=1)]
    target: Literal["highest", "overall"] | Probability | None = None
    reference: Annotated[Where, Field(min_length=1)] | None = None
    within: Names = ()
    strength: Probability = 1.0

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

    def arguments(self, codebook: Codebook) -> dict[str, Any]:
        return {
            "target": "highest" if self.target is None else self.target,
            "reference": self._reference_groups(codebook),
            "strata": prod(len(coder.names) for coder in codebook.coders(self.within)),
            "strength": self.strength,
        }

    def _reference_groups(self, codebook: Codebook) -> Mask | None:
        """A mask of the groups in one stratum that `reference` names; None if it is unset."""
        if self.reference is None:
            return None
        chosen = {
            column: _listed("reference", column, values, codebook).names
            for column, values in self.reference.items()
        }
        matches = (
            [name in chosen.get(coder.column, coder.names) for name in coder.names]
            for coder in codebook.coders(self.by)
        )
        return np.array([all(combination) for combination in product(*matches)])


class StatisticalParity(Parity):
    kind: Literal["statistical_parity"]
    learn_from: Literal["outcomes", "predictions"] = "outcomes"

    def arguments(self, codebook: Codebook) -> dict[str, Any]:
        return super().arguments(codebook) | {"learns_from": self.learn_from}


class DistributionParity(Parity):
    kind: Literal["distribution_parity"]

    @property
    def needs_anchors(self) -> bool:
        return True


class SelectionParity(Kind):
    kind: Literal["selection_parity"]
    by: Annotated[Names, Field(min_length=1)]
    ratio: Annotated[Number, Field(gt=0, le=1)]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def needs_anchors(self) -> bool:
        return True

    def predicts_groups(self, blind: Collection[str]) -> bool:
        return any(column in blind for column in self.by)

    def arguments(self, codebook: Codebook) -> dict[str, Any]:
        return super().arguments(codebook) | {"proxies": codebook.proxies_among(self.by)}

    def borrowed(self, study: "Study") -> dict[str, Any]:
        if study.decision is None:
            raise InputError(
                "selection_parity sets the impact ratio at a cut-off. Add a [decision] section "
                'with a share or a threshold, or use "distribution_parity", which needs none.',
                key="decision",
            )
        return study.decision.model_dump(exclude_none=True)


class RandomAssignment(_Selective):
    kind: Literal["random_assignment"]


class CappedBoost(_Selective, Anchorable):
    kind: Literal["capped_boost"]
    amount: Annotated[Number, Field(ge=-1, le=1)]


class OddsRatio(_Selective, Anchorable):
    kind: Literal["odds_ratio"]
    ratio: Annotated[Number, Field(gt=0)]


class PositiveClassBalance(Kind):
    kind: Literal["positive_class_balance"]
    by: Annotated[Names, Field(min_length=1)]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by


class Custom(Anchorable):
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


def _listed(key: str, column: str, values: tuple[Value, ...], codebook: Codebook) -> Categories:
    """Build a category encoder for just these values of a column. Refuse any that it lacks."""
    coder = codebook.coder(column)
    if not isinstance(coder, Categories):
        raise input_error(
            '{key} lists values of "{column}", which holds measurements. If they are codes, add '
            "the column to <data.categorical>. For a range, write a custom kind.",
            key=f"transformation.{key}",
            column=column,
        )
    wanted = [label(value) for value in values]
    codes = coder.encode(pl.DataFrame({column: wanted}))
    known = [value for value in coder.values if value is not None]
    for value, code in zip(wanted, codes, strict=True):
        if code == UNSEEN:
            hint = suggestion(value, known) or f" Its values are {listing(known)}."
            raise InputError(
                f'transformation.{key}: column "{column}" has no "{value}".{hint}',
                key=f"transformation.{key}",
                column=column,
            )
    return coder.only(set(codes))


def _any_kind(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    union: Any = reduce(or_, KINDS.values())
    return handler.generate_schema(Annotated[union, Field(discriminator="kind")])


Declared = Annotated[Kind, GetPydanticSchema(_any_kind)]
"""A `[transformation]` section of any kind."""
