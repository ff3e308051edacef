"""The scikit-learn estimator."""

import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import betterworld
from benchmarks import worlds
from betterworld.sklearn import BetterWorldClassifier

PEOPLE = worlds.population("pairwise", 6_000)
X, Y = PEOPLE.drop("outcome", "truth", "old_score"), PEOPLE["outcome"].to_numpy()
PARITY = {"kind": "statistical_parity", "by": ["gender"]}


def test_pandas_polars_a_clone_and_a_pickle_all_give_the_same_probabilities():
    first = BetterWorldClassifier(PARITY, favourable=1, cohorts=["tenure"]).fit(X, Y)
    second = clone(first).fit(X.to_pandas(), Y)
    third = pickle.loads(pickle.dumps(first))
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X.to_pandas()))
    assert np.array_equal(first.predict_proba(X), third.predict_proba(X))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_in_a_pipeline_it_brings_the_groups_to_parity(library):
    scaling = make_column_transformer(
        (StandardScaler(), ["m0", "m1"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform=library)
    parity = BetterWorldClassifier({"kind": "statistical_parity", "by": ["sector"]}, favourable=1)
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


def test_fitted_on_a_frame_it_takes_the_frames_array_with_the_usual_warning():
    frame = X[:1_000].to_pandas().assign(owner=Y[1_000:2_000] == 1)
    frame.loc[::7, "sector"] = np.nan
    for some in (frame, frame[["m0", "m1", "owner"]].astype({"m0": "float32"})):
        fitted = BetterWorldClassifier().fit(some, Y[:1_000])
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            assert np.array_equal(fitted.predict_proba(some.to_numpy()), fitted.predict_proba(some))


def test_it_refuses_a_broken_column_unless_that_is_allowed():
    fitted = BetterWorldClassifier().fit(X[:1_000], Y[:1_000])
    changed = X[:100].with_columns(pl.col("m0") * 100)
    with pytest.raises(betterworld.InputError, match='"m0" is larger'):
        fitted.predict(changed)
    with pytest.warns(betterworld.BetterworldWarning, match='"m0" is larger'):
        assert len(fitted.set_params(allow_changed=["m0"]).predict(changed)) == 100


def test_it_refuses_what_cannot_be_learned_and_stays_unfitted():
    estimator = BetterWorldClassifier({"kind": "capped_boost", "amount": 0.2}, favourable=1)
    with pytest.raises(betterworld.NotLearnableError):
        estimator.fit(X, Y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_transformation_needs_the_favourable_class():
    with pytest.raises(betterworld.InputError, match="favourable='bad' or favourable='good'"):
        BetterWorldClassifier(PARITY).fit(X, np.where(Y, "good", "bad"))


def test_it_never_imports_prefect():
    program = """
import sys, numpy
from betterworld.sklearn import BetterWorldClassifier
x = numpy.random.default_rng(0).random((200, 2))
BetterWorldClassifier().fit(x, x[:, 0] > 0.5).predict(x)
sys.exit("prefect" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


SMALL, SMALL_Y = X.head(300), Y[:300]


def test_groups_reach_the_partition_and_are_not_needed_to_predict():
    twice, y = pl.concat([SMALL, SMALL]), np.tile(SMALL_Y, 2)
    person = np.tile(np.arange(300), 2)

    def scores(**arguments):
        with warnings.catch_warnings(action="ignore"):
            return BetterWorldClassifier().fit(twice, y, **arguments).predict_proba(SMALL)

    assert np.array_equal(scores(groups=person), scores(groups=pd.Series(person)))
    assert not np.array_equal(scores(groups=person), scores())


def test_a_random_state_object_seeds_it():
    first, second = (
        BetterWorldClassifier(random_state=np.random.RandomState(3)).fit(SMALL, SMALL_Y)
        for _ in range(2)
    )
    assert np.array_equal(first.predict_proba(SMALL), second.predict_proba(SMALL))


@pytest.mark.parametrize(
    ("keys", "arguments", "message"),
    [
        ({"cohorts": ["nope"]}, {}, r'^X has no column "nope" \(for cohorts\)'),
        ({"categorical": ["nope"]}, {}, '^categorical lists "nope"'),
        ({"score_column": "nope"}, {}, r"\(for score_column\)"),
        ({"alpha": 2}, {}, "^alpha: "),
        ({"random_state": -1}, {}, "^random_state: "),
        ({}, {"sample_weight": -np.ones(300)}, "^sample_weight is negative or missing in 300"),
        ({}, {"y": pd.Series(["yes", "no", None] * 100)}, "^y has no value.* in 100 rows"),
        ({}, {"y": pl.Series(["yes", "no", None] * 100)}, "^y has no value.* in 100 rows"),
        ({}, {"y": ["yes", "yes", np.nan] * 100}, "^y has no value.* in 100 rows"),
        ({}, {"groups": np.zeros(300)}, "one person's.*Check groups"),
        ({}, {"y": np.arange(300) % 5}, "must be yes or no.*y > 0"),
    ],
)
def test_its_errors_name_its_own_arguments(keys, arguments, message):
    with pytest.raises(betterworld.InputError, match=message) as refusal:
        BetterWorldClassifier(**keys).fit(SMALL, **{"y": SMALL_Y, **arguments})
    assert not re.search(r"data\.\w|\(the ", str(refusal.value))


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks_but_for_the_exception_that_the_manual_lists():
    results = check_estimator(BetterWorldClassifier(), on_fail=None)
    assert {result["check_name"] for result in results if result["status"] == "failed"} == {
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    }
