"""A blank in a number that training had no blanks in is a typical value, to the whole model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import betterworld
from betterworld import BetterworldWarning
from tests.pipeline import train

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOME = pl.int_range(pl.len()) % 10 == 0


def people(rows, seed):
    random = np.random.default_rng(seed)
    age, income = random.integers(18, 80, rows), random.lognormal(10, 1, rows)
    joined, debt = random.integers(15_000, 19_000, rows), random.normal(size=rows)
    unknown = random.random(rows) < 0.2
    logit = np.where((age < 24) & (income < 30_000), -3, 1) + (joined > 18_000) - 2 * unknown
    return pl.DataFrame(
        {
            "age": age,
            "income": income,
            "joined": pl.Series(joined).cast(pl.Date),
            "debt": pl.Series(np.where(unknown, np.nan, debt)).fill_nan(None),
            "repaid": random.random(rows) < expit(logit),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    keys = {
        "data": {"path": people(3_000, 0), "outcome": "repaid"},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["age"], "named": {"older": "age > 40"}},
    }
    return betterworld.load(train(keys, tmp_path_factory.mktemp("run")).folder / "model")


@pytest.mark.parametrize("name", ["age", "income", "joined"])
def test_a_blank_is_scored_and_explained_as_the_median(name, model):
    new, median = people(300, 1), dict(model._model.typical)[name]
    # The median of 2,400 rows has a standard error of 1% in rank.
    assert (people(3_000, 0)[name].to_physical() <= median).mean() == pytest.approx(0.5, abs=0.04)
    with pytest.warns(BetterworldWarning, match=f'"{name}".* 30 .*scored as a typical value'):
        blank = model.score(new.with_columns(pl.when(~SOME).then(name).name.keep()), explain=True)
    typical = pl.when(~SOME).then(name).otherwise(pl.lit(median).cast(new[name].dtype))
    assert_frame_equal(blank, model.score(new.with_columns(typical), explain=True))


def test_blanks_that_training_held_keep_their_own_meaning(model):
    new = people(1_000, 2)
    score, unknown = model.score(new)["real_world_score"], new["debt"].is_null()
    assert score.filter(unknown).mean() < score.filter(~unknown).mean() - 0.3


@pytest.mark.parametrize("old", ["format-1/models/trees", "format-2/models/blend"])
@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_an_earlier_model_takes_its_typical_values_from_its_own_parts(old):
    rows = pl.read_parquet((FIXTURES / old).with_name("rows.parquet"))
    model = betterworld.load(FIXTURES / old / "model")
    typical = dict(model._model.typical)["x"]
    assert rows["x"].quantile(0.3) < typical < rows["x"].quantile(0.7)
    blank = model.score(rows.with_columns(x=None), allow_changed=["x"])
    assert_frame_equal(blank, model.score(rows.with_columns(x=typical)))
