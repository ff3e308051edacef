"""Decisions worked out a row at a time, with none of the product's code."""

import numpy as np


def chance_of_selection(score, weight, *, threshold=None, share=None, select="highest"):
    """Each row's chance of being selected, and the cut-off."""
    sign = 1 if select == "highest" else -1
    if threshold is not None:
        return (sign * score >= sign * threshold).astype(float), threshold
    chance, places = np.zeros(len(score)), share * weight.sum()
    for value in sorted(set(score), key=lambda value: -sign * value):
        tied = score == value
        chance[tied] = min(places / weight[tied].sum(), 1)
        places -= weight[tied].sum()
        if places <= 1e-9:
            break
    return chance, value


def figures(inside, chance, baseline, weight, favourable, value):
    """The figures of the rows that are `inside` a group."""
    weight = inside * weight / weight.mean()
    return {
        "rows": inside.sum(),
        "selected": weight @ chance,
        "selection_rate": weight @ chance / weight.sum(),
        "gained": weight @ np.maximum(chance - baseline, 0),
        "lost": weight @ np.maximum(baseline - chance, 0),
        "unfavourable": weight @ (chance * ~favourable),
        "value": weight @ (chance * value),
        "value_change": weight @ ((chance - baseline) * value),
    }
