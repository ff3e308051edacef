import numpy as np
import polars as pl
import pytest

from betterworld.core.audit.discovery import discover
from betterworld.core.cohorts import Cohorts
from tests.audit.scored import codebook_for, coins, scored


def population(rng, rows):
    people = {
        "sex": rng.choice(["F", "M"], rows),
        "region": rng.choice(["east", "north", "south", "west"], rows),
        "tenure": rng.choice(["own", "rent", None], rows).tolist(),
        "age": rng.integers(20, 70, rows),
        "debt": rng.lognormal(8, 1, rows),
        "noise": rng.normal(size=rows),
    }
    return pl.DataFrame(people), rng.uniform(0.3, 0.7, rows)


def found(people, score, label, **more):
    codebook = codebook_for(people)
    listed = Cohorts(codebook.coders(["sex"]))
    return discover(scored(people, score, label, **more), codebook.columns, listed, 0.05, seed=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_pocket_on_three_conditions_is_found_and_described(seed):
    rng = np.random.default_rng(seed)
    people, score = population(rng, 60_000)
    pocket = (people["region"] == "north") & people["tenure"].is_null() & (people["age"] < 40)
    table = found(people, score, coins(rng, score - 0.25 * pocket.to_numpy()))
    assert table["rule"].to_list() == ["region = north & tenure is missing & age < 40"]
    assert table["lower"].item() < 0.25 < table["upper"].item()


def test_a_pocket_is_found_behind_a_larger_error_in_a_listed_cohort():
    rng = np.random.default_rng(3)
    people, score = population(rng, 60_000)
    pocket = ((people["region"] == "west") & (people["tenure"] == "rent")).fill_null(False)
    truth = score + 0.15 * (people["sex"] == "F").to_numpy() - 0.25 * pocket.to_numpy()
    assert found(people, score, coins(rng, truth))["rule"].to_list() == [
        "region = west & tenure = rent"
    ]


def test_a_rule_can_leave_one_value_out():
    rng = np.random.default_rng(7)
    people, score = population(rng, 40_000)
    pocket = (people["region"] != "east") & (people["age"] >= 60)
    table = found(people, score, coins(rng, score - 0.25 * pocket.to_numpy()))
    assert table["rule"].to_list() == ["region != east & age >= 60"]


@pytest.mark.parametrize("rows_each", [1, 20])
def test_nothing_is_discovered_in_a_true_score_even_if_people_repeat(rows_each):
    rng, alarms = np.random.default_rng(4), 0
    for _ in range(20):
        people, score = population(rng, 4_000)
        person = np.arange(4_000) // rows_each
        table = found(people[person], score[person], coins(rng, score)[person], person=person)
        alarms += not table.is_empty()
    assert alarms <= 0.05 * 20


def test_a_rule_never_names_a_value_that_few_people_have():
    rng = np.random.default_rng(5)
    people, score = population(rng, 4_000)
    few = np.arange(4_000) < 600
    person = np.where(few, np.arange(4_000) // 50, np.arange(4_000))
    people = people.with_columns(clinic=pl.Series(np.where(few, "twelve patients", "general")))
    score = np.where(few, 0.99, score)
    table = found(people, score, np.where(few, 0, coins(rng, score)), person=person)
    assert not table["rule"].str.contains("twelve").any()


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_a_handful_of_rows_gives_an_empty_table(rows):
    people, score = population(np.random.default_rng(6), rows)
    assert found(people, score, np.zeros(rows)).is_empty()
