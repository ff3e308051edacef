"""Grow gradient-boosted trees with LightGBM."""

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from betterworld.core.arrays import Floats, Mask
from betterworld.core.columns.codebook import MOST_CATEGORIES
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.predictor import logit
from betterworld.core.model.trees import Forest

if TYPE_CHECKING:
    import lightgbm


Style = Literal["residual", "random", "plain"]
"""The kinds of trees: small ones for what a fit left, ones split at random, and plain ones."""

_MOST_TREES = 500
_PATIENCE = 10
_END = "end of trees\n"
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbose": -1, "seed": 0}
_ROWS_FOR_THREADS = 200_000
"""Below this, threads gain little, and lose badly when something else is using the cores."""


class Booster:
    """Trains LightGBM ensembles on one data set, with early stopping on the `watched` rows.

    With `signs`, no tree falls in a feature whose sign is 1, or rises in one whose sign is −1.
    """

    def __init__(
        self,
        features: tuple[Feature, ...],
        matrix: Matrix,
        label: Floats,
        weight: Floats,
        watched: Mask,
        threads: int = 1,
        signs: Sequence[int] = (),
    ) -> None:
        import lightgbm

        threads = threads if len(label) >= _ROWS_FOR_THREADS else 1
        # LightGBM's default method of constraining is the one without known violations.
        self._settings = {"num_threads": threads, "monotone_constraints": list(signs)}

        def dataset(rows: Mask, **more: Any) -> lightgbm.Dataset:
            columns = np.compress(rows, matrix, axis=1).T
            return lightgbm.Dataset(columns, label[rows], weight=weight[rows], **more)

        self._label, self._weight, self._watched = label[watched], weight[watched], watched
        self._training = dataset(~watched, categorical_feature=_categorical(features))
        self._validation = dataset(watched, reference=self._training)

    def grow(self, start: Floats, style: Style) -> tuple[Forest | None, Floats]:
        """Boost from the logits `start`. Returns the trees (None if no help) and new logits."""
        import lightgbm

        watched = self._watched
        self._training.set_init_score(start[~watched])
        self._validation.set_init_score(start[watched])
        booster = lightgbm.train(
            _settings(len(start), style) | self._settings,
            self._training,
            _MOST_TREES,
            [self._validation],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
            keep_training_booster=True,
        )
        before = self._weight @ (np.logaddexp(0, start[watched]) - self._label * start[watched])
        after = booster.best_score["valid_0"]["cross_entropy"] * self._weight.sum()
        # One unit of log likelihood is what one parameter can gain by chance.
        if before - after <= 1:
            return None, start
        while booster.current_iteration() > booster.best_iteration:
            booster.rollback_one_iter()
        improved = np.empty(len(start))

        def keep(rows: Mask, probabilities: Floats, _: object) -> tuple[str, float, bool]:
            improved[rows] = logit(probabilities)
            return "unused", 0.0, False

        # LightGBM already holds every row's prediction, and shows it only to a metric.
        booster.eval_train(partial(keep, ~watched))
        booster.eval_valid(partial(keep, watched))
        return _forest(booster), improved


def joined(weighted: Sequence[tuple[Forest | None, float]]) -> Forest | None:
    """Merge tree ensembles from one `Booster` into one that predicts their weighted sum."""
    header, trees = "", list[str]()
    for forest, weight in weighted:
        if forest:
            header, *bodies = re.split(r"(?m)^Tree=\d+\n", forest.trees.removesuffix(_END))
            scaled = partial(_scaled, weight)
            trees += [re.sub(r"(?m)(?<=^leaf_value=).*", scaled, body) for body in bodies]
    numbered = "".join(f"Tree={number}\n{tree}" for number, tree in enumerate(trees))
    return Forest(re.sub(r"tree_sizes=.*\n", "", header) + numbered + _END) if trees else None


def imitate(features: tuple[Feature, ...], matrix: Matrix, target: Floats) -> Forest:
    """Fit regression trees to a noise-free function of the features, with no validation rows."""
    import lightgbm

    settings = {
        "objective": "l2",
        "learning_rate": 0.5,
        "num_leaves": 63,
        "max_bin": 1023,
        "min_gain_to_split": 1e-9,
        "min_data_in_leaf": 1,
        "min_data_in_bin": 1,
        "min_data_per_group": 1,
        "cat_smooth": 0,
        "cat_l2": 0,
        "num_threads": 1,
        **_REPEATABLE,
    }
    trained = lightgbm.Dataset(matrix.T, target, categorical_feature=_categorical(features))
    return _forest(lightgbm.train(settings, trained, 40))


def _settings(rows: int, style: Style) -> dict[str, Any]:
    size = np.log10(rows)
    leaves = int(np.interp(size, [3, 5, 6.5], [6, 24, 63]))
    return {
        # "binary" would read a fractional label as 1.
        "objective": "cross_entropy",
        # More rows support more detail. Larger steps keep the number of trees from growing too.
        "learning_rate": float(np.interp(size, [4, 5, 6.5], [0.11, 0.16, 0.3])),
        "num_leaves": {"residual": leaves * 2 // 3, "random": leaves * 2, "plain": leaves}[style],
        "extra_trees": style == "random",
        # A greedy choice among all sets of a column's categories mostly fits noise.
        "max_cat_to_onehot": {"residual": 32, "random": 4, "plain": MOST_CATEGORIES + 2}[style],
        "min_data_in_leaf": 20,
        "lambda_l2": 10,
        "cat_l2": 30,
        "feature_fraction": 0.8,
        **_REPEATABLE,
    }


def _scaled(weight: float, values: re.Match[str]) -> str:
    return " ".join(repr(weight * float(value)) for value in values[0].split())


def _categorical(features: tuple[Feature, ...]) -> list[int]:
    return [place for place, feature in enumerate(features) if feature.categories]


def _forest(booster: "lightgbm.Booster") -> Forest:
    # What follows the trees records settings such as the thread count, and is never read back.
    trees, end, _ = booster.model_to_string().partition(_END)
    return Forest(trees + end)
