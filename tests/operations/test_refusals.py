"""Studies and tables that would give a wrong model are refused or held back."""

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld import BetterworldWarning, InputError
from betterworld.flows.parameters import flow_parameters
from betterworld.schemas.study.loading import load_study
from betterworld.sklearn import BetterWorldClassifier
from tests.operations.lending import PARITY, applicants, write_study
from tests.operations.retraining import retrain, scored
from tests.pipeline import train

TABLE, ROW = applicants(2_000), pl.int_range(pl.len())
FINE = TABLE.with_columns(savings=np.random.default_rng(1).normal(size=TABLE.height))
BY_GROUP = {"kind": "statistical_parity", "by": ["group"]}


def study(table=TABLE, transformation=BY_GROUP, data=(), **sections):
    keys = {"path": table, "outcome": "repaid", "favourable": 1, **dict(data)}
    return {"data": keys, "transformation": transformation, **sections}


def renamed(where, value, column="group", table=TABLE):
    return table.with_columns(pl.when(where).then(pl.lit(value)).otherwise(column).alias(column))


@pytest.mark.parametrize(
    "cohorts", [{"columns": ["region"]}, {"named": {"north": "region = 'north'"}}]
)
def test_an_ignored_column_cannot_reach_the_model_through_its_cohorts(cohorts, tmp_path):
    with pytest.raises(InputError, match=r'"region" is in data\.ignore.*model\.blind'):
        train(study(data={"ignore": ["region"]}, cohorts=cohorts), tmp_path)


@pytest.mark.parametrize(
    ("data", "blind"),
    [({"ignore": ["region"]}, ["region"]), ({"ignore": ["group"]}, []), ({"features": []}, [])],
)
def test_a_blind_corrected_or_unlisted_cohort_column_is_no_contradiction(data, blind, tmp_path):
    keys = study(data=data, cohorts={"columns": ["region", "group"]}, model={"blind": blind})
    assert "fit" in train(keys, tmp_path, audited=False).stages


def test_an_audit_may_ignore_a_cohort_column():
    keys = study(
        scored(TABLE),
        {"kind": "identity"},
        data={"ignore": ["region"]},
        cohorts={"columns": ["region"]},
    )
    assert "region = north" in betterworld.audit(keys, "old").tables["cohorts"]["cohort"]


@pytest.mark.parametrize("is_reference", [False, True])
def test_an_unrecorded_group_sets_the_target_only_as_the_reference(is_reference, tmp_path):
    table = renamed((ROW % 4 == 0) & (pl.col("income") > 0.5), "Unknown")
    parity = BY_GROUP | ({"reference": {"group": "Unknown"}} if is_reference else {})
    run = train(study(table, parity, {"features": []}), tmp_path, audited=False)
    target = run.table("parameters").filter(group="group = b", parameter="target")["value"].mean()
    rate = table.filter(group="Unknown" if is_reference else "a")["repaid"].mean()
    # The rates are 0.3 apart, and 0.07 is four standard errors of the training rows' for Unknown.
    assert target == pytest.approx(rate, abs=0.07)


TO_C, WITHIN = {"reference": {"group": "c"}}, {"within": ["region"]}


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        (renamed(ROW < 25, "c"), TO_C, "reference needs 30"),
        (renamed((ROW < 200) & (pl.col("repaid") == 1), "c"), TO_C, "with both outcomes"),
        (renamed((ROW < 600) & (pl.col("region") != "west"), "c"), TO_C | WITHIN, "region = west"),
        (renamed(ROW < 40, "east", "region"), WITHIN, "set the target for region = east"),
        (renamed(ROW % 10 > 0, None), {}, "90% of the rows have a blank|89% .* blank"),
        (
            TABLE.with_columns(group=pl.format("g{}", ROW % 100)),
            {"target": 0.6},
            "cannot be estimated",
        ),
        (TABLE.head(24), {}, "cannot be estimated"),
        (TABLE.head(24), {"target": "overall"}, "cannot be estimated"),
    ],
)
def test_a_correction_that_would_be_missing_is_refused_with_the_cause(table, keys, cause):
    with pytest.raises(InputError, match=cause):
        betterworld.check(study(table, BY_GROUP | keys))


@pytest.mark.parametrize(
    "table",
    [
        renamed(ROW < 12, "east", "region"),
        renamed((ROW < 100) & (pl.col("repaid") == 0), "east", "region"),
        renamed((ROW < 60) & (pl.col("group") == "a"), "east", "region"),
    ],
    ids=["under gamma", "one outcome", "one group"],
)
@pytest.mark.parametrize("keys", [{}, {"reference": {"group": "a"}}])
def test_a_stratum_that_is_tiny_or_has_no_gap_needs_no_target(table, keys):
    assert betterworld.check(study(table, BY_GROUP | WITHIN | keys)).learnable == "yes"


def test_a_correction_whose_only_other_group_is_small_is_held_back(tmp_path):
    table = renamed(ROW >= 80, "a")
    (reason,) = retrain(tmp_path / "store", table).gate.reasons
    assert "stays for group = b" in reason
    X = renamed(ROW >= 60, "a").drop("repaid")
    with pytest.raises(InputError, match="stays for group = b"):
        BetterWorldClassifier(BY_GROUP, favourable=1).fit(X, TABLE["repaid"])


def test_a_holdout_of_a_few_people_publishes_nothing(tmp_path):
    gate = retrain(tmp_path / "store", TABLE.head(24), kind='kind = "identity"').gate
    assert [reason for reason in gate.reasons if "under 10 people" in reason]


@pytest.mark.parametrize(
    ("table", "passed"),
    [
        (pl.concat([FINE, FINE]), False),
        (pl.concat([FINE, FINE.head(160)]), True),
        (applicants(4_000).with_columns(pl.col("income").round()), True),
    ],
    ids=["twice", "a few copies", "coarse"],
)
def test_a_table_of_copies_is_held_back(table, passed, tmp_path):
    gate = retrain(tmp_path / "store", table).gate
    assert (gate.passed, "have a copy" in "".join(gate.reasons)) == (passed, not passed)


RISKS = scored(TABLE).with_columns(risk=1 - pl.col("old"))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda folder: train(study(RISKS, data={"score": "risk"}), folder),
        lambda _: betterworld.audit(study(RISKS), "risk"),
        lambda _: betterworld.audit(study(RISKS, data={"score": "risk"}), "old"),
        lambda _: BetterWorldClassifier(score_column="risk").fit(RISKS[["risk"]], RISKS["repaid"]),
    ],
    ids=["run", "audit", "baseline", "estimator"],
)
def test_a_score_that_runs_the_other_way_is_refused(attempt, tmp_path):
    with pytest.raises(InputError, match=r'"risk" ranks people the wrong way.*"unfavourable"'):
        attempt(tmp_path)


def test_the_estimator_turns_a_score_round_when_told_to():
    def scores(column, **keys):
        estimator = BetterWorldClassifier(score_column=column, **keys)
        return estimator.fit(RISKS[[column]], RISKS["repaid"]).predict_proba(RISKS[[column]])

    assert scores("risk", score_is="unfavourable") == pytest.approx(scores("old"))


@pytest.mark.parametrize("line", ["", 'score_is = "favourable"'])
def test_a_flow_is_told_whether_the_direction_was_stated(line, tmp_path):
    declared = load_study(write_study(tmp_path, data=line, kind=PARITY))
    keys = flow_parameters(declared, tmp_path / "store", None)["study"]
    assert ("score_is" in load_study(keys).data.model_fields_set) == bool(line)


def test_the_estimator_refuses_a_feature_that_restates_the_outcome():
    X, y = TABLE.select("income", closed=pl.col("repaid") * 100), TABLE["repaid"]
    with pytest.raises(InputError, match=r'"closed".*expected_leaks'):
        BetterWorldClassifier().fit(X, y)
    with pytest.warns(BetterworldWarning, match='"closed"'):
        BetterWorldClassifier().fit(X.head(200), y.head(200))
    assert BetterWorldClassifier(expected_leaks=["closed"]).fit(X, y).score(X, y) == 1


def test_the_estimator_refuses_weights_that_a_run_is_held_back_for():
    weight = np.where(np.arange(TABLE.height) < 5, 1e6, 1)
    with pytest.raises(InputError, match="so uneven"):
        BetterWorldClassifier().fit(TABLE[["income"]], TABLE["repaid"], weight)
