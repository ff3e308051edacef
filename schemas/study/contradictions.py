"""Where a study goes against itself: in the columns that it ignores, or its stated worldview."""

from collections.abc import Mapping

from betterworld.core.cohorts import rule_columns
from betterworld.core.errors import InputError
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

_NO_MOVE = 0.005


def require_ignored_unread(study: Study) -> None:
    """Refuse to train on a column that is ignored, yet would be read because it defines cohorts."""
    named, settled = study.cohorts.named, {*study.model.blind, *study.transformation.columns}
    keys = {c: f"cohorts.named.{name}" for name in named for c in rule_columns(name, named)}
    for column, key in (keys | dict.fromkeys(study.cohorts.columns, "cohorts.columns")).items():
        if column in study.data.ignore and column not in settled:
            raise InputError(
                f'"{column}" is in data.ignore and in {key}, and a model reads the columns of its '
                "cohorts. To audit by it and keep it out of the score, add it to model.blind.",
                key="data.ignore",
                column=column,
            )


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
