"""How often an audit by five folds makes a claim that is false for the model that ships.

python -m benchmarks.folds [--draws N] [--overfit-draws N] [--tables FOLDER]

The certificate's worlds become tables for the whole pipeline, with their score as `data.score`.
The pipeline does not overfit much, so recipes that do are cross-fitted here and given to the audit.
A shipped model's true errors are those on fresh people from its world.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from scipy.special import expit

import betterworld
from benchmarks.cases import STUDIES
from betterworld.core.audit.calibration import Standard, WorldAudit
from betterworld.core.audit.certificate import fold_gaps
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.transformations.anchored import line_through
from betterworld.flows.frame_input import plain_study
from betterworld.flows.pipeline import Pipeline, train
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.store.model_files import read_model
from betterworld.store.scratch import local_workspace
from tests.audit.known_errors import ALPHA, BETA, COHORTS, LEVELS, WORLDS, people, true_errors
from tests.audit.scored import coins, scored

FOLDS, SIZES, POPULATION = 5, (2_000, 20_000), 50_000
PARITY = {"kind": "statistical_parity", "by": ["group"]}
CORRECTIONS = {
    "anchored": {"kind": "odds_ratio", "ratio": 3, "anchored": True},
    "learned from a small reference": PARITY | {"reference": {"group": 3}},
    "learned with weights": PARITY | {"reference": {"group": 3}},
    "learned, with near ties": PARITY,
}


def false_claims(cohorts, population, truth):
    """Whether each kind of claim in the table `cohorts` is false of a scored population."""
    average, tolerance = true_errors(population, truth)
    known = {"cohort": COHORTS.names[: len(average)], "average": average, "tolerance": tolerance}
    return cohorts.join(pl.DataFrame(known), "cohort").select(
        (pl.col("certified") & (pl.col("average") > ALPHA)).any(),
        (pl.col("off") & (pl.max_horizontal("average", "tolerance") <= ALPHA)).any(),
        (pl.col("error_at_most") < pl.col("average")).any(),
        (pl.col("error_at_least") > pl.col("average")).any(),
        (pl.col("alpha_certified") < pl.col("tolerance")).any(),
        (pl.col("alpha_refuted") > pl.col("tolerance")).any(),
        pl.col("certified").any().alias("some cohort certified"),
    )


def drawn(name, rng, rows, whole=False):
    """A table from one of the certificate's worlds. If `whole`, nobody is left unsampled, and each
    row has its `truth`."""
    pieces = []
    while (before := sum(map(len, pieces))) < rows:
        batch, truth, *population = WORLDS[name](rng)
        batch = population[0] if whole and population else batch
        piece = batch.people.with_columns(
            id=batch.person + before, w=batch.weight, old=batch.real_score, good=batch.real_outcome
        )
        pieces.append(piece.with_columns(truth=truth) if whole else piece)
    table = pl.concat(pieces).head(rows)
    weighted = name == "learned with weights"
    return table.with_columns(w=rng.lognormal(0, 1, rows)) if weighted else table


def by_pipeline(name, population, rng, rows):
    data = {"outcome": "good", "favourable": 1, "score": "old", "score_is": "favourable"}
    data |= {"id": "id", "weight": "w", "features": ["group"], "categorical": ["group"]}
    study = {
        "seed": int(rng.integers(2**31)),
        "data": data | {"path": drawn(name, rng, rows), "folds": FOLDS},
        "transformation": CORRECTIONS.get(name, {"kind": "identity"}),
        "cohorts": {"columns": ["group"]},
        "calibration": {"alpha": ALPHA, "beta": BETA},
    }
    with plain_study(study) as keys, local_workspace(None) as work:
        pipeline = Pipeline(Runner(work), load_study(keys))
        pipeline.ingest()
        pipeline.check()
        pipeline.partition()
        model = read_model(partial(work.read, train(pipeline))).model
        pipeline.scores()
        cohorts = work.table(pipeline.audit(diagnostics=()), "audit/cohorts.parquet")
    scores = model.predict(population)
    score, anchor = scores.better, scores.real
    truth = population["truth"].to_numpy()
    if name == "anchored":  # The shipped model's own anchor defines its world.
        real = (population["old"] + 0.055 * (1 + 2 * population["old"])).to_numpy()
        truth = line_through(anchor, 3 * anchor / (1 + 2 * anchor), real)
    fresh = scored(population.select("group"), score, truth, weight=population["w"].to_numpy())
    return false_claims(cohorts.filter(world="better"), fresh, truth)


def table_of_means(rows_a_mean, x, y):
    """Memorise the rate in each of many bands of a column that tells nothing."""
    bands = round(len(y) / rows_a_mean)

    def band(x):
        return (x[:, -1] * bands).astype(int)

    rate = (np.bincount(band(x), y, bands) + 0.5) / (np.bincount(band(x), minlength=bands) + 1)
    return lambda x: rate[band(x)]


def unstopped_trees(x, y):
    keys = {"objective": "binary", "min_data_in_leaf": 2, "learning_rate": 0.4, "verbose": -1}
    return lightgbm.train(keys | {"num_threads": 1}, lightgbm.Dataset(x, y), 25).predict


OVERFIT = {
    "a mean for every 60 rows": partial(table_of_means, 60),
    "a mean for every 5 rows": partial(table_of_means, 5),
    "trees that are never stopped": unstopped_trees,
}


def by_recipe(recipe, rng, rows):
    x, fold = rng.random((rows + POPULATION, 4)), np.arange(rows) % FOLDS
    truth = expit(2 * x[:, 0] - 1)
    (x, fresh), y, score = np.split(x, [rows]), coins(rng, truth[:rows]), np.zeros(rows)
    for k in range(FOLDS):
        score[fold == k] = recipe(x[fold != k], y[fold != k])(x[fold == k])
    batch, shipped = scored(people(rng, rows), score, y), recipe(x, y)
    sums, gaps = (
        CohortSums.of(batch, COHORTS, LEVELS),
        fold_gaps(batch, shipped(x), COHORTS, LEVELS),
    )
    standard = Standard(ALPHA, 0.01, BETA, folds=FOLDS, gaps=gaps)
    cohorts = WorldAudit(sums, COHORTS.names, LEVELS, standard, "better").tables()["cohorts"]
    population = scored(people(rng, len(fresh)), truth[rows:], truth[rows:])
    return false_claims(cohorts, replace(population, score=shipped(fresh)), truth[rows:])


def simulate(name, one_draw, draws):
    for rows in SIZES if draws else ():
        each = (one_draw(np.random.default_rng([rows, draw]), rows) for draw in range(draws))
        try:
            counts = pl.concat(each).sum().row(0, named=True)
        except betterworld.InputError as refusal:
            counts = f"refused: {refusal}"
        print(f"{name}, {rows:,} rows, {draws} draws: {counts}", flush=True)


def real_tables(folder):
    """Cohorts certified and judged, with a holdout and with folds."""
    demo = Path(str(files("betterworld.data"))) / "adult.toml"
    for path in demo, *(STUDIES / f"{name}.toml" for name in ("students", "german") if folder):
        keys = load_study(path).model_dump(exclude_unset=True)
        if path != demo:
            keys["data"]["path"] = str(folder / Path(keys["data"]["path"]).name)
        for folds in None, FOLDS:
            tables = betterworld.fit(keys | {"data": keys["data"] | {"folds": folds}}).tables
            summary, everyone = (tables[n].row(0, named=True) for n in ("summary", "cohorts"))
            print(
                f"{path.stem}, folds = {folds}: {summary['cohorts_certified']} of "
                f"{summary['cohorts_judged']} certified; the interval for everyone's bias is "
                f"{everyone['upper'] - everyone['lower']:.3f} wide",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--overfit-draws", type=int, default=100)
    parser.add_argument("--tables", type=Path, help="the folder of benchmarks.compare's tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", betterworld.BetterworldWarning)
    real_tables(arguments.tables)
    print(f"Draws with a false claim of each kind. β allows {BETA:.0%}.")
    for name, recipe in OVERFIT.items():
        simulate(name, partial(by_recipe, recipe), arguments.overfit_draws)
    # The jackknife is for custom learners; as a table, its world is the small reference's.
    for name in (name for name in WORLDS if "jackknife" not in name):
        population = drawn(name, np.random.default_rng(0), POPULATION, whole=True)
        simulate(name, partial(by_pipeline, name, population), arguments.draws)
