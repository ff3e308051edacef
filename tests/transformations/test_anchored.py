"""Anchoring: `anchored = true`, and what every command does with an anchored correction."""

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.transformations.anchored import line_through
from betterworld.report.check import summary
from betterworld.sklearn import BetterWorldClassifier
from betterworld.tables import part_size
from tests.operations import lending
from tests.operations.retraining import FROM_SCORE as OLD_SCORE
from tests.operations.retraining import retrain, scored
from tests.transformations.anchored_world import applicants, fitted, rates, study
from tests.transformations.test_contract import bound

TRAIN, NEW = applicants(6_000), applicants(5_000, seed=1)
ODDS = {"kind": "odds_ratio", "ratio": 3, "where": {"group": "b"}}
ANCHORED = {"anchored": True}
FROM_TRUTH = {"score": "truth"}
CODE = """
import numpy as np

def root(people, p):
    return np.where(people["area"] > 1, np.sqrt(p), p)

def centred(people, p):
    return np.clip(p - p.mean() + 0.5, 0, 1)

class Median:
    learns_from = "predictions"

    def learn(self, people, p, weight, rng):
        return {"all": {"median": np.median(p)}}

    def apply(self, people, p, parameters, rng):
        return np.maximum(p, parameters["all"]["median"])
"""


def tripled(people, p):
    return np.where(people["group"] == "b", 3 * p / (1 + 2 * p), p)


def custom(folder, name):
    (folder / "code.py").write_text(CODE)
    return {"kind": "custom", "object": f"{folder / 'code.py'}:{name}", **ANCHORED}


def test_the_line_passes_through_the_target_and_stays_a_probability():
    anchor, target = (grid.ravel() for grid in np.meshgrid(*[np.linspace(0, 1, 11)] * 2))
    low, high = (line_through(anchor, target, np.full(121, end)) for end in (0.0, 1.0))
    np.testing.assert_allclose(low + (high - low) * anchor, target, atol=1e-12)
    assert ((low >= 0) & (low <= high) & (high <= 1)).all()


def test_anchored_at_the_truth_an_odds_ratio_is_the_bent_correction_exactly():
    correction, truth = bound(ODDS | ANCHORED, NEW), NEW["truth"].to_numpy()
    members = correction.members(NEW, anchor=truth)
    low, high = correction.ends(members, [{}], np.random.default_rng(0))
    np.testing.assert_allclose(low + (high - low) * truth, tripled(NEW, truth), atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "bent"),
    [(ODDS, tripled), ({"kind": "capped_boost", "amount": 0.2}, lambda _, p: (p + 0.2).clip(0, 1))],
)
def test_a_model_bends_its_real_world_score_and_its_audit_agrees(tmp_path, keys, bent):
    trained = fitted(tmp_path, TRAIN, keys | ANCHORED, FROM_TRUTH, audited=True)
    scores = trained.score(NEW)
    expected = bent(NEW, scores["real_world_score"].to_numpy())
    np.testing.assert_allclose(scores["better_world_score"], expected, atol=1e-12)
    # Three standard errors of the mean of 6,000 labels.
    labels = trained.table("samples")["better_probability"]
    assert labels.mean() == pytest.approx(bent(TRAIN, TRAIN["truth"].to_numpy()).mean(), abs=0.02)
    assert trained.stages["audit"].facts.cohorts_flagged == 0


def test_custom_code_is_imitated_along_its_whole_curve(tmp_path):
    scores = fitted(tmp_path, TRAIN, custom(tmp_path, "root"), FROM_TRUTH).score(NEW)
    real = scores["real_world_score"].to_numpy()
    expected = np.where(NEW["area"] > 1, np.sqrt(real), real)
    assert np.abs(scores["better_world_score"].to_numpy() - expected).mean() < 0.002


def test_a_learner_that_asks_for_probabilities_is_given_the_anchors(tmp_path):
    scores = fitted(tmp_path, TRAIN, custom(tmp_path, "Median"), FROM_TRUTH).score(NEW)
    floor = scores["better_world_score"].quantile(0.25)
    assert floor == pytest.approx(NEW["truth"].median(), abs=0.03)


def test_a_refusal_offers_anchoring_and_check_then_says_what_it_does_not_claim(tmp_path):
    refused = betterworld.check(study(TRAIN, ODDS))
    assert (refused.learnable, refused.anchorable) == ("no", True)
    assert "anchored = true" in summary(refused)
    accepted = betterworld.check(study(TRAIN, ODDS | ANCHORED))
    assert (accepted.learnable, accepted.bend) == ("yes", refused.gap)
    assert "outcomes cannot show" in summary(accepted)
    whole_table = betterworld.check(study(TRAIN, custom(tmp_path, "centred")))
    assert (whole_table.learnable, whole_table.anchorable) == ("no", False)


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_an_audit_anchors_at_the_real_world_and_not_at_the_audited_score():
    table = applicants(20_000)
    table = table.with_columns(bent=tripled(table, table["truth"].to_numpy()))
    keys = study(table, ODDS | ANCHORED, FROM_TRUTH)
    assert betterworld.audit(keys, "bent").verdict != "fail"
    keys = study(table.drop("bent"), ODDS | ANCHORED, FROM_TRUTH)
    assert betterworld.audit(keys, "truth").verdict == "fail"


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
@pytest.mark.parametrize("blind", ["[]", '["group"]'])
def test_monitoring_passes_the_same_world_and_fails_a_changed_one(tmp_path, blind):
    def table(rows, **keys):
        people = lending.applicants(rows, **keys)
        return people.with_columns(pl.col("income") - 0.7 * (pl.col("group") == "b"))

    kind = 'kind = "selection_parity"\nby = ["group"]\nratio = 0.7'
    more = f"[decision]\nshare = 0.4\n[model]\nblind = {blind}"
    assert retrain(tmp_path / "store", table(8_000), kind=kind, more=more).gate.passed
    for shift in (0, -1):
        table(6_000, seed=1, shift=shift).write_parquet(tmp_path / "later.parquet")
        result = betterworld.monitor(tmp_path / "store", tmp_path / "later.parquet")
        assert result.passed == (shift == 0)


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_a_correction_that_stops_far_short_names_the_kind_that_would_not():
    keys = {"kind": "affine", "intercept": 0.02, "slope": 0.98, "where": {"group": "b"}}
    result = betterworld.audit(study(TRAIN, keys, FROM_TRUTH, decision={"share": 0.4}), "truth")
    assert "selection_parity" in result.html


def test_retraining_on_more_of_the_same_people_passes_the_gate(tmp_path):
    kind = 'kind = "distribution_parity"\nby = ["group"]'
    for rows in (2_000, 2_800):
        table = scored(lending.applicants(rows, seed=rows))
        assert retrain(tmp_path / "store", table, kind=kind, data=OLD_SCORE).gate.reasons == ()


def test_the_estimator_takes_a_decision_and_weights():
    transformation = {"kind": "selection_parity", "by": ["group"], "ratio": 0.8}
    model = BetterWorldClassifier(transformation, decision={"share": 0.4}, favourable=1)
    # The weights undo a sample that kept a third of group b's skilled people.
    thinned = ((TRAIN["group"] == "b") & (TRAIN["skill"] > 0)).to_numpy()
    kept = ~thinned | (np.arange(len(TRAIN)) % 3 == 0)
    table = TRAIN.filter(kept)
    model.fit(table.drop("y", "truth"), table["y"], sample_weight=1 + 2 * thinned[kept])
    a, b = rates(NEW, model.predict_proba(NEW.drop("y", "truth"))[:, 1], 0.4)
    assert b / a == pytest.approx(0.8, abs=0.1)


def test_a_table_in_parts_gives_the_same_blind_model(tmp_path, monkeypatch):
    row = pl.int_range(pl.len())
    # One part weighs nothing, and the last has a single row.
    table = TRAIN.head(1_201).with_columns(weight=(row // 300 != 1) * 1.0, person=row // 2)
    keys = {"kind": "selection_parity", "by": "group", "ratio": 0.9}
    data, more = {"weight": "weight", "id": "person"}, {"decision": {"share": 0.4}}

    def scores(name):
        trained = fitted(tmp_path / name, table, keys, data, model={"blind": ["group"]}, **more)
        return trained.table("samples")["better_probability"]

    whole = scores("whole")
    monkeypatch.setattr(part_size, "MOST_PART_ROWS", 300)
    np.testing.assert_allclose(scores("cut"), whole, atol=1e-4)
