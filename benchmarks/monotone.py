"""`model.monotone`: log loss on Taiwan credit beside peers with the same constraints, and the
guarantee for every kind, start and choice of `blind`.

python -m benchmarks.monotone [FOLDER]    # with taiwan-credit.csv.gz; needs interpret-core
"""

import sys
import time
from collections import defaultdict
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np

from benchmarks.reasons import TAIWAN_WAYS, taiwan
from betterworld.sklearn import BetterWorldClassifier
from tests.model import test_monotone as cases
from tests.pipeline import train

CODES = ["SEX", "EDUCATION", "MARRIAGE"]


def ours(ways, people, y, later):
    model = BetterWorldClassifier(cohorts=CODES, categorical=CODES, monotone=ways)
    return model.fit(people, y).predict_proba(later)[:, 1]


def signs(people):
    return [{"up": 1, "down": -1}.get(TAIWAN_WAYS.get(name), 0) for name in people.columns]


def tuned_lightgbm(people, y, later):
    """Its size and its number of trees are chosen by cross-validation, and it fits all rows."""
    rows = partial(
        lightgbm.Dataset,
        people.to_numpy(),
        y,
        feature_name=people.columns,
        categorical_feature=CODES,
    )
    shared = {"objective": "binary", "learning_rate": 0.04, "feature_fraction": 0.7, "verbose": -1}
    shared |= {"monotone_constraints": signs(people), "monotone_constraints_method": "intermediate"}
    tried = []
    for leaves in (8, 24):
        settings = shared | {"num_leaves": leaves, "min_data_in_leaf": 40, "num_threads": 1}
        stop = lightgbm.early_stopping(30, verbose=False)
        losses = lightgbm.cv(settings, rows(), 2_000, nfold=4, callbacks=[stop])[
            "valid binary_logloss-mean"
        ]
        tried.append((losses[-1], len(losses), settings))
    _, trees, settings = min(tried, key=lambda one: one[0])
    return lightgbm.train(settings, rows(), trees).predict(later.to_numpy())


def boosting_machine(people, y, later):
    from interpret.glassbox import ExplainableBoostingClassifier

    types = ["nominal" if name in CODES else "continuous" for name in people.columns]
    model = ExplainableBoostingClassifier(
        feature_types=types, monotone_constraints=signs(people), n_jobs=1
    )
    return model.fit(people.to_numpy(), y).predict_proba(later.to_numpy())[:, 1]


METHODS = {
    "betterworld": partial(ours, TAIWAN_WAYS),
    "betterworld, unconstrained": partial(ours, {}),
    "LightGBM": tuned_lightgbm,
    "InterpretML": boosting_machine,
}


def compare(folder, folds=4):
    """Every row is tested once. The margin is that of a 95% interval of the paired difference."""
    table, keys = taiwan(folder)
    people, y = (
        table.drop("ID", keys["data"]["outcome"]),
        1 - table[keys["data"]["outcome"]].to_numpy(),
    )
    fold, losses = np.random.default_rng(0).permutation(len(y)) % folds, defaultdict(list)
    print("| Method | Log loss | 1,000 × (ours − it) | Seconds a fit |\n|---|---|---|---|")
    for name, method in METHODS.items():
        started = time.process_time()
        for test in (fold == place for place in range(folds)):
            p = method(people.filter(~test), y[~test], people.filter(test))
            losses[name] += list(-np.log(np.where(y[test], p, 1 - p)))
        seconds = (time.process_time() - started) / folds
        gap = 1_000 * np.subtract(losses["betterworld"], losses[name])
        print(
            f"| {name} | {np.mean(losses[name]):.4f} | {gap.mean():+.1f} ± "
            f"{1.96 * gap.std() / len(y) ** 0.5:.1f} | {seconds:.0f} |",
            flush=True,
        )


def guarantee():
    worst = []
    for seed, ((kind, blind), start) in enumerate(product(cases.CASES, cases.STARTS), 100):
        keys = cases.keys(table := cases.world(seed, 6_000), kind, blind=blind, **start)
        with TemporaryDirectory() as folder:
            run = train(keys, folder, audited=False)
            worst.append(cases.worst_of(run, table[:100], keys["model"]["monotone"]))
    print(f"The largest move against a constraint, in {len(worst)} models: {max(worst):.1g}")


if __name__ == "__main__":
    guarantee()
    if sys.argv[1:]:
        compare(sys.argv[1])
