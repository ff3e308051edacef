"""Detect settings that conflict: ignored columns in use, or a correction against the worldview."""

from collections.abc import Mapping

from betterworld.core.cohorts import rule_columns
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import (
    Affine,
    CappedBoost,
    Custom,
    Declared,
    DistributionParity,
    Identity,
    OddsRatio,
    Parity,
    RandomAssignment,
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
) -> list[Finding]:
    """Warn of a correction that conflicts with the user's stated belief about bias in outcomes.

    `moves` is how far probing saw each group's probabilities change. It judges custom code; the
    other kinds say what they do.
    """
    if worldview is None or (isinstance(declared, Custom) and not moves):
        return []
    if worldview.belief == "all_equal":
        equalises = isinstance(declared, DistributionParity) and declared.strength == 1
        return [] if equalises else [Finding.of("distributions_left_unequal")]
    if isinstance(declared, Custom):
        changes = any(abs(move) > _NO_MOVE for move in (moves or {}).values())
    else:
        changes = _changes_anything(declared)
    if worldview.belief == "wysiwyg":
        return [Finding.of("needless_correction")] if changes else []
    if not changes:
        return [Finding.of("bias_uncorrected")]
    if not declared.columns and not isinstance(declared, Custom):
        return [Finding.of("groups_treated_alike")]
    return [Finding.of("outcomes_erased")] if isinstance(declared, RandomAssignment) else []


def _changes_anything(declared: Declared) -> bool:
    match declared:
        case Identity() | Affine(intercept=0, slope=1) | Parity(strength=0):
            return False
        case CappedBoost(amount=0) | OddsRatio(ratio=1):
            return False
    return True
