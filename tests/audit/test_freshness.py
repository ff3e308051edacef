from datetime import date
from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from betterworld import InputError
from betterworld.core.audit.copies import Lookalikes, vectors_of
from betterworld.core.audit.leaks import leaking_columns
from betterworld.schemas.study.gate import Gate
from betterworld.tasks.gate.audit_reasons import audit_reasons
from tests.audit.scored import coins
from tests.pipeline import train


def borrowers(rows, seed=0):
    rng = np.random.default_rng(seed)
    income, branch = rng.normal(size=rows), rng.choice(list("abcdef"), rows)
    chance = expit(income + 0.5 * (branch == "a"))
    return pl.DataFrame(
        {"income": income, "branch": branch, "old": chance, "repaid": coins(rng, chance) == 1}
    )


def run(table, folder, **data):
    keys = {"path": table, "outcome": "repaid", **data}
    trained = train({"data": keys, "transformation": {"kind": "identity"}}, folder)
    return trained, trained.stages["audit"].facts


def leaks(outcome, person=None, **columns):
    person = np.arange(len(outcome)) if person is None else person
    return leaking_columns(pl.DataFrame(columns), outcome * 1.0, person, columns, 0)


@pytest.mark.parametrize(("rows", "rate"), [(100, 0.5), (5_000, 0.3), (100_000, 0.002)])
def test_a_column_of_any_type_that_restates_the_outcome_is_named(rows, rate):
    rng = np.random.default_rng(0)
    bad, noise = rng.random(rows) < rate, rng.random(rows)
    restating = {
        "amount": bad * noise,
        "both ends": np.where(bad, np.sign(noise - 0.5), 0) + noise / 10,
        "status": np.where(bad, "closed", rng.choice(["paid", "open"], rows)),
        "flag": ~bad,
        "sold on": pl.Series([date(2020, 1, 1) if each else None for each in bad]),
        "^gaps$": np.where(bad, np.nan, noise),
    }
    honest = {"strong": 2.5 * bad + rng.normal(size=rows), "same": np.ones(rows), "noise": noise}
    assert leaks(bad, **restating, **honest) == list(restating)


def test_a_sorted_table_a_tiny_one_and_repeated_people_are_not_accused():
    rng, ordered = np.random.default_rng(1), np.arange(1_000) < 500
    assert not leaks(ordered, same=np.zeros(1_000), coarse=rng.integers(3, size=1_000))
    assert not leaks(ordered[495:505], lucky=np.arange(10))
    person = np.arange(1_000) // 20
    assert not leaks(ordered, person, income=rng.random(50)[person])
    assert not leaks(np.zeros(0), empty=np.zeros(0))


def test_a_score_that_saw_the_outcomes_certifies_nothing_and_is_held_back(tmp_path):
    table = borrowers(8_000).with_columns(old=0.4 * pl.col("old") + 0.6 * pl.col("repaid"))
    trained, facts = run(table, tmp_path, score="old")
    assert (facts.verdict, facts.cohorts_certified, facts.error_at_most) == ("inconclusive", 0, 1)
    assert not trained.table("audit/cohorts")["certified"].any()
    assert trained.table("audit/groups")["error_at_most"].min() == 1
    assert 'The score "old"' in trained.warnings[0]
    (reason,) = audit_reasons(facts, Gate())
    assert (reason.code, reason.subject) == ("outcome_leaks", "old")
    assert not list(audit_reasons(facts, Gate(expected_leaks=("old",))))


def test_a_leak_matters_only_if_the_model_reads_it(tmp_path):
    table = borrowers(600).with_columns(recovered=pl.col("income").abs() * ~pl.col("repaid"))
    assert run(table, tmp_path / "features")[1].leaks == ("recovered",)
    assert run(table, tmp_path / "score", score="old")[1].leaks == ()


@pytest.mark.parametrize("copied", ["all twice", "all eight times", "a tenth", "the defaults"])
def test_copies_certify_nothing_and_many_hold_the_run_back(copied, tmp_path):
    table = borrowers(400 if copied == "all eight times" else 2_000)
    extra = {"a tenth": [table.head(200)], "the defaults": [table.filter(~pl.col("repaid"))]}
    copies = extra.get(copied, [table] * (7 if copied == "all eight times" else 1))
    trained, facts = run(pl.concat([table, *copies]), tmp_path, score="old")
    assert facts.withheld == "the table has copies of its rows"
    (warning,) = trained.warnings
    assert "data.id" in warning
    assert bool(list(audit_reasons(facts, Gate()))) == (copied != "a tenth")


@pytest.mark.parametrize("cure", [{"id": "person"}, {"weight": "first", "ignore": "person"}])
def test_copies_that_share_an_id_or_have_no_weight_are_harmless(cure, tmp_path):
    table = borrowers(1_000).with_row_index("person")
    table = pl.concat([table.with_columns(first=1), table.with_columns(first=0)])
    assert run(table, tmp_path, score="old", features=["income"], **cure)[1].withheld is None


def test_people_who_only_look_alike_are_not_copies(tmp_path):
    rng = np.random.default_rng(2)
    twins = pl.concat([borrowers(2_000)] * 2)
    twins = twins.with_columns(repaid=coins(rng, twins["old"].to_numpy()))
    assert run(twins, tmp_path / "twins", score="old")[1].withheld is None

    # The columns settle the outcome and the score misses that, so every twin agrees.
    coarse = pl.DataFrame(rng.integers(6, size=(4_000, 3)), list("abc"))
    coarse = coarse.with_columns(repaid=pl.sum_horizontal(pl.all()) % 2, old=0.5)
    assert run(coarse, tmp_path / "coarse", score="old")[1].withheld is None


@pytest.mark.parametrize(("score", "copied"), [(0.24, 0), (0.9, 0), (0.24, 15_000)])
def test_a_poor_score_does_not_turn_adults_lookalikes_into_copies(score, copied):
    adult = pl.read_parquet(files("betterworld.data") / "adult.parquet").drop("fnlwgt")
    adult = pl.concat([adult, adult.head(copied)])
    outcome = (adult["income"] == ">50K").to_numpy() * 1.0
    rows = {"vector": vectors_of(adult, adult.columns[:-1]), "person": np.arange(len(adult))}
    rows |= {"weight": np.ones(len(adult)), "outcome": outcome, "error": (score - outcome) ** 2}
    assert Lookalikes.of(rows, 0.2, 0).copied_share() == pytest.approx(copied / 48_842, rel=0.25)


def test_parts_give_the_sample_of_the_whole_and_it_stays_small():
    rng = np.random.default_rng(3)
    vector, outcome = rng.integers(500, size=9_000), rng.integers(2, size=9_000) * 1.0
    error = np.where(rng.random(9_000) < 0.25, 0.25, np.nan)
    columns = {"vector": vector, "person": np.arange(9_000), "weight": np.ones(9_000)}
    columns |= {"outcome": outcome, "error": error}
    whole, first, rest = (
        Lookalikes.of({name: values[rows] for name, values in columns.items()}, 0.2, 0)
        for rows in (slice(None), slice(4_000), slice(4_000, None))
    )
    assert (first + rest).rows.equals(whole.rows)
    assert whole.rows.height <= 4 * whole.vectors < 500


def test_a_placeholder_id_is_refused_or_warned_of_by_what_it_leaves(tmp_path):
    def with_unknown(count):
        person = pl.Series([f"p{row}" if row >= count else "n/k" for row in range(6_000)])
        return borrowers(6_000).with_columns(person=person)

    with pytest.raises(InputError, match=r'"person" has 900 of the 6,000 rows.*data\.missing'):
        run(with_unknown(900), tmp_path / "many", score="old", id="person")
    (warning,) = run(with_unknown(200), tmp_path / "some", score="old", id="person")[0].warnings
    assert '"person" has 200 of' in warning


@pytest.mark.parametrize(("spread", "held"), [(1, False), (5, True)])
def test_weights_that_swamp_the_table_hold_the_run_back(spread, held, tmp_path):
    table = borrowers(2_000).with_columns(w=np.random.default_rng(4).lognormal(0, spread, 2_000))
    trained, _ = run(table, tmp_path, score="old", weight="w")
    assert [failure.subject for failure in trained.stages["learn"].failures] == ["w"] * held
    assert any('"w"' in warning for warning in trained.warnings) == held
