"""Narrow the intervals of selection figures by measuring how correlated a person's rows are."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.audit.dependence import Clusters, discount_at
from betterworld.core.decisions.candidates import Candidates, OverAll
from betterworld.core.decisions.cutoffs import Cutoff
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.sums import standing_of
from betterworld.core.randomness import uniform

_MOST_ROWS = 50_000


def interval_discounts(
    over_all: OverAll, rule: Rule, cutoffs: Mapping[str, Cutoff], sizes: Sequence[int], rows: float
) -> dict[str, list[Floats]]:
    """By score and attribute, measured over worst-case variance of each group's selection rate and
    changes in number and value, as three rows. `sizes` counts the groups, with everyone first."""
    sampled = over_all(partial(_sampled, rule, cutoffs, _MOST_ROWS / rows))
    numbers, (person, *groups) = (np.hstack(arrays) for arrays in zip(*sampled, strict=True))
    person_rows, weight, value, *selections = numbers
    measure, found = partial(_of_means, Clusters(person, person_rows, weight)), {}
    for score, selected in zip(cutoffs, selections, strict=True):
        swapped = selected - selections[0]
        figures = selected, swapped, swapped * value
        each = [measure(*one, figures) for one in zip([0 * person, *groups], sizes, strict=True)]
        # None is below everyone's, since a small group can look independent by chance.
        found[score] = [np.maximum(own, np.where(each[0] > 0, each[0], 1)) for own in each]
    return found


def _sampled(
    rule: Rule, cutoffs: Mapping[str, Cutoff], share: float, batch: Candidates
) -> list[tuple[Floats, Ints]]:
    """Sample this share of a batch's people: their weights, values, selections, ids and groups."""
    kept = uniform(person := np.asarray(batch.person), 0, "repeats") < share
    selected = (standing_of(rule, score, cutoff, batch)[0] for score, cutoff in cutoffs.items())
    numbers = np.stack([batch.person_rows, batch.weight, batch.value, *selected])
    return [(numbers[:, kept], np.stack([person, *batch.groups])[:, kept])]


def _of_means(rows: Clusters, group: Ints, groups: int, figures: Sequence[Floats]) -> Floats:
    """For each figure, its group means' cluster-robust variance as a share of the worst case."""
    found, slot = [], group + 1  # UNSEEN is -1.
    for values in figures:
        mean = ratio(sums_by(slot, rows.weight * values, 0), sums_by(slot, rows.weight, 0))
        discounts = rows.discounts(group, (values - mean[slot]).round(12))
        found.append(discount_at(discounts, "variance", np.arange(groups)))
    return np.array(found)
