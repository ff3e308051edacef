"""A scikit-learn estimator. It needs the `sklearn` extra, and never starts Prefect."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.flows.pipeline import Pipeline, Runner
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from betterworld.tables.frames import as_polars
from betterworld.tasks.finished import warnings_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
except ModuleNotFoundError:
    raise ImportError('This needs scikit-learn. Install betterworld\'s "sklearn" extra.') from None

__all__ = ["BetterWorldClassifier"]

_OUTCOME, _WEIGHT = "y (the target)", "sample_weight (the argument)"


class BetterWorldClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Probabilities that are multicalibrated to the world that `transformation` declares.

    `transformation` has the keys of a study's `[transformation]`, and defaults to the identity.
    `cohorts` is `cohorts.columns`, `score_column` is `data.score`, and `random_state` is `seed`.
    The others are the study keys of the same name. `favourable` defaults to the greater class.

    Every row is used for training, and nothing is audited. The columns of a plain array are
    called "x0", "x1" and so on. After `fit`, `scorer_` is what `betterworld.load` would give.
    """

    def __init__(
        self,
        transformation: Mapping[str, Any] | None = None,
        *,
        cohorts: Sequence[str] = (),
        depth: int = 2,
        named: Mapping[str, str] | None = None,
        score_column: str | None = None,
        categorical: Sequence[str] = (),
        blind: Sequence[str] = (),
        favourable: Any = None,
        alpha: float = 0.05,
        gamma: float = 0.01,
        beta: float = 0.05,
        random_state: int = 0,
    ) -> None:
        self.transformation = transformation
        self.cohorts = cohorts
        self.depth = depth
        self.named = named
        self.score_column = score_column
        self.categorical = categorical
        self.blind = blind
        self.favourable = favourable
        self.alpha = alpha
        self.gamma = gamma
        self.beta = beta
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Raises `NotLearnableError` if the transformation cannot be learned from outcomes."""
        check_consistent_length(X, y, sample_weight)
        people, y = _frame(X), column_or_1d(y, warn=True)
        classes = np.unique(y)
        good = classes[-1] if self.favourable is None else self.favourable
        if len(classes) != 2 or good not in classes.tolist():
            raise InputError(
                f"y has {len(classes):,} different values. It must have two, of which "
                "`favourable`, if given, is one."
            )
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        table = people.hstack([pl.Series(_OUTCOME, y == good), pl.Series(_WEIGHT, weight)])
        with TemporaryDirectory(prefix="betterworld-") as folder:
            table.write_parquet(path := Path(folder) / "X.parquet", compression="lz4")
            work = Workspace(Path(folder))
            pipeline = Pipeline(Runner(work), self._study(path))
            pipeline.require_learnable()
            self.scorer_ = Scorer(read_model(partial(work.read, pipeline.fit)))
        for warning in warnings_of(pipeline.stages.values()):
            warnings.warn(warning, BetterworldWarning, stacklevel=2)
        self.classes_, self.favourable_, self.n_features_in_ = classes, good, people.width
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(people.columns, object)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The better-world probability of each of `classes_`."""
        check_is_fitted(self)
        people = _frame(X)
        if not hasattr(X, "columns") and people.width != self.n_features_in_:
            raise InputError(f"X has {people.width} columns, but had {self.n_features_in_} in fit.")
        score = self.scorer_.score(people)["better_world_score"].to_numpy()[:, None]
        return np.where(self.classes_ == self.favourable_, score, 1 - score)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that is likelier in the better world."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _study(self, path: Path) -> Study:
        roles = {"outcome": _OUTCOME, "weight": _WEIGHT, "score": self.score_column}
        study = load_study(
            {
                "seed": self.random_state or 0,
                "data": {"path": str(path), "categorical": self.categorical, **roles},
                "transformation": self.transformation or {"kind": "identity"},
                "cohorts": {
                    "columns": self.cohorts,
                    "depth": self.depth,
                    "named": self.named or {},
                },
                "calibration": {"alpha": self.alpha, "gamma": self.gamma, "beta": self.beta},
                "model": {"blind": self.blind},
            }
        )
        # A study file cannot ask for this, since a run must have rows to audit.
        return study.model_copy(update={"data": study.data.model_copy(update={"holdout": 0.0})})


def _frame(X: Any) -> pl.DataFrame:
    if hasattr(X, "columns"):
        return as_polars(X)
    array = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    if array.ndim != 2:
        raise InputError("X must be a data frame, or an array with a row for each person.")
    return as_polars({f"x{place}": line.tolist() for place, line in enumerate(array.T)})
