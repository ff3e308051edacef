"""Fit a prediction of each person's group from their other columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.drift.skill import Predictions, auc
from betterworld.core.fitting.examples import Batch, Examples, is_watched, sample
from betterworld.core.fitting.smooth import fit_smooth
from betterworld.core.fitting.trees import Booster
from betterworld.core.groups import Groups
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.membership import GroupPredictor
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.reasons import contributions
from betterworld.core.model.typical import filled, typical_values
from betterworld.core.proxies import Proxy, memberships

MOST_ROWS = 100_000
_EXPLAINED_ROWS, _CARRIERS = 2_000, 3


@dataclass(frozen=True)
class MembershipSpec:
    """Which groups to predict, and from which features."""

    groups: Groups
    predicted: Ints
    """The places of those groups, with the largest first."""
    features: tuple[Feature, ...]
    seed: int
    proxies: tuple[Proxy, ...] = ()

    def fit(self, examples: Examples) -> GroupPredictor:
        """Fit a logistic model plus boosted trees for being in each group but the largest."""
        features, names = self.features, self.groups.names
        columns = [*self.groups.columns, *(feature.column for feature in features)]
        columns += [name for proxy in self.proxies for name in proxy.reads]
        some = sample(examples, columns, MOST_ROWS, self.seed)
        typical, watched = typical_values(features, some.people), is_watched(some.person, self.seed)
        matrix = matrix_of(features, filled(some.people, typical))
        chances, others = memberships(self.groups, self.proxies, some.people).tocsc(), {}
        for place in self.predicted[1:]:
            label = chances[:, [place]].toarray()[:, 0]
            weight = replace(some, label=label).evidence
            smooth, forest = fit_smooth(features, matrix, label, weight, False)[0], None
            if watched.any():
                booster = Booster(features, matrix, label, weight, watched)
                forest = booster.grow(smooth.logit(matrix), "residual")[0]
            others[names[place]] = LearnedScore(features, smooth, forest, typical=typical)
        return GroupPredictor(names[self.predicted[0]], others)


def evidence_of(
    predictor: GroupPredictor, some: Batch, actual: Mask, predicted: Floats
) -> dict[str, Any]:
    """Report the group predictor's mean AUC, and the columns that contribute most to it.

    `actual` and `predicted` have a column for each group. The predictions are out of fold.
    """
    areas = [
        auc(Predictions(some.person, some.person, some.weight, member * 1.0, chance))[0]
        for member, chance in zip(actual.T, predicted.T, strict=True)
    ]
    people = some.people.gather_every(max(len(actual) // _EXPLAINED_ROWS, 1))
    moves = sum(contributions(score, people)[1].std(axis=0) for score in predictor.others.values())
    most = np.argsort(-np.asarray(moves), kind="stable")[:_CARRIERS]
    shares = ratio(np.asarray(moves), np.sum(moves))[most]
    carriers = [predictor.columns[place] for place in most]
    return {"auc": np.mean(areas), "columns": carriers, "share": shares.sum()}
