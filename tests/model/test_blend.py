"""Lookups, and the blend of two fits, against known truth."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks import families
from betterworld.core.columns.coders import Categories
from betterworld.core.errors import BetterworldWarning
from betterworld.core.fitting.examples import Batch
from betterworld.core.fitting.lookups import fit_lookups
from betterworld.core.model.features import Feature
from tests.pipeline import train

ROWS = 20_000


def lookups_for(logit_of):
    """The features of each lookup that is found, and the error that they leave in the logit."""
    rng, sizes = np.random.default_rng(0), {"a": 6, "b": 5, "c": 200}
    coded = [Feature(n, Categories(n, tuple(map(str, range(k))))) for n, k in sizes.items()]
    a, b, c = (rng.integers(size, size=ROWS) for size in sizes.values())
    x = rng.normal(size=ROWS)
    logit, matrix = logit_of(rng, a, b, c, x), np.float32([a, b, c, x])
    label = (rng.random(ROWS) < expit(logit)).astype(float)
    found = fit_lookups((*coded, Feature("x")), matrix, label, np.ones(ROWS), np.zeros(ROWS))
    left = logit - sum(lookup.logit(matrix) for lookup in found)
    return [lookup.features for lookup in found], left.std()


def test_noise_gets_no_lookup():
    assert lookups_for(lambda rng, a, b, c, x: 0 * x)[0] == []


def test_many_rare_categories_are_shrunk_as_the_ideal_estimator_would():
    features, error = lookups_for(lambda rng, a, b, c, x: rng.normal(0, 0.3, 200)[c])
    assert features == [[2]]
    # The posterior's own spread, from the prior and 100 rows a category.
    assert error == pytest.approx((1 / 0.3**2 + 100 / 4) ** -0.5, rel=0.15)


def test_slopes_that_cancel_out_over_each_column_are_found():
    def crossed(rng, a, b, c, x):
        slopes = rng.normal(0, 0.3, (6, 5))
        slopes -= slopes.mean(axis=0)
        return (slopes - slopes.mean(axis=1, keepdims=True))[a, b] * x

    features, error = lookups_for(crossed)
    assert features == [[0, 1, 3]]
    # Thirty slopes, each from 667 rows, have a standard error of 0.08.
    assert error < 0.1


@pytest.mark.parametrize(("copies", "effective"), [(True, 2_000), (False, 8_000)])
def test_a_persons_rows_count_for_less_only_as_far_as_their_labels_agree(copies, effective):
    person, label = np.arange(8_000) // 4, np.random.default_rng(0).integers(2, size=8_000)
    label = (label[person] if copies else label).astype(float)
    batch = Batch(pl.DataFrame(), person, np.full(8_000, 4.0), np.full(8_000, 0.1), label)
    assert batch.evidence.sum() == pytest.approx(effective, rel=0.06)


def test_a_small_corrected_groups_scores_still_average_to_its_recorded_rate(tmp_path):
    table = families.population("tree", 10_000, 0).drop("truth")
    table = table.with_columns(team=pl.int_range(pl.len()).clip(0, 1_200).floordiv(100).cast(str))
    keys = {
        "data": {"path": table, "outcome": "outcome", "favourable": 1},
        "transformation": {"kind": "statistical_parity", "by": ["team"]},
    }
    run = train(keys, tmp_path, audited=False)
    trained = table.hstack(run.score(table)).filter(run.table("partition")["split"] == "train")
    means = trained.group_by("team").agg(pl.mean("outcome", "real_world_score"))
    # Shrunk to the overall rate, a group of 75 would be off by its standard error, 0.05.
    assert means["real_world_score"].to_numpy() == pytest.approx(means["outcome"], abs=0.005)


@pytest.mark.parametrize("rows", [24, 400])
@pytest.mark.parametrize("score", [None, "constant", "blunt"])
def test_awkward_columns_and_few_rows_still_give_probabilities(rows, score, tmp_path):
    rng, row = np.random.default_rng(rows), np.arange(rows)
    columns = {
        "constant": np.full(rows, 0.5),
        "blunt": (row % 2).astype(float),
        "mostly_missing": np.where(row == 3, 1.0, np.nan),
        "huge": rng.normal(size=rows) * 1e300,
        "nearly_constant": 1e9 + (row % 3) * 1e-3,
        "kind": rng.choice(["a", "b", None], rows).tolist(),
    }
    table = pl.DataFrame(columns | {"y": row % 4 == 1}, nan_to_null=True)
    keys = {
        "data": {"path": table, "outcome": "y", **({"score": score} if score else {})},
        "transformation": {"kind": "identity"},
        "model": {"refine": True},
    }
    run = train(keys, tmp_path, audited=False)
    # Among 24 rows, a category is too rare for the model to store.
    with pytest.warns(BetterworldWarning, match="held too rarely") if rows == 24 else nullcontext():
        parts = run.score(table, explain=True)
    assert parts["better_world_score"].mean() == pytest.approx(0.25, abs=0.15)
    assert parts["reasons"].explode().struct.field("moved").is_finite().all()
