"""Gradient-boosted trees, by LightGBM, which is imported only when a model has some."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # which imports scipy.sparse only when that is first used

from betterworld.core.arrays import Floats, Ints
from betterworld.core.model.features import Matrix

if TYPE_CHECKING:
    import lightgbm

_EXPLAINED_AT_ONCE = 2_000


@dataclass(frozen=True)
class Forest:
    """A set of trees, whose predictions add up."""

    trees: str
    """LightGBM's own text format."""

    def predict(self, matrix: Matrix) -> Floats:
        if not matrix.shape[1]:
            return np.zeros(0)
        # Callers work on several parts at once, which is a better use of the threads.
        moves = self._booster.predict(matrix.T, raw_score=True, num_threads=1)
        return np.asarray(moves, np.float64)

    def contributions(self, matrix: Matrix) -> tuple[float, Floats]:
        """The mean prediction in training, and each feature's contribution to each row's.

        Along a row's path, each split is credited with the change that it makes to the mean
        (Saabas 2014). That costs about one prediction, where Shapley values cost hundreds.
        """
        mean, first_leaf, by_leaf = self._paths
        steps = np.zeros(matrix.shape)
        for start in range(0, matrix.shape[1], _EXPLAINED_AT_ONCE):
            rows = slice(start, start + _EXPLAINED_AT_ONCE)
            found = self._booster.predict(matrix[:, rows].T, pred_leaf=True, num_threads=1)
            leaves = (first_leaf + np.asarray(found)).ravel()
            reached = np.ones(len(leaves)), leaves, np.arange(0, len(leaves) + 1, len(first_leaf))
            shape = len(leaves) // len(first_leaf), by_leaf.shape[0]
            steps[:, rows] = (scipy.sparse.csr_array(reached, shape) @ by_leaf).toarray().T
        return mean, steps

    def entries(self, key: str) -> list[list[str]]:
        """Read one field from LightGBM's model text, as a list of values for each tree."""
        return [line.split() for line in re.findall(rf"\n{key}=(.*)", self.trees)]

    @cached_property
    def _paths(self) -> tuple[float, Ints, "scipy.sparse.csr_array"]:
        """The mean prediction, each tree's first line in a table, and that table: for each leaf,
        what each feature added on the way to it."""
        means, tables = [], []
        for tree in self._booster.dump_model()["tree_info"]:
            by_leaf = np.zeros((tree["num_leaves"], self._booster.num_feature()))
            means.append(_credit(tree["tree_structure"], by_leaf)[0])
            tables.append(scipy.sparse.csr_array(by_leaf))
        first_leaf = np.cumsum([0, *(table.shape[0] for table in tables[:-1])])
        return sum(means), first_leaf, scipy.sparse.csr_array(scipy.sparse.vstack(tables))

    @cached_property
    def _booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)


def _credit(node: dict[str, Any], by_leaf: Floats) -> tuple[float, int, list[int]]:
    """Credit the splits under a node. Returns its mean, its training rows and its leaves."""
    if "leaf_value" in node:
        return node["leaf_value"], max(node.get("leaf_count", 1), 1), [node.get("leaf_index", 0)]
    sides = [_credit(node[side], by_leaf) for side in ("left_child", "right_child")]
    rows = sum(count for _, count, _ in sides)
    mean = sum(value * count for value, count, _ in sides) / rows
    for value, _, leaves in sides:
        by_leaf[leaves, node["split_feature"]] += value - mean
    return mean, rows, sides[0][2] + sides[1][2]
