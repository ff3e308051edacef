"""The peers, each by its best route. This runs in an environment of its own, without betterworld.

    python peers.py FOLDER METHOD

FOLDER holds train.parquet, test.parquet and task.json. The real-world predictions for the test
rows go to METHOD.npy, and the seconds spent fitting are printed. The caller applies the
transformation afterwards, which suits all three peers better than fractional labels would.
"""

import json
import logging
import sys
import time
from itertools import combinations
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd


def boosted(train, task):
    """LightGBM, stopped early on a fifth of the rows."""
    watched = np.arange(len(train)) % 5 == 0
    features, outcome = train[task["features"]], train["outcome"]
    grown = lightgbm.Dataset(features[~watched], outcome[~watched])
    booster = lightgbm.train(
        {"objective": "binary", "learning_rate": 0.05, "verbose": -1},
        grown,
        5_000,
        [lightgbm.Dataset(features[watched], outcome[watched], reference=grown)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lambda people: booster.predict(people[task["features"]])


def mcgrad(train, task):
    from mcgrad.methods import MCGrad

    columns = task["cohorts"]
    roles = {
        "prediction_column_name": "old_score",
        "categorical_feature_column_names": columns,
    }

    def plain(people):
        return people.astype(dict.fromkeys(columns, object))

    model = MCGrad().fit(plain(train), label_column_name="outcome", **roles)
    return lambda people: model.predict(plain(people), **roles)


def patching(train, task, alpha=0.05, gamma=0.01):
    """Hébert-Johnson et al. (2018): move each cell off by over α to its mean, and repeat."""
    families = [f for size in range(3) for f in combinations(task["cohorts"], size)]
    levels = round(1 / alpha)

    def cohorts(people):
        for family in families:
            cohort = np.zeros(len(people), np.int64)
            for name in family:
                cohort = (
                    cohort * len(people[name].cat.categories) + people[name].cat.codes.to_numpy()
                )
            yield cohort

    def cells(cohort, score):
        return cohort * levels + np.minimum(score * levels, levels - 1).astype(np.int64)

    score, outcome, patches = train["old_score"].to_numpy(), train["outcome"].to_numpy(), []
    members = list(cohorts(train))
    for _ in range(100):
        before = len(patches)
        for place, cohort in enumerate(members):
            cell = cells(cohort, score)
            size = np.bincount(cell, minlength=(cohort.max() + 1) * levels)
            error = np.bincount(cell, outcome - score, len(size)) / np.maximum(size, 1)
            cohort_size = np.repeat(np.bincount(cohort), levels)
            tested = (cohort_size >= gamma * len(train)) & (size >= alpha * cohort_size)
            if (shift := error * (tested & (np.abs(error) > alpha))).any():
                patches.append((place, shift))
                score = (score + shift[cell]).clip(0, 1)
        if len(patches) == before:
            break

    def predict(people):
        score, members = people["old_score"].to_numpy(), list(cohorts(people))
        for place, shift in patches:
            score = (
                score + np.append(shift, 0)[cells(members[place], score).clip(max=len(shift))]
            ).clip(0, 1)
        return score

    return predict


METHODS = {method.__name__: method for method in (boosted, mcgrad, patching)}


def main(folder, method):
    logging.disable(logging.WARNING)
    task = json.loads((folder / "task.json").read_text())
    train, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
    for name in task["features"]:
        if not pd.api.types.is_numeric_dtype(train[name]):
            values = pd.CategoricalDtype(sorted(train[name].dropna().unique()))
            train[name], test[name] = (
                t[name].where(t[name].isin(values.categories)).astype(values) for t in (train, test)
            )
    if method == "mcgrad":
        import mcgrad.methods  # noqa: F401  (not part of the time to fit)
    started = time.perf_counter()
    predict = METHODS[method](train, task)
    seconds = time.perf_counter() - started
    np.save(folder / f"{method}.npy", predict(test))
    print(seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
