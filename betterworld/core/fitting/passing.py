"""Find the people who just pass a decision, and store what adverse reasons need of them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from betterworld.core.decisions.rule import Rule
from betterworld.core.fitting.examples import Batch
from betterworld.core.model import Model
from betterworld.core.model.adverse import JustPassing, Reason
from betterworld.core.model.references import FEWEST_PEOPLE, References

_MARGIN = 0.1
"""The share of everyone that counts as just passing."""


def just_passing(
    model: Model, some: Batch, rule: Rule, reasons: tuple[Reason, ...], exact: frozenset[str]
) -> JustPassing | None:
    """Summarise the last people in the sample whom the rule selects. None if it is too small."""
    position = rule.positions(model.predict(some.people).better)
    queue = np.argsort(position, kind="stable")
    if rule.threshold is not None:
        selected = position[queue] <= rule.positions(np.array([rule.threshold]))
    else:
        selected = np.cumsum(some.weight[queue]) <= (rule.share or 0) * some.weight.sum()
    # Each person counts once, by whichever of their rows comes first in the table.
    once = np.isin(queue, np.unique(some.person, return_index=True)[1])
    queue, passing = queue[once], int(selected[once].sum())
    if len(queue) < FEWEST_PEOPLE:
        return None
    count = max(round(_MARGIN * min(len(queue), 3 * passing)), FEWEST_PEOPLE)
    rows = queue[max(passing - count, 0) :][:count]
    references = References.of(some.people[rows], some.weight[rows], exact)
    return JustPassing(reasons, references, rule.select)


def gathered(
    columns: Sequence[str], wordings: Mapping[str, Sequence[str]], protected: Collection[str]
) -> tuple[Reason, ...]:
    """Put each column under its wording, or its own name if it has none or is protected."""
    wording_of = {name: wording for wording, names in wordings.items() for name in names}
    under: dict[tuple[str, bool], list[str]] = {}
    for name in dict.fromkeys([*(name for name in wording_of if name in columns), *columns]):
        is_protected = name in protected
        wording = name if is_protected else wording_of.get(name, name)
        under.setdefault((wording, is_protected), []).append(name)
    return tuple(Reason(wording, tuple(names), mark) for (wording, mark), names in under.items())
