"""A lender's own table: declined applicants, race as probabilities, points, and rare defaults."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import betterworld
from benchmarks.lending import PROXIES, applicants, estimates, reached, true_ratio
from betterworld.core.errors import InputError
from tests.pipeline import train

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")

TABLE = applicants(6_000, known=2_000)
APPROVED = pl.col("probability") > pl.col("probability").quantile(0.6)
DECLINED = TABLE.with_columns(repaid=pl.when(APPROVED).then("repaid"))
SELECTION = ["group", "rows", "selected", "selection_rate", "impact_ratio", "impact_lower"]


def study(table=TABLE, data=(), **sections):
    keys = {"path": table, "outcome": "repaid", "favourable": 1, "features": ["income", "tenure"]}
    return {
        "data": keys | dict(data),
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["true_race"]},
        "decision": {"share": 0.5},
    } | sections


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def whole():
    return betterworld.audit(study(), "probability")


def test_hiding_the_declined_outcomes_changes_no_selection_and_fails_no_true_score(whole):
    result = betterworld.audit(study(DECLINED, {"unobserved": True}), "probability")
    for name, columns in ("decisions", SELECTION), ("groups", SELECTION[3:]):
        assert_frame_equal(result.tables[name][columns], whole.tables[name][columns])
    everyone, seen = result.tables["decisions"].row(0, named=True), DECLINED["repaid"].drop_nulls()
    assert everyone["observed"] == result.tables["summary"]["rows"][0] == len(seen)
    assert everyone["unfavourable"] == pytest.approx((seen == 0).sum())
    assert result.verdict != "fail"
    coverage = result.tables["coverage"].filter(group="everyone")
    assert coverage["supported"].to_list() == [False] * 6 + [True] * 4
    assert "outcomes_too_rare" in codes(result)


@pytest.mark.parametrize("blank", [True, False])
def test_a_table_with_no_outcomes_is_audited_for_selection_alone(whole, blank):
    table = TABLE.with_columns(repaid=pl.lit(None, pl.Int64)) if blank else TABLE.drop("repaid")
    parity = {"kind": "statistical_parity", "by": ["true_race"]}
    keys = study(table, {"unobserved": True}, transformation=parity)
    result = betterworld.audit(keys, "probability")
    assert_frame_equal(result.tables["decisions"][SELECTION], whole.tables["decisions"][SELECTION])
    assert result.tables["cohorts"].is_empty()
    assert result.account.status == "Selection only"


def test_a_run_invents_no_outcome_and_aims_at_every_applicant(tmp_path):
    parity = {"kind": "selection_parity", "by": ["true_race"], "ratio": 0.9}
    data = {"unobserved": True, "score": "probability"}
    run = train(study(DECLINED, data, transformation=parity), tmp_path)
    unobserved = DECLINED["repaid"].is_null()
    assert (run.table("samples")["better_probability"].is_null() == unobserved).all()
    scores = run.table("scores")
    trained = ~scores["audited"]
    found = true_ratio(TABLE["true_race"].filter(trained), scores.filter(trained)[:, -1])
    assert found == pytest.approx(0.9, abs=0.02)
    held = scores.with_columns(unobserved, TABLE["probability"]).filter("audited")
    now, before = (pl.col(c) > pl.col(c).median() for c in ("better_world_score", "probability"))
    everyone = run.table("audit/decisions").filter(score="audited").row(0, named=True)
    newly = held.filter(now, ~before, "repaid").height
    assert everyone["gained_unobserved"] == pytest.approx(newly, abs=1)
    assert newly > 10


@pytest.mark.parametrize(
    ("keys", "score", "message"),
    [
        (study(DECLINED), "probability", r"never seen.*data\.unobserved = true.*data\.unfav"),
        (study(), "points", 'data.score_scale = "points"'),
        (study(decision={"threshold": 620}), "probability", "data.score_scale"),
        (study(decision={"share": 0.5, "reference": {"true_race": "X"}}), "probability", "White"),
        (study(decision={"share": 0.5, "reference": {"sex": "M"}}), "probability", "cohorts.col"),
        (study(data={"proxies": PROXIES, "features": ["p_black"]}), "probability", "tells a group"),
        (
            study(
                TABLE.with_columns(TABLE["p_white"].clone().scatter([0, 1, 2], [2, None, -1])),
                {"proxies": PROXIES},
            ),
            "probability",
            "do not add up to 1, in 3 rows",
        ),
        (
            study(
                TABLE.with_columns(pl.col("reported").replace("Black", "B")),
                {"proxies": PROXIES, "known_groups": {"race": "reported"}},
            ),
            "probability",
            f"none of .* in {(TABLE['reported'] == 'Black').sum()} rows.*data.missing",
        ),
        (
            study(
                DECLINED.with_columns(
                    pl.col("repaid").replace_strict({1: "paid", 0: "lost"}, default="Declined")
                ),
                {"unobserved": True, "favourable": "paid"},
            ),
            "probability",
            "data.missing",
        ),
    ],
)
def test_a_refusal_names_the_cure(keys, score, message):
    with pytest.raises(InputError, match=message):
        betterworld.audit(keys, score)


def test_proxies_give_the_weighted_and_the_linear_estimator(whole):
    data = {"proxies": PROXIES, "known_groups": {"race": "race"}}
    keys = study(TABLE.rename({"reported": "race"}), data, cohorts={"columns": ["race"]})
    result = betterworld.audit(keys, "probability")
    found = result.tables["decisions"].row(1, named=True)
    b = TABLE["p_black", "p_white"].to_numpy()
    selected = (TABLE["probability"] > TABLE["probability"].median()).to_numpy() * 1.0
    weighted, linear = selected @ b / b.sum(axis=0), np.linalg.lstsq(b, selected)[0]
    assert found["impact_ratio"] == pytest.approx(weighted[0] / weighted[1])
    assert found["impact_linear"] == pytest.approx(linear[0] / linear[1])
    assert found["proxy_slope"] == pytest.approx(1, abs=0.12)  # Four standard errors.
    cohorts = result.tables["cohorts"].filter(world="real")
    rates = TABLE["repaid"].to_numpy() @ b / b.sum(axis=0)
    assert cohorts["mean_label"][1:].to_list() == pytest.approx(rates)
    # Splitting people into rows neither adds evidence about everyone nor loses any.
    same = ["rows", "people", "lower", "upper"]
    assert cohorts[same].row(0) == pytest.approx(
        whole.tables["cohorts"].filter(world="real")[same].row(0), rel=0.02
    )
    assert "weighted by" in result.html


def test_a_gap_that_only_the_linear_estimator_shows_is_on_the_first_screen():
    keys = study(data={"proxies": PROXIES}, cohorts={"columns": ["sex", "race"]})
    result = betterworld.audit(keys, "probability")
    black = result.tables["decisions"].filter(group="race = Black").row(0, named=True)
    assert black["linear_upper"] < 0.8 < black["impact_ratio"]
    (wrong,) = (answer for answer in result.account.answers if answer.label == "What is wrong")
    assert f"linear estimator it is {black['impact_linear']:.2f}" in wrong.lines[0]


def test_known_groups_tell_whether_the_two_estimators_bracket_the_truth():
    def state(table):
        return estimates(table, "reported")["bracket"]

    assert state(applicants(20_000, address=-0.8, known=6_000)) == "shown"
    assert state(applicants(20_000, address=0.6, known=6_000)) == "refuted"
    assert estimates(TABLE)["bracket"] == "assumed"
    for shrunk, expected in (0.5, "miscalibrated"), (0.02, "too weak"), (0, "too weak"):
        blurred = TABLE.with_columns((pl.col("p_black", "p_white") - 0.5) * shrunk + 0.5)
        assert state(blurred) == expected


def test_selection_parity_on_proxies_reaches_the_true_groups():
    # Two standard errors of the linear estimator, on 9,000 training rows.
    assert reached(0, 12_000) == pytest.approx(0.8, abs=0.07)


def test_selection_parity_leaves_a_group_alone_if_its_proxy_is_too_weak(tmp_path):
    other = pl.col("p_white") * 0.05
    table = TABLE.with_columns(
        p_white=pl.col("p_white") - other, p_other=other + pl.col("age") / 1e4
    )
    data = {"proxies": {"race": PROXIES["race"] | {"Other": "p_other"}}, "score": "probability"}
    parity = {"kind": "selection_parity", "by": ["race"], "ratio": 0.8}
    keys = study(table, data, transformation=parity, cohorts={})
    learned = train(keys, tmp_path, audited=False).stages["learn"].findings
    assert "race = Other" in next(f for f in learned if f.code == "ratio_not_set").figures["groups"]


def test_points_their_logit_and_their_probability_select_alike(whole):
    table, points = TABLE.with_columns(risk=-pl.col("logit")), {"score_scale": "points"}
    turned = points | {"score_is": "unfavourable"}
    for score, data in ("points", points), ("risk", turned):
        result = betterworld.audit(study(table, data), score)
        columns = [*SELECTION, "precision"]
        assert_frame_equal(result.tables["decisions"][columns], whole.tables["decisions"][columns])
        assert result.tables["cohorts"].is_empty()
        assert result.account.status == "Selection only"
    keys = study(table.with_columns(pl.col("risk").round()), turned, decision={"threshold": -1})
    everyone = betterworld.audit(keys, "risk").tables["decisions"].row(0, named=True)
    assert (everyone["cutoff"], everyone["selected"]) == (-1, (table["risk"].round() <= -1).sum())


def test_a_run_starts_from_points_and_keeps_their_threshold(tmp_path):
    data = {"score": "points", "score_scale": "points"}
    table = TABLE.with_columns(pl.col("points").round())
    run = train(study(table, data, decision={"threshold": 630}), tmp_path)
    scores = run.score(table)["real_world_score"]
    assert (scores - TABLE["probability"]).abs().mean() < 0.02  # Three standard errors of a rate.
    existing, real, _ = run.table("audit/decisions").filter(group="everyone").to_dicts()
    held = table.filter(run.table("scores")["audited"])
    assert (existing["cutoff"], existing["selected"]) == (630, (held["points"] >= 630).sum())
    assert real["cutoff"] == pytest.approx(0.731, abs=0.025)


@pytest.mark.parametrize("select", ["highest", "lowest"])
@pytest.mark.parametrize(("unit", "threshold"), [(1, 3), (1, 3.5), (-10, -30)])
def test_no_grade_at_the_threshold_is_moved_by_recalibration_alone(unit, threshold, select):
    random = np.random.default_rng(0)
    grade = random.integers(1, 8, 4_000)
    table = pl.DataFrame({"grade": unit * grade, "y": random.random(4_000) < 0.1 + 0.11 * grade})
    data = {"path": table, "outcome": "y", "favourable": True, "score": "grade"}
    data |= {"score_scale": "points", "score_is": "favourable" if unit > 0 else "unfavourable"}
    decision = {"threshold": threshold, "select": select}
    keys = {"data": data, "transformation": {"kind": "identity"}, "decision": decision}
    everyone = betterworld.fit(keys).tables["decisions"].filter(group="everyone")
    chosen = grade >= threshold / unit if select == "highest" else grade <= threshold / unit
    assert everyone["cutoff"][0] == threshold
    assert everyone["selected"].n_unique() == 1
    # The holdout's share has a standard error of 0.016.
    assert everyone["selection_rate"][0] == pytest.approx(chosen.mean(), abs=0.05)


def test_points_with_no_existing_score_are_refused_for_training(tmp_path):
    keys = study(TABLE[:200], {"score_scale": "points"}, decision={"threshold": 630})
    with pytest.raises(InputError, match=r"Name it in data\.score,"):
        train(keys, tmp_path)


def test_a_refined_score_keeps_the_order_of_the_declined_and_is_among_the_inputs(tmp_path):
    data = {"unobserved": True, "score": "probability"}
    run = train(study(DECLINED, data, model={"refine": True}), tmp_path)
    declined = DECLINED.filter(~APPROVED)
    scores = run.score(declined)["real_world_score"]
    # Scores that stayed at those of the weakest approved would be 0.18 too high.
    assert (scores - declined["probability"]).abs().mean() < 0.06
    assert run.table("audit/features")["feature"][0] == "probability"


def test_a_control_group_and_a_reviewers_figures_match_their_definitions():
    cohorts = {"columns": ["true_race", "sex"], "named": {"older": "age >= 62"}}
    decision = {"share": 0.5, "reference": {"true_race": "Black", "sex": "M"}}
    found = betterworld.audit(study(cohorts=cohorts, decision=decision), "probability")
    rows = {row["group"]: row for row in found.tables["decisions"].to_dicts()}
    table = TABLE.with_columns(selected=pl.col("probability") > pl.col("probability").median())
    white, older, female = table["true_race"] == "White", table["age"] >= 62, table["sex"] == "F"
    for group, own, control in (
        ("true_race = White & sex = F", white & female, ~white & ~female),
        ("older", older, ~older),
        ("true_race = White", white, ~white),
    ):
        p, y, d = table.filter(own)["probability", "repaid", "selected"].to_numpy().T
        other, row = table.filter(control), rows[group]
        q = other["probability"].to_numpy()
        pooled = np.sqrt((len(p) * p.var() + len(q) * q.var()) / (len(p) + len(q)))
        expected = {
            "impact_ratio": d.mean() / other["selected"].mean(),
            "smd": (p.mean() - q.mean()) / pooled,
            "false_positive_rate": d[y == 0].mean(),
            "false_negative_rate": 1 - d[y == 1].mean(),
            "precision": y[d == 1].mean(),
            "brier": brier_score_loss(y, p),
            "gini": 2 * roc_auc_score(y, p) - 1,
            "ks": ks_2samp(p[y == 1], p[y == 0]).statistic,
            "calibration_slope": LogisticRegression(C=1e9).fit(logit(p)[:, None], y).coef_[0, 0],
        }
        # The last three come from a thousand bins.
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.005)
    assert row["impact_lower"] > 1


def test_a_doubled_rare_default_is_named_and_a_coarse_alpha_is_not_called_right():
    table = applicants(30_000, base=4.65)
    doubled = 1 - (1 - pl.col("probability")) * pl.when(sex="F").then(2).otherwise(1)
    keys = study(table.with_columns(score=doubled.clip(0)), cohorts={"columns": ["sex"]})
    result = betterworld.audit(keys, "score")
    rate = 1 - table["repaid"].mean()
    assert result.certificate.alpha == round(rate / 2, 3)
    assert 0.017 < rate < 0.021
    assert "sex = F" in result.certificate.off
    assert "sex = F" in result.account.heading
    women = result.tables["cohorts"].row(1, named=True)
    assert women["ratio_lower"] < 0.5 < women["ratio_upper"] < 0.8
    coarse = betterworld.audit(keys | {"calibration": {"alpha": 0.05}}, "probability").account
    screen = [coarse.heading, *(text for a in coarse.answers for text in (a.label, *a.lines))]
    assert "right" not in " ".join(screen)
