"""Drivers: how much each feature contributes to the gaps between groups' mean scores.

They are read off a smooth surrogate of the stored scores. So a score from elsewhere is split as
our own is, and no row goes through a model again.
"""

from collections.abc import Collection
from math import ceil

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

from betterworld.core.arrays import Floats, ratio, sums_by
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.headline import Impact
from betterworld.core.decisions.table import Comparison
from betterworld.core.fitting.smooth import fit_smooth
from betterworld.core.holdout import Scored
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.reasons import shared_out
from betterworld.core.proxies import WeightedRows

_MOST_ROWS, _MOST_VALUES, _FITTED_ROWS = 50_000, 2_000_000, 3_000
_ROW_WEIGHT = 30.0
"""A score has none of an outcome's noise, so each row counts as many and little is shrunk."""
_ROUNDING = 1e-9
_MOST_DRIVERS, _LEAST_SHARE = 3, 0.1


def driver_table(
    rows: Scored, start: Floats, features: tuple[Feature, ...], comparison: Comparison
) -> pl.DataFrame:
    """Split groups' gaps in mean score by feature. `start` is the score before any adjustment."""
    every = ceil(len(rows) / min(_MOST_ROWS, _MOST_VALUES / (len(features) + 1)))
    rows, start = rows.filter(np.arange(len(rows)) % every == 0), start[::every]
    parts = _surrogate_parts(features, rows.people, start)
    parts["(unexplained)"] = start - sum(parts.values())
    parts["(calibration)"] = rows.real_score - start
    parts["(correction)"] = rows.score - rows.real_score
    accuracy = [_accuracy(rows, part) for part in parts.values()]

    split, found = WeightedRows.of(comparison.proxies, rows.people), []
    people = rows.people[split.source].with_columns(**split.groups)
    terms = [1 / rows.person_rows, rows.weight, *(rows.weight * part for part in parts.values())]
    for attribute in comparison.attributes:
        if len(attribute.strata) > 1 or attribute.least_share:
            continue
        names, group = attribute.groups.names, attribute.groups.assign(people) + 1
        sizes, mass, *sums = (
            sums_by(group, term[split.source] * split.share, len(names) + 1)[1:] for term in terms
        )
        means, is_large = ratio(np.array(sums), mass), sizes >= FEW_PEOPLE
        merit = means[:-1].sum(axis=0) * (1 if comparison.rule.select == "highest" else -1)
        controls = np.flatnonzero(is_large & attribute.controls(comparison.reference))
        for top in sorted(controls, key=lambda place: -merit[place])[:1]:
            for place in np.flatnonzero(is_large):
                about = attribute.strata[0], names[place], names[top]
                gaps = zip(parts, means[:, place] - means[:, top], accuracy, strict=True)
                found += [(*about, *one) for one in sorted(gaps, key=lambda one: -abs(one[1]))]
    types = dict.fromkeys(["attribute", "group", "reference", "feature"], str)
    table = pl.DataFrame(found, types | {"gap": float, "accuracy": float}, orient="row")
    return table.filter(pl.col("gap").abs() > _ROUNDING)


def main_drivers(drivers: pl.DataFrame, lowest: Impact, features: Collection[str]) -> list[str]:
    """Up to three of `features` that each explain 10% or more of the least selected group's gap."""
    own = drivers.filter(attribute=lowest.attribute, group=lowest.group)
    carries = pl.col("gap") / pl.col("gap").sum() >= _LEAST_SHARE
    return own.filter(carries, pl.col("feature").is_in(features))["feature"][
        :_MOST_DRIVERS
    ].to_list()


def _surrogate_parts(
    features: tuple[Feature, ...], people: pl.DataFrame, score: Floats
) -> dict[str, Floats]:
    """What each feature adds to each row's score, as a probability, by a smooth surrogate model."""
    if not features:
        return {}
    every = ceil(len(score) / _FITTED_ROWS)
    matrix, label = matrix_of(features, people.gather_every(every)), score[::every]
    # Sums in a threaded BLAS round differently with the number of threads.
    with threadpool_limits(1, "blas"):
        smooth, _ = fit_smooth(features, matrix, label, np.full(len(label), _ROW_WEIGHT), False)
    surrogate = LearnedScore(features, smooth, None)
    split = shared_out(surrogate, people, expit(surrogate.logits(people)[0]))
    return dict(zip(split.features, split.moved.T, strict=True))


def _accuracy(rows: Scored, part: Floats) -> float | None:
    """The rise in Brier score when one additive component of the score is set to its mean."""
    weight = rows.weight if rows.observed is None else rows.weight * rows.observed
    if np.sum((weight > 0) / rows.person_rows) < FEW_PEOPLE:
        return None
    without = (rows.score - part + np.average(part, weights=rows.weight)).clip(0, 1)
    rise = (without - rows.real_outcome) ** 2 - (rows.score - rows.real_outcome) ** 2
    return float(np.average(rise, weights=weight))
