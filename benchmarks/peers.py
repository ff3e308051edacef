"""The peers, each as its users run it. This runs in an environment of its own, without betterworld.

    python peers.py CASE...

Each CASE is a folder that benchmarks/cases.py wrote. For each method that its task.json lists and
that has no result yet, the test rows' predictions and the fit's processor time go to METHOD.npz.
"""

import json
import logging
import sys
import time
import warnings
from itertools import combinations
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from mcgrad.methods import MCGrad
from scipy import sparse
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

EXISTING_SCORES = {
    "logistic": lambda: LogisticRegression(max_iter=1_000),
    "bayes": GaussianNB,
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def boosted(train, task, score):
    """LightGBM, stopped early on a fifth of the rows."""
    features, outcome, watched = train[task["features"]], train["outcome"], train["fifth"]
    grown = lightgbm.Dataset(features[~watched], outcome[~watched])
    booster = lightgbm.train(
        {"objective": "binary", "learning_rate": 0.05, "verbose": -1},
        grown,
        5_000,
        [lightgbm.Dataset(features[watched], outcome[watched], reference=grown)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lambda people: booster.predict(people[task["features"]])


def cat(train, task, score):
    """CatBoost with its defaults, stopped early on the same fifth."""
    text = _categorical(train, task["features"])

    def pool(people, **more):
        features = people[task["features"]].astype(dict.fromkeys(text, object))
        return catboost.Pool(features.fillna(dict.fromkeys(text, "")), cat_features=text, **more)

    grown, watched = (
        pool(rows, label=rows["outcome"])
        for rows in (train[~train["fifth"]], train[train["fifth"]])
    )
    model = catboost.CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=1)
    model.fit(grown, eval_set=watched, early_stopping_rounds=50)
    return lambda people: model.predict_proba(pool(people))[:, 1]


def pairs(train, task, score):
    """Logistic regression with a dummy for each cohort, beside the score's logit or else the
    features. Cross-validation chooses its penalty."""
    families = [list(f) for size in (1, 2) for f in combinations(task["bands"], size)]
    cohorts = OneHotEncoder(handle_unknown="ignore")
    plain = None if score else _encoder(train, task["features"]).fit(train)

    def names(people):
        return np.column_stack(
            [people[f].to_numpy() @ 1_000 ** np.arange(len(f)) for f in families]
        )

    def design(people):
        # On a large scale, the logit is all but free of the penalty.
        rest = (
            10 * logit(people[[score]].clip(1e-6, 1 - 1e-6)) if score else plain.transform(people)
        )
        return sparse.hstack([cohorts.transform(names(people)), sparse.csr_array(rest)], "csr")

    cohorts.fit(names(train))
    model = LogisticRegressionCV(Cs=np.geomspace(0.003, 3, 7), cv=3, scoring="neg_log_loss")
    model.fit(design(train), train["outcome"])
    return lambda people: model.predict_proba(design(people))[:, 1]


def mcgrad(train, task, score, columns="features"):
    """MCGrad with its defaults, given every feature."""
    text = _categorical(train, task[columns])
    roles = {
        "prediction_column_name": score,
        "categorical_feature_column_names": text,
        "numerical_feature_column_names": [c for c in task[columns] if c not in text],
    }

    def plain(people):
        return people.astype(dict.fromkeys(text, object))

    model = MCGrad().fit(plain(train), label_column_name="outcome", **roles)
    return lambda people: model.predict(plain(people), **roles)


def mcgrad_cohorts(train, task, score):
    """MCGrad, given the cohort columns alone."""
    return mcgrad(train, task, score, "cohorts")


def patching(train, task, start, alpha=0.05, gamma=0.01):
    """Hébert-Johnson et al. (2018): move each cell off by over α to its mean, and repeat."""
    families = [f for size in range(3) for f in combinations(task["bands"], size)]
    levels = round(1 / alpha)

    def cohorts(people):
        for family in families:
            sizes = train[list(family)].max() + 2
            codes = people[list(family)].clip(upper=sizes - 1, axis=1).to_numpy(np.int64)
            yield codes @ np.cumprod([1, *sizes])[:-1]

    def cells(cohort, score):
        return cohort * levels + np.minimum(score * levels, levels - 1).astype(np.int64)

    score, outcome, patches = train[start].to_numpy(), train["outcome"].to_numpy(), []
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
        score, members = people[start].to_numpy(), list(cohorts(people))
        for place, shift in patches:
            score = (
                score + np.append(shift, 0)[cells(members[place], score).clip(max=len(shift))]
            ).clip(0, 1)
        return score

    return predict


METHODS = {m.__name__: m for m in (boosted, cat, pairs, mcgrad, mcgrad_cohorts, patching)}


def _categorical(people, columns):
    return [name for name in columns if not pd.api.types.is_numeric_dtype(people[name])]


def _encoder(people, columns):
    text = _categorical(people, columns)
    dummies = OneHotEncoder(handle_unknown="ignore", min_frequency=10, sparse_output=False)
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer((dummies, text), (scaled, [c for c in columns if c not in text]))


def run(folder):
    """Fit the existing scores to the earlier rows, and then each method to the training rows."""
    task = json.loads((folder / "task.json").read_text())
    people = pd.read_parquet(folder / "people.parquet")
    earlier, training, testing = (people["split"] == name for name in ("earlier", "train", "test"))
    for name in _categorical(people, task["features"]):
        values = pd.CategoricalDtype(sorted(people[name][~testing].dropna().unique()))
        people[name] = people[name].where(people[name].isin(values.categories)).astype(values)
    for score in task["scores"]:
        if not (saved := folder / f"{score}.npy").exists():
            model = make_pipeline(_encoder(people, task["features"]), EXISTING_SCORES[score]())
            model.fit(people[earlier], people["outcome"][earlier])
            np.save(saved, model.predict_proba(people)[:, 1])
        people[score] = np.load(saved)
    for method, score in task["methods"]:
        if not (saved := folder / f"{method}-{score or 'features'}.npz").exists():
            train, started = people[training].reset_index(drop=True), time.process_time()
            predict = METHODS[method](train, task, score)
            seconds = time.process_time() - started
            np.savez(saved, score=predict(people[testing].reset_index(drop=True)), seconds=seconds)
            print(f"{folder.name}: {saved.stem} took {seconds:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for case in sys.argv[1:]:
        run(Path(case))
