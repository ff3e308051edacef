"""`model.refine`: learning from the features what an existing score missed."""

import tomllib

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import betterworld
from betterworld.schemas.study.data import Dialect
from betterworld.sklearn import BetterWorldClassifier
from betterworld.study_template import study_template
from tests.pipeline import train


def applicants(rows, seed=0):
    """The old score knows `income`, but not that renters in debt do worse."""
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(size=(2, rows))
    sex, tenure = rng.choice(["F", "M"], rows), rng.choice(["own", "own", "rent"], rows)
    truth = expit(1 + income - 1.5 * ((tenure == "rent") & (debt > 0.5)))
    columns = {"sex": sex, "tenure": tenure, "income": income, "debt": debt}
    return pl.DataFrame(
        columns | {"old": expit(0.8 + income), "truth": truth, "y": rng.random(rows) < truth}
    )


TABLE, NEW = applicants(12_000), applicants(10_000, 1)
MISSED = ((NEW["tenure"] == "rent") & (NEW["debt"] > 0.5)).to_numpy()


def fitted(table, folder, audited=False, data=(), **model):
    keys = {
        "data": {"path": table.drop("truth"), "outcome": "y", "score": "old", **dict(data)},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["sex"]},
        "model": model,
    }
    return train(keys, folder, audited=audited)


def errors(run, people):
    return (run.score(people)["better_world_score"] - people["truth"]).to_numpy()


def test_the_audit_names_it_as_the_cure_for_an_unlisted_subgroup_and_it_is(tmp_path):
    plain = fitted(TABLE, tmp_path / "plain", audited=True)
    refined = fitted(TABLE, tmp_path / "refined", audited=True, refine=True)
    assert errors(plain, NEW)[MISSED].mean() > 0.2
    assert any("model.refine = true" in warning for warning in plain.warnings)
    # Its rate has a standard error of 0.017, and trees that stop early leave a tenth of a step.
    assert errors(refined, NEW)[MISSED].mean() == pytest.approx(0, abs=0.07)
    assert refined.table("audit/discovered").is_empty()
    assert not any("refine" in warning for warning in refined.warnings)
    needed = [set(betterworld.load(run.folder / "model").columns) for run in (plain, refined)]
    assert needed == [{"old", "sex"}, {"old", "sex", "tenure", "income", "debt"}]


def test_a_score_of_zeros_and_ones_is_refined_as_well_as_any(tmp_path):
    blunt = [t.with_columns((pl.col("old") > 0.6).cast(pl.Float64)) for t in (TABLE, NEW)]
    assert errors(fitted(blunt[0], tmp_path, refine=True), blunt[1]).std() < 0.04


def test_what_only_the_score_knows_is_kept_even_from_few_rows(tmp_path):
    table, new = (t.with_columns(old="truth").drop("income") for t in (TABLE[:800], NEW))
    # Estimating d parameters from n rows costs about √(d / 4n). At most six may act.
    assert errors(fitted(table, tmp_path, refine=True), new).std() < np.sqrt(6 / (4 * 600))


def test_a_probability_of_default_gives_the_same_model_and_a_bad_one_is_refused(tmp_path):
    table, new = (t[:3_000].with_columns(old=1 - pl.col("old")) for t in (TABLE, NEW))
    flipped = fitted(table, tmp_path / "a", data={"score_is": "unfavourable"}, refine=True)
    usual = fitted(TABLE[:3_000], tmp_path / "b", refine=True)
    assert errors(flipped, new) == pytest.approx(errors(usual, NEW[:3_000]), abs=1e-6)
    with pytest.raises(betterworld.InputError, match='Score column "old"'):
        flipped.score(new.with_columns(pl.col("old") * 100))


def test_a_blind_column_stays_out_of_a_refined_model(tmp_path):
    run = fitted(TABLE[:2_000], tmp_path, refine=True, blind=["tenure"])
    assert "tenure" not in betterworld.load(run.folder / "model").columns


def test_the_estimator_refines():
    estimator = BetterWorldClassifier(score_column="old", refine=True)
    score = estimator.fit(TABLE.drop("truth", "y"), TABLE["y"]).predict_proba(
        NEW.drop("truth", "y")
    )
    assert (score[:, 1] - NEW["truth"].to_numpy())[MISSED].mean() == pytest.approx(0, abs=0.07)


def test_init_turns_it_on(tmp_path):
    TABLE[:200].write_csv(path := tmp_path / "table.csv")
    assert tomllib.loads(study_template(str(path), Dialect(), "y")[0])["model"]["refine"] is True
