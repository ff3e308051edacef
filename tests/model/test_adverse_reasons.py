"""Adverse reasons, in a world whose log odds are a known sum."""

import json
from datetime import date
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.reasons import WORDINGS, additive_world, first_reasons, study, true_reasons
from betterworld.batch_scoring import score_file
from betterworld.core.errors import InputError
from betterworld.core.model.references import References
from betterworld.core.model.shapley import shapley_values
from tests.pipeline import train


@pytest.fixture(scope="module")
def world():
    return additive_world(0, 20_000)


@pytest.fixture(scope="module")
def run(world, tmp_path_factory):
    return train(study(world[0]), tmp_path_factory.mktemp("reasons"), audited=False)


def test_the_first_reason_is_the_true_one_for_nine_in_ten_of_the_declined(world, run):
    table, parts = world
    declined, true = true_reasons(parts)
    found = first_reasons(run.score(table[declined[:600]], reasons=1))
    assert np.mean(found == true[:600]) >= 0.9


def test_reasons_are_adverse_in_order_and_have_the_persons_values(world, run):
    people = world[0][:60]
    listed = run.score(people, reasons=3)["adverse_reasons"].to_list()
    assert max(map(len, listed)) == 3
    for person, reasons in zip(people.to_dicts(), listed, strict=True):
        moved = [reason["moved"] for reason in reasons]
        assert moved == sorted(moved)
        assert all(step < 0 for step in moved)
        for reason in reasons:
            if columns := WORDINGS.get(reason["reason"]):
                assert reason["value"] == ", ".join(f"{c} = {person[c]}" for c in columns)
            else:
                assert reason["value"] == str(person[reason["reason"]])


def test_one_applicant_gets_what_a_batch_and_a_csv_give(world, run, tmp_path):
    people = world[0][:30].with_columns(debt=pl.when(pl.int_range(30) > 0).then("debt"))
    batch = run.score(people, reasons=4)
    assert run.score(people.row(0, named=True), reasons=4).equals(batch[:1])
    assert run.score(people.row(7, named=True), reasons=4).equals(batch[7:8])
    assert run.score(people[:0], reasons=4).schema == batch.schema
    people.write_csv(tmp_path / "in.csv")
    score_file(run.folder / "model", tmp_path / "in.csv", tmp_path / "out.csv", reasons=4)
    written = [json.loads(text) for text in pl.read_csv(tmp_path / "out.csv")["adverse_reasons"]]
    assert written == batch["adverse_reasons"].to_list()


def test_a_protected_column_is_listed_as_itself_however_it_acts_and_is_worded(world, tmp_path):
    table = world[0][:4_000]
    keys = study(table) | {"reasons": {"Circumstances": ["sex", "housing"]}}
    keys["data"]["features"] = ["debt", "housing"]
    run = train(keys, tmp_path, audited=False)
    assert any('cannot reword "sex"' in warning for warning in run.warnings)
    indebted = {"debt": 3.0, "housing": "own"}
    woman, man = (run.score(indebted | {"sex": s}, reasons=1).row(0, named=True) for s in "FM")
    assert [r["reason"] for r in woman["adverse_reasons"]] == ["debt"]
    assert [(r["reason"], r["value"]) for r in woman["protected_reasons"]] == [("sex", "F")]
    assert man["protected_reasons"] == []


def test_reasons_are_those_of_the_score_that_is_used_and_of_who_is_selected(world, tmp_path):
    keys = study(world[0][:4_000]) | {"decision": {"share": 0.3, "select": "lowest"}}
    keys["transformation"] = {
        "kind": "affine",
        "intercept": 0.5,
        "slope": 0.5,
        "where": {"sex": "F"},
    }
    # The correction lifts women, which keeps them from a place that goes to the lowest scores.
    women = world[0][:100].filter(sex="F")
    listed = train(keys, tmp_path, audited=False).score(women, reasons=1)["protected_reasons"]
    assert (listed.list.len() == 1).all()


def test_without_a_decision_there_is_nobody_to_compare_with(world, run, tmp_path):
    bare = train(study(world[0][:300]) | {"decision": None}, tmp_path, audited=False)
    with pytest.raises(InputError, match=r"with a \[decision\]"):
        bare.score(world[0][:1], reasons=2)
    for wrong in (-1, True, 1.5):
        with pytest.raises(InputError, match="like 4"):
            run.score(world[0][:1], reasons=wrong)


def test_references_hold_no_value_that_fewer_than_ten_people_share():
    rng, rows = np.random.default_rng(0), 45
    income = rng.lognormal(size=rows)
    day = pl.Series(rng.permutation(5_000)[:rows] * 86_400_000).cast(pl.Datetime("ms"))
    job = ["clerk"] * 25 + [f"rare {n}" for n in range(20)]
    people = pl.DataFrame({"income": income, "spent": 2 * income, "day": day, "job": job})
    made = References.of(people, np.ones(rows)).frame
    assert set(made["job"]) == {"clerk", None}
    assert not set(made["income"]) & set(income)
    assert day.min() < made["day"].min() < made["day"].max() < day.max()
    assert made["spent"].to_numpy() == pytest.approx(2 * made["income"].to_numpy())


def test_shapley_values_add_up_and_are_near_those_from_every_order():
    def score(rows):
        a, b, c = rows.to_numpy().T
        return expit(a + a * b - c)

    rng = np.random.default_rng(0)
    person, references = (pl.DataFrame(rng.normal(size=(n, 3)), list("abc")) for n in (1, 200))
    exact = dict.fromkeys("abc", 0)
    for order in permutations("abc"):
        rows = references
        for name in order:
            before, rows = rows, rows.with_columns(pl.lit(person[name][0]).alias(name))
            exact[name] += np.mean(score(rows) - score(before)) / 6
    (found,) = shapley_values(score, person, references, ["a", "b", "c"])
    assert found.sum() == pytest.approx(sum(exact.values()))
    # An order changes a step by about 0.1, which 200 of them bring to under 0.01.
    assert found == pytest.approx(list(exact.values()), abs=0.025)


def test_every_kind_of_column_can_be_a_reason(tmp_path):
    rng, rows = np.random.default_rng(0), 3_000
    days, rate, owner = rng.integers(0, 900, rows), rng.integers(1, 4, rows), rng.random(rows) < 0.7
    columns = {
        "since": pl.Series(days).cast(pl.Date),
        "^rate$": (rate / 10).astype(np.float32),
        "owner": owner,
        "y": rng.random(rows) < expit(3 - days / 300 - rate + owner),
    }
    keys = study(table := pl.DataFrame(columns)) | {
        "cohorts": {"columns": ["^rate$"]},
        "reasons": {},
    }
    keys["model"] = {"monotone": {"since": "down", "owner": "up"}}
    run = train(keys, tmp_path)
    worst = {"since": date(1972, 6, 1), "^rate$": np.float32(0.3), "owner": False}
    listed = run.score(worst, reasons=9)["adverse_reasons"][0]
    assert {r["reason"]: r["value"] for r in listed} == {
        "since": "1972-06-01",
        "^rate$": "0.3",
        "owner": "false",
    }
    assert run.score(table[:20], reasons=2)[3].equals(run.score(table[3], reasons=2))


@pytest.mark.parametrize("decision", [{"share": 0.5}, {"threshold": 600}])
def test_those_who_just_pass_are_found_among_all_applicants_and_in_points(decision, tmp_path):
    rng, rows = np.random.default_rng(0), 3_000
    points = rng.uniform(400, 800, rows)
    outcome = pl.Series(rng.random(rows) < expit((points - 550) / 80))
    table = pl.DataFrame(
        {"points": points, "y": outcome.scatter(np.flatnonzero(points < 550), None)}
    )
    keys = study(table) | {"cohorts": {}, "reasons": {}, "decision": decision}
    keys["data"] |= {"score": "points", "score_scale": "points", "unobserved": True}
    run = train(keys, tmp_path, audited=False)
    # The tenth who just pass have from 600 to 640 points. Among the approved, half have 675.
    listed = run.score({"points": [600.0, 645.0]}, reasons=1)["adverse_reasons"]
    assert listed.list.len().to_list() == [1, 0]
