"""Fairlearn and OxonFair at their strongest. This runs in an environment without betterworld.

    python parity_peers.py CASE...

Each CASE is a folder that benchmarks/cases.py wrote, whose first cohort column has two groups.
Each test row's chance of selection and the fit's processor time go to METHOD.npz. Every method
stands on LightGBM, stopped early. The post-processors set their thresholds on out-of-fold scores
of all the training rows, and then use a model that was fitted to them all. They share those fits,
so only ExponentiatedGradient's time is comparable.
"""

import json
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from oxonfair import FairPredictor
from oxonfair import group_metrics as metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_predict

_FITTED = {}


def wanted(y, group):
    """The impact ratio to ask for: 0.9 or, if the outcomes meet that already, one that binds."""
    rates = y.groupby(group).mean()
    return 0.9 if rates.min() / rates.max() < 0.9 else 0.995


def trees(x, y, watched):
    """An unfitted classifier, with as many trees as early stopping chose."""
    settings = {"learning_rate": 0.05, "verbose": -1, "n_jobs": 1}
    tried = lightgbm.LGBMClassifier(n_estimators=5_000, **settings).fit(
        x[~watched],
        y[~watched],
        eval_set=[(x[watched], y[watched])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lightgbm.LGBMClassifier(n_estimators=tried.best_iteration_, **settings)


def probabilities(x, y, watched, test):
    """Both classes' probabilities: out of fold for the training rows, and for the test rows."""
    if (key := (x.shape, np.asarray(y).tobytes())) not in _FITTED:
        model = trees(x, y, watched)
        known = cross_val_predict(model, x, y, method="predict_proba")
        _FITTED[key] = known, model.fit(x, y).predict_proba(test)
    return _FITTED[key]


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own answer."""

    def fit(self, x, y):
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, x):
        return np.asarray(x)


def gradient(x, y, group, watched, test, test_group):
    """Its bound holds each group against everyone, and is set to give the ratio between them."""
    lower = np.mean(group == y.groupby(group).mean().idxmin())
    mean = 1 - lower + lower * wanted(y, group)
    bound = max(wanted(y, group) / mean, mean)
    constraint = DemographicParity(ratio_bound=bound, ratio_bound_slack=0.0)
    model = ExponentiatedGradient(trees(x, y, watched), constraint)
    return model.fit(x, y, sensitive_features=group)._pmf_predict(test)[:, 1]


def thresholds(x, y, group, watched, test, test_group):
    known, new = probabilities(x, y, watched, test)
    model = ThresholdOptimizer(estimator=Given(), predict_method="predict_proba")
    model.fit(known, y, sensitive_features=group)
    return model._pmf_predict(new, sensitive_features=test_group)[:, 1]


def oxonfair(x, y, group, watched, test, test_group, blind=False):
    """Blind, it infers the groups, and searches by its most thorough pathway."""
    known, new = probabilities(x, y, watched, test)
    options = {}
    if blind:
        inferred = probabilities(x, group, watched, test)
        known, new = np.hstack([known, inferred[0]]), np.hstack([new, inferred[1]])
        options = {"inferred_groups": lambda rows: rows[:, 2:].copy(), "use_fast": "hybrid"}
    rows = {"data": known, "target": y.to_numpy(), "groups": group}
    model = FairPredictor(lambda rows: rows[:, :2].copy(), rows, **options)
    model.fit(metrics.accuracy, metrics.disparate_impact, wanted(y, group))
    return np.asarray(model.predict({"data": new, "target": None, "groups": test_group}), float)


METHODS = {
    "ExponentiatedGradient": gradient,
    "ExponentiatedGradient, blind": gradient,
    "ThresholdOptimizer": thresholds,
    "OxonFair": oxonfair,
    "OxonFair, blind": partial(oxonfair, blind=True),
}


def run(folder):
    task = json.loads((folder / "task.json").read_text())
    people, protected = pd.read_parquet(folder / "people.parquet"), task["cohorts"][0]
    for name in people[task["features"]].select_dtypes(exclude="number"):
        people[name] = people[name].astype("category")
    group, tested = pd.factorize(people[protected], sort=True)[0], people["split"] == "test"
    train = people[~tested].reset_index(drop=True)
    for name, method in METHODS.items():
        if not (saved := folder / f"{name}.npz").exists():
            read = [c for c in task["features"] if c != protected or "blind" not in name]
            # LightGBM refuses some characters in a column's name.
            x = people[read].set_axis(range(len(read)), axis=1).add_prefix("x")
            known = x[~tested].reset_index(drop=True), train["outcome"], group[~tested]
            started = time.process_time()
            selected = method(*known, train["fifth"], x[tested], group[tested])
            seconds = time.process_time() - started
            np.savez(saved, selected=selected, seconds=seconds)
            print(f"{folder.name}: {name} took {seconds:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in sys.argv[1:]:
        run(Path(case))
