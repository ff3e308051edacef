"""A scikit-learn estimator. It needs the `sklearn` extra, and never starts Prefect."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.errors import BetterworldWarning, InputError, counted
from betterworld.core.findings import Finding
from betterworld.core.score_direction import ScoreIs
from betterworld.core.templates import filled
from betterworld.findings import refusal_of, template_of
from betterworld.flows.pipeline import Pipeline, train
from betterworld.flows.runner import Runner
from betterworld.schemas.handles import LearnStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.model_files import read_model
from betterworld.store.scratch import local_workspace
from betterworld.tables.frames import as_frame, index_named, storable
from betterworld.tasks.row_checks import restating_columns

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
except ModuleNotFoundError:
    raise ImportError('This needs scikit-learn. Install betterworld\'s "sklearn" extra.') from None

__all__ = ["BetterWorldClassifier"]

_OUTCOME, _WEIGHT, _ID = "y (the target)", "sample_weight (the argument)", "groups (the argument)"
_TOY_ROWS = 300
"""A table this small only gets warnings: scikit-learn's own checks fit separable classes."""
_IDENTITY = {"kind": "identity"}
_OWN_COLUMNS = {_OUTCOME: "y", _WEIGHT: "sample_weight", _ID: "groups"}
_TERMS = {
    'Weight column "{subject}"': "sample_weight",
    "0 in every row": "zero in every row",
    "Remove data.weight": "Leave it out",
    "The outcome": "y",
    "Leave out": "Drop from X",
    "{title}": "X",
    "the table": "X",
    "list it in data.ignore": "drop it from X",
    'set data.score_scale = "points"': "leave score_column unset",
    "name it in data.features": "shuffle the rows and rescale it",
    "list them in data.missing": "make them NaN",
    "List a date that stands for no value in data.missing": "Blank any that stands for no value",
    " or list it in data.missing": "",
    ", or set data.date_format": "",
    ', or set data.date_format, like "%d/%m/%y"': "",
    "data.features": "X",
    "data.score": "score_column",
    "data.weight": "sample_weight",
    "data.id": "groups",
    "cohorts.columns": "cohorts",
    "[transformation]": "transformation",
    "seed": "random_state",
}
"""The estimator's words for the terms in messages, besides arguments that have their key's name."""


@dataclass(repr=False, eq=False)
class BetterWorldClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier multicalibrated to outcomes as corrected by `transformation`.

    `transformation` has the keys of a study's `[transformation]`, and defaults to the identity.
    `cohorts` is `cohorts.columns`, `score_column` is `data.score`, and `random_state` is `seed`.
    The others are the study keys of the same name. `favourable` is the class that is good for the
    person, and is required with any transformation but the identity.

    `decision` has the keys of `[decision]`, which selection parity needs. `predict` ignores it.
    `allow_changed` names columns that may be unlike training's when predicting.

    Every row is used for training, and nothing is audited. The columns of a plain array are
    called "x0", "x1" and so on, unless it was fitted on a frame. After `fit`, `scorer_` is what
    `betterworld.load` would give.
    """

    # The defaults also serve an estimator that was pickled before it had an argument.
    transformation: Mapping[str, Any] | None = None
    _: KW_ONLY
    cohorts: Sequence[str] = ()
    depth: int = 2
    named: Mapping[str, str] | None = None
    score_column: str | None = None
    score_is: ScoreIs | None = None
    categorical: Sequence[str] = ()
    blind: Sequence[str] = ()
    refine: bool = False
    decision: Mapping[str, Any] | None = None
    monotone: Mapping[str, str] | None = None
    favourable: Any = None
    expected_leaks: Sequence[str] = ()
    allow_changed: Sequence[str] = ()
    alpha: float = 0.05
    gamma: float = 0.01
    beta: float = 0.05
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. `groups` names each row's person, so that their rows stay together.

        Raises `NotLearnableError` if the transformation cannot be learned from outcomes.
        """
        people = storable(_frame(X))
        y, classes = _labels(y)
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if weight.ndim != 1:
            raise InputError("sample_weight must have one number for each row.")
        check_consistent_length(people, y, weight, groups)
        corrects = self.transformation not in (None, {}, _IDENTITY)
        if corrects and self.favourable is None:
            choices = " or ".join(f"favourable={value!r}" for value in classes.tolist())
            raise InputError(
                "favourable is required with a transformation, which could otherwise run "
                f"backwards. Give the class that is good for the person: {choices}."
            )
        good = classes[-1] if self.favourable is None else self.favourable
        if good not in classes.tolist():
            raise InputError(
                f"favourable is {good!r}, which y never holds. Give one of its classes."
            )
        ours = [pl.Series(_OUTCOME, y == good), pl.Series(_WEIGHT, weight)]
        if groups is not None:
            ours.append(_people(groups))
        with _own_errors(), index_named(X):
            self.scorer_, cautions = self._trained(people.hstack(ours))
        for warning in cautions:
            warnings.warn(warning, BetterworldWarning, stacklevel=2)
        self.classes_, self.favourable_, self.n_features_in_ = classes, good, people.width
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(people.columns, object)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict the corrected (better-world) probability of each of `classes_`."""
        check_is_fitted(self)
        people = _frame(X)
        if not hasattr(X, "columns") and people.width != self.n_features_in_:
            raise InputError(
                f"X has {people.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            name = type(self).__name__
            message = (
                f"X does not have valid feature names, but {name} was fitted with feature names"
            )
            warnings.warn(message, UserWarning, stacklevel=2)
            people.columns = self.feature_names_in_.tolist()
        with _own_errors():
            scores = self.scorer_.score(people, allow_changed=self.allow_changed)
        score = scores["better_world_score"].to_numpy()[:, None]
        return np.where(self.classes_ == self.favourable_, score, 1 - score)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class with the higher corrected (better-world) probability."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _trained(self, table: pl.DataFrame) -> tuple[Scorer, Sequence[str]]:
        with local_workspace(None) as work:
            table.write_parquet(path := work.folder / "X.parquet", compression="lz4")
            pipeline = Pipeline(Runner(work), self._study(path, table.schema))
            outcomes = pipeline.ingest()
            pipeline.check()
            pipeline.require_learnable()
            pipeline.partition(holdout=0)
            saved = read_model(partial(work.read, train(pipeline)))
            read = [name for name in saved.kinds if name not in pipeline.study.gate.expected_leaks]
            leaks = restating_columns(work, outcomes, read, pipeline.study.seed)
        # What a run is held back for is refused here, where no gate follows.
        faults = [*pipeline.stages[LearnStage].failures]
        faults += [Finding.of("outcome_leaks", leaks[0], columns=leaks)] if leaks else []
        if faults and table.height > _TOY_ROWS:
            raise refusal_of(
                faults[0], column=next(iter(faults[0].figures.get("columns", ())), None)
            )
        found = (f for f in (*pipeline.stages.findings, *faults) if f.severity != "note")
        cautions = list(dict.fromkeys(_in_own_terms(*template_of(f)) for f in found))
        # Only `fit` is told who each row is, so scoring must not ask.
        return Scorer(saved.model_copy(update={"id": None})), cautions

    def _study(self, path: Path, schema: pl.Schema) -> Study:
        person = _ID if _ID in schema else None
        # A model that only calibrates a score has no use for a column that cannot be read.
        unreadable = [name for name, dtype in schema.items() if dtype == pl.Binary]
        ignore = unreadable if self.score_column and not self.refine else []
        roles = {"outcome": _OUTCOME, "weight": _WEIGHT, "score": self.score_column, "id": person}
        seed = 0 if self.random_state is None else self.random_state
        return load_study(
            {
                "seed": seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
                "data": {
                    "path": str(path),
                    "favourable": True,
                    "categorical": self.categorical,
                    "ignore": ignore,
                    **roles,
                    **({"score_is": self.score_is} if self.score_is else {}),
                },
                "transformation": self.transformation or _IDENTITY,
                "decision": self.decision,
                "cohorts": {
                    "columns": self.cohorts,
                    "depth": self.depth,
                    "named": self.named or {},
                },
                "calibration": {"alpha": self.alpha, "gamma": self.gamma, "beta": self.beta},
                "model": {
                    "blind": self.blind,
                    "refine": self.refine,
                    "monotone": self.monotone or {},
                },
                "gate": {"expected_leaks": self.expected_leaks},
            }
        )


def _frame(X: Any) -> Any:
    if hasattr(X, "columns"):
        return as_frame(X)
    array = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    if array.ndim != 2:
        raise InputError(
            "X must be a data frame, or an array with a row for each person. Reshape your data."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give X real numbers.")
    if not array.shape[1]:
        raise InputError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    lines = array.T.tolist()
    if array.dtype == object:
        # pandas marks a gap with NaN even among text.
        lines = [[None if _is_gap(value) else value for value in line] for line in lines]
    return as_frame({f"x{place}": line for place, line in enumerate(lines)})


def _labels(given: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Validate `y` as binary, with scikit-learn's error wording. Returns it and its two classes."""
    y = column_or_1d(given, warn=True)
    # In a list of text, numpy would have made a gap the word "nan".
    suspects = np.asarray(given, object).ravel() if y.dtype.kind in "OU" else y[y != y]
    if gaps := sum(map(_is_gap, suspects)):
        raise InputError(f"y has no value, or NaN, in {counted(gaps, 'row')}. Remove those rows.")
    try:
        classes = np.unique(y)
    except TypeError:
        raise InputError("y mixes text with numbers. Give it one type of value.") from None
    if len(classes) < 2:
        raise InputError(f"y has {len(classes)} class(es), but learning needs rows of two.")
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y is {type_of_target(classes.tolist())}, "
            f"with {len(classes):,} different values, but must be yes or no. Compare it with a "
            "threshold, as in y > 0."
        )
    return y, classes


def _is_gap(value: Any) -> bool:
    """Whether this is None, NaN, or pandas' NA, which is not even unequal to itself."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _people(groups: Any) -> pl.Series:
    """Convert `groups`, a pandas series or any array-like, into a column of person ids."""
    table = (
        groups.to_frame(_ID)
        if hasattr(groups, "to_frame")
        else {_ID: column_or_1d(groups).tolist()}
    )
    return storable(table).to_series()


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = _in_own_terms(*error.template) if error.template else error.args[0]
        column = None if error.column in _OWN_COLUMNS else error.column
        raise InputError(message, key=error.key, column=column) from error.__cause__


def _in_own_terms(template: str, values: Mapping[str, Any]) -> str:
    """Fill in a message, naming the estimator's arguments in place of study-file keys."""

    def own(value: Any) -> Any:
        if isinstance(value, list):
            return [each for each in value if str(each) not in _OWN_COLUMNS]
        return _OWN_COLUMNS.get(value, value) if isinstance(value, str) else value

    sections = product(Study.model_fields, signature(BetterWorldClassifier).parameters)
    terms = {f"{section}.{name}": name for section, name in sections} | _TERMS
    return filled(template, {name: own(value) for name, value in values.items()}, terms)
