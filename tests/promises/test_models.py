"""Every sort of model that a release stored scores as it did, and a later one is not "damaged"."""

import json
import pickle
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = sorted(FIXTURES.glob("format-*/models/*/model"))
FIRST = FIXTURES / "format-1" / "models"

pytestmark = pytest.mark.filterwarnings("ignore:Column .region. has values")


def title(model):
    return f"{model.parents[2].name}-{model.parent.name}"


@pytest.mark.parametrize("model", MODELS, ids=title)
def test_a_frozen_model_gives_its_frozen_scores_and_explanations(model):
    rows = pl.read_parquet(model.parents[1] / "rows.parquet")
    expected = pl.read_parquet(model.with_name("scores.parquet"))
    scores = betterworld.load(model).score(rows, explain=True)
    assert scores.columns[: expected.width] == expected.columns
    # The smooth start works in single precision, which processors may round differently.
    assert_frame_equal(scores.select(expected.columns), expected, rel_tol=0, abs_tol=1e-9)


def test_a_pickled_estimator_gives_its_frozen_scores():
    estimator = pickle.loads((FIRST / "estimator/estimator.pickle").read_bytes())
    rows = pl.read_parquet(FIRST / "rows.parquet").select(*estimator.feature_names_in_)
    expected = pl.read_parquet(FIRST / "estimator/scores.parquet").to_series().to_numpy()
    assert estimator.predict_proba(rows)[:, 1] == pytest.approx(expected, abs=1e-9)


def test_a_pickled_estimator_of_the_second_release_gives_its_frozen_scores():
    folder = FIXTURES / "format-2"
    estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    expected = pl.read_csv(folder / "estimator-scores.csv").to_series().to_numpy()
    scores = estimator.predict_proba(pl.read_csv(folder / "rows.csv"))[:, 1]
    assert scores == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=title)
def test_a_new_pickle_holds_the_stored_format_and_none_of_the_models_classes(model):
    rows, scorer = pl.read_parquet(model.parents[1] / "rows.parquet"), betterworld.load(model)
    pickled = pickle.dumps(scorer)
    assert b"betterworld.core" not in pickled
    assert_frame_equal(pickle.loads(pickled).score(rows), scorer.score(rows), check_exact=True)


def edited(name, folder, change):
    model = shutil.copytree(FIRST / name / "model", folder / "model")
    keys = json.loads((model / "model.json").read_bytes())
    change(keys)
    (model / "model.json").write_text(json.dumps(keys))
    return model


@pytest.mark.parametrize(
    "change",
    [
        lambda keys: keys.update(format_version=99, model=None),
        lambda keys: keys.update(added_later=1),
        lambda keys: keys["dialect"].update(added_later=1),
        lambda keys: keys["model"]["real"]["effects"].update(added_later=1),
        lambda keys: keys["model"]["real"]["base"].update(added_later=1),
        lambda keys: keys["model"]["correction"].update(added_later=1),
    ],
)
def test_a_model_from_a_later_release_asks_for_an_upgrade(change, tmp_path):
    with pytest.raises(betterworld.InputError, match="Upgrade betterworld"):
        betterworld.load(edited("trees", tmp_path, change))


def test_a_model_with_a_garbled_field_is_damaged(tmp_path):
    def garble(keys):
        effects = keys["model"]["real"]["effects"]
        effects["shiftz"] = effects.pop("shifts")

    with pytest.raises(betterworld.DamageError):
        betterworld.load(edited("trees", tmp_path, garble))
