"""Fail unless the fit from features keeps over half of its gain on LightGBM.

    python -m benchmarks.gains

It takes about half a minute. The gains were measured over many draws with `benchmarks.compare`.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import polars as pl

from benchmarks import families, worlds
from benchmarks.cases import table_cases
from benchmarks.measures import log_loss
from betterworld.sklearn import BetterWorldClassifier

RATIOS = {
    "sets": (0.72, 0.90),
    "network": (0.93, 0.96),
    "switch": (0.80, 0.81),
    "categories": (0.63, 0.72),
    "skewed": (0.70, 0.70),
    "useless": (0.78, 0.78),
    "bumps": (0.91, 0.84),
    "pairwise": (0.55, 0.76),
    "pockets": (0.52, 0.71),
}
"""In each world, our RMSE and our worst cohort's error as ratios to LightGBM's."""
ADULT = -4.4
"""Our log loss less LightGBM's on Adult, in thousandths."""


def lightgbm_scores(train_rows, test_rows):
    """The benchmarks' LightGBM: its default trees at half its default rate, stopped early."""
    both = pl.concat([train_rows, test_rows]).drop("outcome", "truth", strict=False)
    text = [place for place, kind in enumerate(both.dtypes) if kind == pl.String]
    x = both.with_columns(pl.col(pl.String).rank("dense")).to_numpy()
    x, new, y = x[: len(train_rows)], x[len(train_rows) :], train_rows["outcome"].to_numpy()
    watched = np.arange(len(y)) % 5 == 0
    grown = lightgbm.Dataset(x[~watched], y[~watched], categorical_feature=text)
    booster = lightgbm.train(
        {"objective": "binary", "learning_rate": 0.05, "verbose": -1, "num_threads": 1},
        grown,
        5_000,
        [lightgbm.Dataset(x[watched], y[watched], reference=grown)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return booster.predict(new, num_threads=1)


def our_scores(train_rows, test_rows, cohorts):
    columns = train_rows.drop("outcome", "truth", strict=False).columns
    with warnings.catch_warnings(action="ignore"):  # about categories that training lacked
        estimator = BetterWorldClassifier(cohorts=list(cohorts))
        estimator.fit(train_rows[columns], train_rows["outcome"])
        return estimator.predict_proba(test_rows[columns])[:, 1]


def ratios_to_lightgbm(name):
    """RMSE and the worst cohort's error, in the first draw of one of the small worlds."""
    if name in families.FAMILIES:
        people, cohorts = families.population(name, 60_000, 0), families.COHORTS
    else:
        people, cohorts = worlds.population(name, 60_000).drop("old_score"), worlds.TRAITS
    trained, test = people[10_000:30_000], people[30_000:]
    ours, theirs = (
        worlds.errors(test, score, test["truth"].to_numpy(), cohorts)
        for score in (our_scores(trained, test, cohorts), lightgbm_scores(trained, test))
    )
    return [ours[measure] / theirs[measure] for measure in ("rmse", "worst_cohort")]


def change_on_adult(folder):
    # One draw's spread is half of the gain, so this takes the five that the figure is the mean of.
    changes = []
    for case in table_cases(folder, None, draws=5):
        people = pl.read_parquet(case.folder / "people.parquet").drop("person", "fifth", "^band.*$")
        trained, test = (people.filter(split=name).drop("split") for name in ("train", "test"))
        ours, theirs = (
            log_loss(score, test["outcome"].to_numpy())
            for score in (
                our_scores(trained, test, ["sex", "race", "age"]),
                lightgbm_scores(trained, test),
            )
        )
        changes.append(1_000 * (ours - theirs))
    return np.mean(changes)


def figures_and_limits():
    found = {name: ratios_to_lightgbm(name) for name in RATIOS}
    for name, (rmse, _) in RATIOS.items():
        yield f"RMSE in {name}", found[name][0], (1 + rmse) / 2
    # The worst of a hundred cohorts is mostly chance in any one draw, so it is judged on average.
    ours, measured = (np.mean([pair[1] for pair in each.values()]) for each in (found, RATIOS))
    yield "Worst cohort", ours, (1 + measured) / 2
    with TemporaryDirectory() as folder:
        yield "Log loss on Adult", change_on_adult(Path(folder)), ADULT / 2


def main():
    missed = []
    for name, figure, limit in figures_and_limits():
        print(f"{name:<20} {figure:6.3f}, and must be under {limit:6.3f}")
        if not figure < limit:
            missed.append(name)
    if missed:
        raise SystemExit(f"Over half of the gain is lost: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
