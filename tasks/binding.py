"""Bind what a study declares to the columns that its table turned out to have."""

from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from betterworld.core.arrays import Mask
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import UNSEEN, Categories
from betterworld.core.columns.values import Value, label
from betterworld.core.errors import InputError, listing, suggestion
from betterworld.core.groups import Crossed, Groups, Selection
from betterworld.core.transformations import explicit
from betterworld.core.transformations.balance import PositiveClassBalance
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.core.transformations.protocol import Correction
from betterworld.custom_code import Portable, load_object
from betterworld.schemas.study import CohortSettings, Study
from betterworld.schemas.study import transformation as kinds


class TransformationSpec(BaseModel):
    """A study's `[transformation]` and a hash of any custom code: all that decides its effect."""

    model_config = ConfigDict(frozen=True)

    declared: kinds.Declared
    code: dict[str, str] | None = None
    """The SHA-256 of each module of the user's code, if the transformation is custom."""


def transformation_of(study: Study) -> TransformationSpec:
    declared = study.transformation
    code = load_object(declared.object).digests if isinstance(declared, kinds.Custom) else None
    return TransformationSpec(declared=declared, code=code)


def correction_of(transformation: TransformationSpec, codebook: Codebook) -> Correction:
    declared, groups = transformation.declared, groups_of(transformation, codebook)
    match declared, groups:
        case kinds.Identity(), Selection():
            return explicit.Affine(groups)
        case kinds.Affine(), Selection():
            return explicit.Affine(groups, declared.intercept, declared.slope)
        case kinds.CappedBoost(), Selection():
            return explicit.CappedBoost(groups, declared.amount)
        case kinds.OddsRatio(), Selection():
            return explicit.OddsRatio(groups, declared.ratio)
        case kinds.RandomAssignment(), Selection():
            return explicit.RandomAssignment(groups)
        case kinds.PositiveClassBalance(), Crossed():
            return PositiveClassBalance(groups)
        case kinds.StatisticalParity(), Crossed():
            return StatisticalParity(
                groups,
                "highest" if declared.target is None else declared.target,
                _reference(declared, codebook),
                prod(len(coder.names) for coder in codebook.coders(declared.within)),
                declared.strength,
                declared.learn_from,
            )
    assert isinstance(declared, kinds.Custom)
    loaded = load_object(declared.object)
    name = Path(declared.object).name
    if loaded.digests != transformation.code:
        raise InputError(f"The transformation {name} was edited during the run. Run it again.")
    return Portable(name, loaded.code, groups, tuple(codebook.columns))


def groups_of(transformation: TransformationSpec, codebook: Codebook) -> Groups:
    declared = transformation.declared
    if isinstance(declared, kinds.StatisticalParity | kinds.PositiveClassBalance | kinds.Custom):
        return Crossed(codebook.coders(declared.columns))
    where: kinds.Where = getattr(declared, "where", {})
    return Selection(tuple(_listed("where", *item, codebook) for item in where.items()))


def cohorts_of(
    transformation: TransformationSpec, settings: CohortSettings, codebook: Codebook
) -> Cohorts:
    columns = dict.fromkeys([*transformation.declared.columns, *settings.columns])
    return Cohorts(codebook.coders(columns), settings.depth, settings.named)


def reported_groups(
    transformation: TransformationSpec, settings: CohortSettings, codebook: Codebook
) -> Groups:
    """The groups to compare in an audit. A transformation that has none borrows a cohort column."""
    groups = groups_of(transformation, codebook)
    return groups if groups.columns else Crossed(codebook.coders(settings.columns[:1]))


def _listed(key: str, column: str, values: tuple[Value, ...], codebook: Codebook) -> Categories:
    """The values as the table spells them. One that it lacks is a slip, and never means nobody."""
    coder = codebook.coder(column)
    if not isinstance(coder, Categories):
        raise InputError(
            f'transformation.{key} lists values of "{column}", which holds measurements. If they '
            "are codes, add the column to data.categorical. For a range, write a custom kind."
        )
    wanted = [label(value) for value in values]
    codes = coder.encode(pl.DataFrame({column: wanted}))
    known = [value for value in coder.values if value is not None]
    for value, code in zip(wanted, codes, strict=True):
        if code == UNSEEN:
            hint = suggestion(value, known) or f" Its values are {listing(known)}."
            raise InputError(f'transformation.{key}: column "{column}" has no "{value}".{hint}')
    return coder.only(set(codes))


def _reference(declared: kinds.StatisticalParity, codebook: Codebook) -> Mask | None:
    if declared.reference is None:
        return None
    chosen = {
        column: _listed("reference", column, values, codebook).names
        for column, values in declared.reference.items()
    }
    matches = (
        [name in chosen.get(coder.column, coder.names) for name in coder.names]
        for coder in codebook.coders(declared.by)
    )
    return np.array([all(combination) for combination in product(*matches)])
