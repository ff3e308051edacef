"""The audit table `worldviews`, and what a study's worldview says of its correction."""

from collections.abc import Mapping

import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.errors import InputError
from betterworld.core.groups import Crossed, Groups
from betterworld.core.holdout import Scored
from betterworld.core.worldviews.evidence import evidence
from betterworld.core.worldviews.limits import Limits
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import (
    Affine,
    CappedBoost,
    Custom,
    Declared,
    Identity,
    OddsRatio,
    RandomAssignment,
    StatisticalParity,
)
from betterworld.schemas.study.worldview import Worldview
from betterworld.schemas.worldviews import Worldviews
from betterworld.tasks.workspace import parquet

_NO_MOVE = 0.005


def contradictions(
    worldview: Worldview | None, declared: Declared, moves: Mapping[str, float] | None = None
) -> list[str]:
    """Warnings for a correction that the stated worldview gives no ground for.

    `moves` is how far probing saw each group's probabilities change. It judges custom code; the
    other kinds say what they do.
    """
    if worldview is None or (isinstance(declared, Custom) and not moves):
        return []
    if isinstance(declared, Custom):
        changes = any(abs(move) > _NO_MOVE for move in (moves or {}).values())
    else:
        changes = _changes_anything(declared)
    if worldview.belief == "wysiwyg":
        return [_NEEDLESS] if changes else []
    if not changes:
        return [
            f"{_BIASED} the correction changes nobody's probability, so the bias stays. {_CURE}"
        ]
    if not declared.columns and not isinstance(declared, Custom):
        return [f"{_BIASED} the correction treats every group alike, so the bias stays. {_CURE}"]
    if isinstance(declared, RandomAssignment):
        return [f"{_BIASED} random assignment erases a group's outcomes, not their bias. {_CURE}"]
    return []


_NEEDLESS = (
    'worldview.belief = "wysiwyg" says that recorded outcomes already measure what matters, but '
    'the correction changes them. Use kind = "identity", or state belief = "structural_bias".'
)
_BIASED = (
    'worldview.belief = "structural_bias" says that recorded outcomes misstate some groups, but'
)
_CURE = 'Choose a correction that moves those groups, or state belief = "wysiwyg".'


def _changes_anything(declared: Declared) -> bool:
    match declared:
        case Identity() | Affine(intercept=0, slope=1) | StatisticalParity(strength=0):
            return False
        case CappedBoost(amount=0) | OddsRatio(ratio=1):
            return False
    return True


def worldview_tables(
    sample: Scored, groups: Groups, codebook: Codebook, study: Study
) -> tuple[dict[str, bytes], list[str]]:
    """The table as Parquet, by its name, and warnings. A study with no worldview gets one too."""
    stated, declared = study.worldview, study.transformation
    if isinstance(declared, StatisticalParity):
        # Its groups are crossed with `within`, whose strata are meant to differ.
        groups = Crossed(codebook.coders(declared.by))
    construct = stated.construct_columns if stated else ()
    if study.data.outcome in construct:
        raise InputError(
            f'worldview.construct_columns lists the outcome, "{study.data.outcome}", which would '
            "be tested against itself. Take it out."
        )
    named = stated.observed_columns if stated else ()
    observed = named or tuple(name for name in codebook.features if name not in groups.columns)
    limits = stated.limits if stated else Limits()
    entries, warnings = evidence(sample, groups, codebook, construct, observed, limits, study.seed)
    bias = {entry.finding for entry in entries if entry.measure == "structural_bias"}
    if stated and stated.belief == "wysiwyg" and "supported" in bias:
        warnings.append(
            'worldview.belief is "wysiwyg", but the construct columns show structural bias. '
            "See the worldview section of the report."
        )
    if stated and stated.belief == "structural_bias" and bias == {"refuted"}:
        warnings.append(
            'worldview.belief is "structural_bias", but the construct columns show none above '
            "worldview.skew_limit. See the worldview section of the report."
        )
    types = {name: column.dtype.type for name, column in Worldviews.to_schema().columns.items()}
    table = pl.DataFrame(
        {name: [getattr(entry, name) for entry in entries] for name in types}, schema=types
    )
    return {"worldviews": parquet(table, Worldviews)}, warnings
