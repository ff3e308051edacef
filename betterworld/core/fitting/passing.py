"""Summarise the people who just pass a decision, as the baseline for adverse-action reasons."""

from collections.abc import Mapping, Sequence

import numpy as np

from betterworld.core.decisions.rule import Rule
from betterworld.core.fitting.examples import Examples, sample
from betterworld.core.model import Model
from betterworld.core.model.adverse import JustPassing
from betterworld.core.model.references import FEWEST_PEOPLE, References

_JUST_PASSING = 0.1
_MORE_VALUES = 1_000_000


def just_passing(
    model: Model,
    applicants: Examples,
    rule: Rule,
    wordings: Mapping[str, Sequence[str]],
    protected: tuple[str, ...],
    seed: int,
) -> JustPassing | None:
    """Summarise those whom the decision rule only just selects. None if the sample is too small."""
    some = sample(applicants, model.columns, 5_000 + _MORE_VALUES // (len(model.columns) + 1), seed)
    assert some.better_score is not None
    position = rule.positions(model.patched(some.people, some.better_score))
    queue = np.argsort(position, kind="stable")
    if rule.threshold is not None:
        given = model.real.given
        least = given.threshold(rule.threshold, rule.select) if given else rule.threshold
        selected = position[queue] <= rule.positions(np.array([least]))
    else:
        selected = np.cumsum(some.weight[queue]) <= (rule.share or 0) * some.weight.sum()
    # Each person counts once, by whichever of their rows comes first in the table.
    once = np.isin(queue, np.unique(some.person, return_index=True)[1])
    queue, passing = queue[once], int(selected[once].sum())
    if len(queue) < FEWEST_PEOPLE or not model.columns:
        return None
    count = max(round(_JUST_PASSING * min(len(queue), 3 * passing)), FEWEST_PEOPLE)
    rows = queue[max(passing - count, 0) :][:count]
    wording_of = {n: w for w, names in wordings.items() for n in names if n not in protected}
    reasons: dict[str, tuple[str, ...]] = {}
    for name in dict.fromkeys([*(n for n in wording_of if n in model.columns), *model.columns]):
        wording = wording_of.get(name, name)
        reasons[wording] = (*reasons.get(wording, ()), name)
    references = References.of(some.people[rows], some.weight[rows])
    return JustPassing(reasons, protected, references, rule.select)
