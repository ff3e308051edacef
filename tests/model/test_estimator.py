"""The scikit-learn estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import betterworld
from benchmarks import worlds
from betterworld.sklearn import BetterWorldClassifier

PEOPLE = worlds.population("pairwise", 6_000)
X, Y = PEOPLE.drop("outcome", "truth", "old_score"), PEOPLE["outcome"].to_numpy()
PARITY = {"kind": "statistical_parity", "by": ["gender"]}


def test_pandas_polars_a_clone_and_a_pickle_all_give_the_same_probabilities():
    first = BetterWorldClassifier(PARITY, cohorts=["tenure"]).fit(X, Y)
    second = clone(first).fit(X.to_pandas(), Y)
    third = pickle.loads(pickle.dumps(first))
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X.to_pandas()))
    assert np.array_equal(first.predict_proba(X), third.predict_proba(X))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_in_a_pipeline_it_brings_the_groups_to_parity(library):
    scaling = make_column_transformer(
        (StandardScaler(), ["m0", "m1"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform=library)
    parity = BetterWorldClassifier({"kind": "statistical_parity", "by": ["sector"]})
    frame = X.to_pandas() if library == "pandas" else X
    score = make_pipeline(scaling, parity).fit(frame, Y).predict_proba(frame)[:, 1]
    before = worlds.rates(PEOPLE, "sector", "outcome")
    after = worlds.rates(PEOPLE.with_columns(score=score), "sector", "score")
    assert np.ptp(list(before.values())) > 0.05
    assert after == pytest.approx(dict.fromkeys(before, max(before.values())), abs=0.015)


def test_cross_validation_finds_it_nearly_as_sharp_as_the_truth():
    estimator = BetterWorldClassifier(cohorts=list(worlds.TRAITS))
    found = cross_val_score(estimator, X.to_pandas(), Y, cv=3, scoring="roc_auc")
    assert found.mean() > roc_auc_score(Y, PEOPLE["truth"]) - 0.05


def test_it_takes_plain_arrays_named_classes_and_either_as_favourable():
    measures, named = X.select("^m.*$").to_numpy(), np.array(["repaid", "written off"])[1 - Y]
    lift = {"kind": "affine", "intercept": 0.5, "slope": 0.5}
    fitted = BetterWorldClassifier(lift, favourable="repaid").fit(measures, named)
    assert fitted.classes_.tolist() == ["repaid", "written off"]
    assert fitted.predict_proba(measures)[:, 0].mean() == pytest.approx(
        0.5 + Y.mean() / 2, abs=0.005
    )
    assert set(fitted.predict(measures)) == {"repaid"}


def test_it_refuses_what_cannot_be_learned_and_stays_unfitted():
    estimator = BetterWorldClassifier({"kind": "capped_boost", "amount": 0.2})
    with pytest.raises(betterworld.NotLearnableError):
        estimator.fit(X, Y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_it_never_imports_prefect():
    program = """
import sys, numpy
from betterworld.sklearn import BetterWorldClassifier
x = numpy.random.default_rng(0).random((200, 2))
BetterWorldClassifier().fit(x, x[:, 0] > 0.5).predict(x)
sys.exit("prefect" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
