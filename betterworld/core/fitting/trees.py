"""Grow gradient-boosted trees with LightGBM."""

from typing import TYPE_CHECKING, Any

import numpy as np

from betterworld.core.arrays import Floats, Mask
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.trees import Forest

if TYPE_CHECKING:
    import lightgbm


_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbose": -1, "seed": 0}
_ROWS_FOR_THREADS = 200_000
"""Below this, threads gain little, and lose badly when something else is using the cores."""


def boost(
    features: tuple[Feature, ...],
    matrix: Matrix,
    label: Floats,
    weight: Floats,
    start: Floats,
    watched: Mask,
) -> Forest | None:
    """Trees that improve on the logits `start`, stopped by the `watched` rows. None if none do."""
    import lightgbm

    def dataset(rows: Mask, **more: Any) -> lightgbm.Dataset:
        columns = np.compress(rows, matrix, axis=1).T
        return lightgbm.Dataset(
            columns, label[rows], weight=weight[rows], init_score=start[rows], **more
        )

    if not (weight[watched].any() and weight[~watched].any() and features):
        return None
    rows = len(label)
    settings = {
        # "binary" would read a fractional label as 1.
        "objective": "cross_entropy",
        # More rows support more detail. Larger steps keep the number of trees from growing too.
        "learning_rate": float(np.interp(np.log10(rows), [4, 5, 6.5], [0.06, 0.1, 0.25])),
        "num_leaves": int(np.interp(np.log10(rows), [3, 5, 6.5], [6, 24, 63])),
        "min_data_in_leaf": 20,
        "lambda_l2": 10,
        "cat_l2": 30,
        "feature_fraction": 0.8,
        "num_threads": 0 if rows >= _ROWS_FOR_THREADS else 1,
        **_REPEATABLE,
    }
    trained = dataset(~watched, categorical_feature=_categorical(features))
    stopping = lightgbm.early_stopping(15, verbose=False)
    booster = lightgbm.train(
        settings, trained, 1_000, [dataset(watched, reference=trained)], callbacks=[stopping]
    )
    losses = np.logaddexp(0, start[watched]) - label[watched] * start[watched]
    before = np.average(losses, weights=weight[watched])
    # One unit of log likelihood is what a single parameter's worth of luck can give.
    gain = (before - booster.best_score["valid_0"]["cross_entropy"]) * weight[watched].sum()
    return _forest(booster) if gain > 1 else None


def imitate(features: tuple[Feature, ...], matrix: Matrix, target: Floats) -> Forest:
    """Trees that reproduce a function of the features. It has no noise, so nothing is held back."""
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


def _categorical(features: tuple[Feature, ...]) -> list[int]:
    return [place for place, feature in enumerate(features) if feature.categories]


def _forest(booster: "lightgbm.Booster") -> Forest:
    # What follows the trees records settings such as the thread count, and is never read back.
    trees, end, _ = booster.model_to_string().partition("end of trees\n")
    return Forest(trees + end)
