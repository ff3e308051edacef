import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from betterworld import group_skew
from betterworld.core.model import Prediction
from betterworld.core.worldviews.beliefs import refutations
from betterworld.core.worldviews.entry import CLAIMS, Entry
from betterworld.findings import messages
from tests.worldviews.audited import audited, row

ROWS = 8_000


def admissions(seed, penalty, rows=ROWS):
    """Equally able groups sit a test that takes `penalty` off the marks of the smaller one."""
    random = np.random.default_rng(seed)
    second, ability = random.random(rows) < 0.35, random.normal(size=rows)
    marks = ability + random.normal(0, 0.1, rows) - penalty * second
    return {"group": np.where(second, "B", "A"), "ability": ability, "marks": marks}, second


def decided(marks):
    return np.clip(0.5 + 0.1 * marks, 0, 1)


class Boosting:
    """A model whose real-world score reads only marks, and whose other score adds to group B's."""

    def __init__(self, boost):
        self.boost = boost

    columns = ("group", "marks")

    def predict(self, people):
        marks, second = people["marks"].to_numpy(), (people["group"] == "B").to_numpy()
        return Prediction(decided(marks + self.boost(marks) * second), decided(marks))


def audited_model(columns, boost=lambda _: 0.8, **keys):
    model = Boosting(boost)
    scores = model.predict(pl.DataFrame(columns))
    return audited(columns, scores.real, scores.better, model=model, **keys)


def findings(table, world=None):
    claims = table.filter(pl.col("measure").is_in(CLAIMS), pl.col("world").eq_missing(world))
    return {
        measure: finding
        for measure, target, finding in claims.select("measure", "target", "finding").rows()
        if target != "outcome"
    }


@pytest.mark.parametrize("seed", range(3))
def test_under_wysiwyg_avoiding_direct_discrimination_gives_non_discrimination(seed):
    columns, _ = admissions(seed, penalty=0, rows=20_000)
    table, warnings = audited_model(columns, belief="wysiwyg", construct_columns="ability")
    assert findings(table)["wysiwyg"] == "supported"
    assert findings(table)["structural_bias"] == "refuted"
    assert findings(table, "real") == {
        "direct_discrimination": "refuted",
        "non_discrimination": "supported",
    }
    assert findings(table, "better") == {
        "direct_discrimination": "supported",
        "non_discrimination": "refuted",
    }
    assert not warnings


@pytest.mark.parametrize("seed", range(3))
def test_under_structural_bias_it_does_not_and_a_correction_does(seed):
    columns, _ = admissions(seed, penalty=0.8, rows=20_000)
    table, warnings = audited_model(columns, construct_columns="ability")
    assert findings(table) == {
        "wysiwyg": "refuted",
        "structural_bias": "supported",
        "all_equal": "supported",
    }
    assert findings(table, "real") == {
        "direct_discrimination": "refuted",
        "non_discrimination": "refuted",
    }
    assert findings(table, "better") == {
        "direct_discrimination": "supported",
        "non_discrimination": "supported",
    }
    assert not warnings


@pytest.mark.parametrize("worldview", [{}, {"belief": "wysiwyg"}, {"belief": "structural_bias"}])
def test_without_a_construct_its_claims_are_assumed_and_the_rest_is_measured(worldview):
    columns, _ = admissions(0, penalty=0.8, rows=1_000)
    score = decided(columns["marks"])
    table, warnings = audited(columns, score, score, **worldview)
    unseen = table.filter(source="construct")
    assert set(unseen["measure"]) == set(CLAIMS) - {"direct_discrimination"}
    assert set(unseen["finding"]) == {"assumed"}
    assert unseen["value"].is_null().all()
    for world in "real", "better":
        measured = set(table.filter(world=world).drop_nulls("value")["measure"])
        assert {"distortion_max", "between", "within", "skew", "direct_discrimination"} < measured
    assert not warnings


def test_evidence_against_the_stated_belief_is_a_warning():
    for penalty, belief, said in (
        (0.8, "wysiwyg", "show structural"),
        (0, "structural_bias", "none"),
    ):
        columns, _ = admissions(0, penalty, rows=20_000)
        score = decided(columns["marks"])
        _, (warning,) = audited(columns, score, score, belief=belief, construct_columns="ability")
        assert said in warning


def test_a_bias_in_the_outcome_alone_is_found():
    columns, second = admissions(0, penalty=0)
    score = decided(columns["marks"] - 2 * second)
    table, _ = audited(columns, score, score, construct_columns="ability")
    assert row(table, "structural_bias", target="observed")["finding"] != "supported"
    assert row(table, "structural_bias", target="outcome")["finding"] == "supported"


def test_an_honest_outcome_is_not_called_biased_because_the_groups_truly_differ():
    columns, second = admissions(0, penalty=0)
    columns["ability"] = columns["ability"] - 1.5 * second
    score = expit(columns["ability"] / 2)
    table, _ = audited(columns, score, score, construct_columns="ability")
    claim = row(table, "structural_bias", target="outcome")
    assert claim["value"] - claim["floor"] > claim["limit"]
    assert claim["finding"] == "inconclusive"


def test_the_table_agrees_with_the_public_function():
    columns, second = admissions(0, penalty=0.8, rows=2_000)
    columns["group"][:300], weight = "C", np.random.default_rng(0).uniform(1, 5, 2_000)
    score = expit(columns["marks"] + 0.3 * second)
    table, _ = audited(columns, score, score, weight=weight, construct_columns="ability")
    expected = group_skew(columns["ability"], score, columns["group"], weights=weight)
    for measure in "between", "within", "skew":
        found = row(table, measure, source="construct", world="real")
        assert (found["value"], found["exact"]) == (pytest.approx(getattr(expected, measure)), True)


def test_groups_that_swap_places_have_signed_gaps_and_do_not_pass():
    columns, second = admissions(0, penalty=0)
    columns["ability"] = columns["ability"] + second
    real, swapped = decided(columns["ability"]), decided(columns["ability"] - 2 * second)
    table, _ = audited(columns, real, swapped, construct_columns="ability")
    gaps = [row(table, "gap", world=world)["value"] for world in ("real", "better")]
    # The standard error of each gap is 0.0023.
    assert gaps == pytest.approx([0.1, -0.1], abs=0.01)
    assert row(table, "non_discrimination", world="real")["finding"] == "supported"
    assert row(table, "non_discrimination", world="better")["finding"] == "refuted"
    assert row(table, "all_equal")["finding"] == "refuted"


def test_equal_means_with_unequal_spreads_are_a_gap_in_distribution_only():
    columns, second = admissions(0, penalty=0)
    score = decided(columns["marks"] * np.where(second, 0.5, 1))
    table, _ = audited(columns, score, score)
    in_means, overall = (row(table, gap, world="real") for gap in ("mean_gap", "gap"))
    error = np.hypot(0.1 / np.sqrt((~second).sum()), 0.05 / np.sqrt(second.sum()))
    assert in_means["floor"] == pytest.approx(1.96 * error, rel=0.05)
    assert abs(in_means["value"]) < 4 * error
    assert abs(overall["value"]) == pytest.approx(0.05 * np.sqrt(2 / np.pi), abs=4 * error)


def test_a_construct_that_runs_against_the_score_is_not_taken_for_a_swap():
    columns, second = admissions(0, penalty=0)
    score = decided(columns["ability"] + second)
    columns["ability"] = -(columns["ability"] + second)
    table, _ = audited(columns, score, score, construct_columns="ability")
    assert row(table, "non_discrimination", world="real")["finding"] == "supported"


def test_like_groups_pass_the_noise_floor_one_time_in_twenty_even_with_repeated_people():
    above = []
    for seed in range(60):
        columns, _ = admissions(seed, penalty=0, rows=200)
        person = np.repeat(np.arange(200), 5)
        columns = {name: values[person] for name, values in columns.items()}
        score = decided(columns["marks"])
        gap = row(audited(columns, score, score, person=person)[0], "gap", world="real")
        above.append(abs(gap["value"]) > gap["floor"])
    # More than 9 of 60 has a chance of 0.0007. Counting each row as a person gives about 35.
    assert sum(above) <= 9


def test_a_score_that_ignores_the_group_is_not_blamed_for_bending():
    random = np.random.default_rng(0)
    second = random.random(ROWS) < 0.4
    features = random.normal(size=(ROWS, 4)) - 0.8 * second[:, None]
    blind = expit(1.5 * features.sum(axis=1) - 2)
    columns = {"group": second} | {f"x{place}": x for place, x in enumerate(features.T)}
    table, _ = audited(columns, blind, 0.9 * blind + 0.1 * second)
    assert row(table, "adjusted_gap", world="real")["value"] == pytest.approx(0, abs=0.01)
    assert row(table, "adjusted_gap", world="better")["value"] == pytest.approx(0.1, abs=0.01)


def test_gains_and_losses_that_cancel_are_still_direct_discrimination():
    columns, _ = admissions(0, penalty=0)
    table, _ = audited_model(columns, boost=np.sign)
    real, better = (row(table, "direct_discrimination", world=w) for w in ("real", "better"))
    assert (real["finding"], real["value"], better["finding"]) == ("refuted", 0, "supported")
    unit = row(table, "unit", source="better_score")["value"]
    assert better["value"] * unit == pytest.approx(0.1, abs=0.001)
    assert row(table, "adjusted_gap", world="better")["value"] == pytest.approx(0, abs=0.01)


def test_a_score_from_elsewhere_gets_its_adjusted_gap_and_no_finding():
    columns, second = admissions(0, penalty=0)
    score = decided(columns["marks"] + second)
    table, _ = audited(columns, score, score)
    claim = row(table, "direct_discrimination", world="better")
    unit = row(table, "unit", source="better_score")["value"]
    assert (claim["finding"], claim["value"] * unit) == ("measured", pytest.approx(0.1, abs=0.001))


@pytest.mark.parametrize(
    ("belief", "distortion", "observed", "outcome", "said"),
    [
        ("structural_bias", "supported", "inconclusive", "refuted", "skew_limit in the outcome"),
        ("structural_bias", "supported", "refuted", "undefined", "in the observed columns"),
        ("structural_bias", "supported", "refuted", "supported", None),
        ("structural_bias", "refuted", "inconclusive", "inconclusive", None),
        ("wysiwyg", "supported", "inconclusive", "supported", "structural bias"),
        ("wysiwyg", "refuted", "inconclusive", "refuted", "distortion_limit"),
        ("wysiwyg", "supported", "inconclusive", "refuted", None),
    ],
)
def test_one_refuted_row_is_enough_for_a_warning(belief, distortion, observed, outcome, said):
    entries = [
        Entry("wysiwyg", "construct", "observed", finding=distortion),
        Entry("structural_bias", "construct", "observed", finding=observed),
        Entry("structural_bias", "construct", "outcome", finding=outcome),
    ]
    assert [said in warning for warning in messages(refutations(belief, entries))] == [True] * bool(
        said
    )


def test_a_feature_that_names_the_group_leaves_direct_discrimination_undefined():
    columns, second = admissions(0, penalty=0, rows=1_000)
    score = decided(columns["marks"] + second)
    table, _ = audited(columns | {"copy": columns["group"]}, score, score)
    assert row(table, "direct_discrimination")["finding"] == "undefined"


def messy(rows, groups):
    random = np.random.default_rng(3)
    group = np.minimum(random.geometric(3 / (groups + 2), rows), groups)
    number = random.normal(size=rows).round(1)
    columns = {
        "group": group.astype(str),
        "*": np.where(random.random(rows) < 0.1, np.nan, number),
        "job": [None if code == 0 else f"job {code}" for code in random.integers(20, size=rows)],
        "flag": random.random(rows) < 0.5,
        "same": np.ones(rows),
        "need": number + random.normal(size=rows),
        "grade": random.choice(["low", "middle", "high"], rows),
    }
    return pl.DataFrame(columns), expit(number), random.uniform(0.5, 2, rows)


def test_row_order_and_group_names_change_nothing_in_a_messy_table():
    people, score, weight = messy(3_000, 40)
    outcome, order = score > 0.6, np.random.default_rng(0).permutation(3_000)
    keys = {"construct_columns": ["need", "grade"]}
    table, _ = audited(people, score, score**2, outcome, weight, **keys)
    renamed = people.with_columns(group=(99 - pl.col("group").cast(int)).cast(str))[order]
    moved, _ = audited(
        renamed, score[order], score[order] ** 2, outcome[order], weight[order], **keys
    )
    assert moved.drop("group", "reference").equals(table.drop("group", "reference"))
    sizes = table.filter(measure="rows")
    assert (sizes.height, sizes["group"][-1]) == (12, "all smaller groups")
    assert sizes["value"].sum() == 3_000


def test_a_large_audit_is_sampled_and_says_so():
    columns, _ = admissions(0, penalty=0.5, rows=50_000)
    score = decided(columns["marks"])
    table, _ = audited({"group": columns["group"], "marks": columns["marks"]}, score, score)
    gap = row(table, "gap", world="real")
    assert (gap["value"], gap["exact"]) == (pytest.approx(-0.05, abs=0.005), False)
    assert table.filter(measure="rows")["value"].sum() == 30_000


def test_rows_without_the_construct_are_counted_and_left_out():
    columns, _ = admissions(0, penalty=0.8, rows=2_000)
    score = decided(columns["marks"])
    columns["ability"][500:] = np.nan
    table, (warning,) = audited(columns, score, score, construct_columns="ability")
    assert "1,500 of the 2,000" in warning
    assert table.filter(measure="rows")["value"].sum() == 500
    assert row(table, "structural_bias")["finding"] == "supported"

    columns["ability"][10:] = np.nan
    table, (warning,) = audited(columns, score, score, construct_columns="ability")
    assert "is not tested" in warning
    assert set(table.filter(source="construct")["finding"]) == {"assumed"}
    assert table.filter(measure="rows")["value"].sum() == 2_000


def test_with_no_features_the_recorded_outcome_is_what_is_observed():
    columns, second = admissions(0, penalty=0, rows=1_000)
    score = 0.5 - 0.3 * second
    table, _ = audited({"group": columns["group"]}, score, np.full(1_000, 0.5))
    observed, outcome = (row(table, "gap", source=name) for name in ("observed", "outcome"))
    assert observed["value"] == outcome["value"] < -observed["floor"]
    assert row(table, "skew", world="better")["finding"] == "undefined"
    assert row(table, "direct_discrimination")["note"] == "the study has no features"


@pytest.mark.parametrize("rows", [1, 29, 500])
def test_one_group_or_a_tiny_audit_leaves_the_claims_about_groups_undefined(rows):
    columns, _ = admissions(0, penalty=0, rows=rows)
    score = decided(columns["marks"])
    table, _ = audited(columns | {"group": ["A"] * rows}, score, score, construct_columns="ability")
    claims = table.filter(pl.col("measure").is_in(set(CLAIMS) - {"wysiwyg"}))
    assert (claims.height, set(claims["finding"])) == (7, {"undefined"})
    assert claims["note"].is_not_null().all()


def test_a_constant_construct_supports_nothing():
    columns, _ = admissions(0, penalty=0, rows=500)
    score, flat = decided(columns["marks"]), {"ability": np.ones(500)}
    table, _ = audited(columns | flat, score, score, construct_columns="ability")
    claims = table.filter(pl.col("measure").is_in(CLAIMS), source="construct")
    assert set(claims["finding"]) == {"undefined"}


def test_a_group_too_small_to_measure_is_counted_and_not_described():
    columns, _ = admissions(0, penalty=0, rows=500)
    columns["group"][:3] = "C"
    score = decided(columns["marks"])
    table, _ = audited(columns, score, score)
    assert "group = C" not in table["group"]
    assert row(table, "left_out")["value"] == 3
