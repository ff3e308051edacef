"""Build the candidate studies that a search for a less discriminatory alternative tries."""

from collections.abc import Iterator, Sequence
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from betterworld.core.errors import InputError
from betterworld.schemas.study import Study
from betterworld.schemas.study.variants import Variant, changed

_MOST_RUNGS, _FINEST_STEP = 5, 0.02


def searchable(study: Study, ratio: object) -> Study:
    """Check a study and target ratio for a search; list corrected columns first in its cohorts."""
    if isinstance(ratio, bool) or not (isinstance(ratio, Real) and 0 < float(ratio) <= 1):
        raise InputError(
            "--ratio is the impact ratio to reach: above 0 and at most 1, such as 0.8."
        )
    if not study.decision:
        raise InputError(
            "A search compares whom scores select. Add a [decision] section with a share, such as "
            "share = 0.7, or a threshold.",
            key="decision",
        )
    if not _groups(study):
        raise InputError(
            "A search compares groups, and the study has none. Put their column first in "
            'cohorts.columns, as in columns = ["sex"] under [cohorts].',
            key="cohorts.columns",
        )
    return changed(study, {"cohorts.columns": list(study.cohort_columns)})


def priced(study: Study, cutoff: float) -> Study:
    """Give a study that needs them a default gain and loss, which break even at the cut-off.

    A count of failures would favour a score that selects fewer, or those who have no outcome.
    """
    decision = study.decision
    assert decision
    is_countable = decision.share is not None and not study.data.unobserved
    if is_countable or (decision.gain, decision.loss) != (None, None):
        return study
    sign = 1 if decision.select == "highest" else -1
    amounts = {"decision.gain": 1 - cutoff, "decision.loss": cutoff}
    return changed(study, {key: sign * round(amount, 4) for key, amount in amounts.items()})


def ladder(study: Study, goal: float) -> list[Variant]:
    """Up to five selection-parity variants, with impact ratios evenly spaced from `goal` to 1."""
    rungs = min(_MOST_RUNGS, 1 + ceil(round((1 - goal) / _FINEST_STEP, 6)))
    parity = {"kind": "selection_parity", "by": _groups(study)}
    return [
        Variant({"selection_parity": r}, changed(study, {"transformation": parity | {"ratio": r}}))
        for r in dict.fromkeys([goal, *np.linspace(goal, 1, rungs)[1:].round(4).tolist()])
    ]


def refits(
    study: Study, features: Sequence[str], drivers: Sequence[str], cutoff: float
) -> Iterator[Variant]:
    """Yield uncorrected variants that drop each gap-driving column in `drivers`, then all.

    No column can be taken out of an existing score, so all start from the features. `cutoff` is
    the probability that a threshold in points stands for.
    """
    anew: dict[str, Any] = {}
    score = [study.data.score] if study.data.score else []
    if score:
        anew = {"data.score": None, "data.score_scale": "probability", "model.refine": False}
        if study.decision and study.decision.threshold is not None:
            anew["decision.threshold"] = cutoff
    for dropped in dict.fromkeys([(), *((name,) for name in drivers), tuple(drivers)]):
        if (dropped or score) and set(features) - {*score, *dropped}:
            name: dict[str, Any] = {"drop": list(dropped)} if dropped else {"refit": True}
            yield Variant(name, _uncorrected(changed(study, anew), [*score, *dropped]))


def present(study: Study, protected: Sequence[str]) -> Study:
    """The uncorrected study, a search's baseline. An existing score is only calibrated overall."""
    if not study.data.score:
        return _uncorrected(study, [])
    return changed(_uncorrected(study, protected), {"model.refine": False})


def _groups(study: Study) -> list[str]:
    declared = study.transformation
    return list(getattr(declared, "by", declared.columns) or study.cohorts.columns[:1])


def _uncorrected(study: Study, hidden: Sequence[str]) -> Study:
    ignored = [name for name in study.cohort_columns if name in study.data.ignore]
    blind = list(dict.fromkeys([*study.model.blind, *ignored, *hidden]))
    monotone = {name: way for name, way in study.model.monotone.items() if name not in blind}
    keys = {"transformation": {"kind": "identity"}, "model.blind": blind}
    return changed(study, keys | {"model.monotone": monotone})
