"""Build the correction, groups and cohorts that a study declares, from its table's columns."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from pydantic import BaseModel, ConfigDict

from betterworld.core import transformations
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.codebook import Codebook
from betterworld.core.errors import InputError
from betterworld.core.groups import Crossed, Groups
from betterworld.core.transformations.anchored import Bent
from betterworld.core.transformations.protocol import Correction
from betterworld.custom_code import Portable, load_object
from betterworld.schemas.study import CohortSettings, Study
from betterworld.schemas.study import transformation as kinds

# Importing a correction's module is what makes its kind known.
for _module in iter_modules(transformations.__path__):
    import_module(f"{transformations.__name__}.{_module.name}")


class TransformationSpec(BaseModel):
    """A study's `[transformation]` and a hash of any custom code: all that decides its effect."""

    model_config = ConfigDict(frozen=True)

    declared: kinds.Declared
    code: dict[str, str] | None = None
    """The SHA-256 of each module of the user's code, if the transformation is custom."""
    borrowed: dict[str, Any] = {}
    """The settings that the kind takes from the study's other sections."""


def transformation_of(study: Study) -> TransformationSpec:
    """Get a study's correction settings, with a hash of any custom code, which is imported."""
    declared = study.transformation
    code = load_object(declared.object).digests if isinstance(declared, kinds.Custom) else None
    return TransformationSpec(declared=declared, code=code, borrowed=declared.borrowed(study))


def correction_of(transformation: TransformationSpec, codebook: Codebook) -> Correction:
    """Build the correction that a study declares, for this table."""
    correction = _as_declared(transformation, codebook)
    is_bent = transformation.declared.needs_anchors and not correction.anchored
    return Bent(correction) if is_bent else correction


def _as_declared(transformation: TransformationSpec, codebook: Codebook) -> Correction:
    declared, groups = transformation.declared, groups_of(transformation, codebook)
    if not isinstance(declared, kinds.Custom):
        build: Callable[..., Correction] = Correction.kinds[declared.kind]
        return build(groups, **declared.arguments(codebook), **transformation.borrowed)
    loaded = load_object(declared.object)
    name = Path(declared.object).name
    if loaded.digests != transformation.code:
        raise InputError(
            f"The transformation {name} was edited during the run. Run it again.",
            key="transformation.object",
        )
    return Portable(name, loaded.code, groups, tuple(codebook.columns))


def groups_of(transformation: TransformationSpec, codebook: Codebook) -> Groups:
    """The groups of people that the transformation tells apart."""
    return transformation.declared.groups(codebook)


def cohorts_of(
    transformation: TransformationSpec, settings: CohortSettings, codebook: Codebook
) -> Cohorts:
    """Build the subpopulations to calibrate on, which always include the correction's groups."""
    columns = dict.fromkeys([*transformation.declared.columns, *settings.columns])
    return Cohorts(codebook.coders(columns), settings.depth, settings.named)


def reported_groups(
    transformation: TransformationSpec, settings: CohortSettings, codebook: Codebook
) -> Groups:
    """The groups that an audit compares: the correction's, or else the first cohort column's."""
    groups = groups_of(transformation, codebook)
    return groups if groups.columns else Crossed(codebook.coders(settings.columns[:1]))
