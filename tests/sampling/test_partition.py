import numpy as np
import polars as pl
import pytest

from betterworld import InputError
from betterworld.core.sampling.partition import HELD_OUT, deal, frozen
from tests.learnability.population import population
from tests.sampling.stages import sampled

PARITY = {"kind": "statistical_parity", "by": "group"}


@pytest.mark.parametrize("seed", range(20))
def test_every_group_is_shared_out_evenly_to_one_person(seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(6, rng.integers(50, 3_000), p=rng.dirichlet(np.full(6, 0.4)))
    holdout, count = rng.uniform(0.05, 0.6), int(rng.integers(1, 40))
    dealt = deal(group, holdout, count, seed)
    for own in (dealt[group == one] for one in range(6)):
        assert abs(np.sum(own == HELD_OUT) - holdout * len(own)) <= 1
        assert np.ptp(np.bincount(own[own != HELD_OUT], minlength=count)) <= 1


def test_the_deal_follows_the_seed_and_not_the_order_of_the_rows():
    first, again, other = (deal(np.zeros(10_000, int), 0.25, 5, seed) for seed in (0, 0, 1))
    assert (first == again).all()
    # Independent deals agree on 0.25² + 5 × 0.15² of people, and any stretch is held out alike.
    assert np.mean(first == other) == pytest.approx(0.175, abs=0.016)
    assert np.mean(first[::4] == HELD_OUT) == pytest.approx(0.25, abs=0.035)


@pytest.mark.parametrize("spelling", [pl.Int64, pl.String])
def test_one_persons_rows_stay_together_even_across_groups(spelling, tmp_path):
    ids = pl.when(pl.col("id") >= 10).then(pl.col("id") % 700).cast(spelling)
    run = sampled(population(3_000).with_columns(id=ids), tmp_path, PARITY)
    people = (
        run.rows.drop_nulls("id")
        .group_by("id")
        .agg(pl.col("instantiation").n_unique(), (pl.col("person_rows") == pl.len()).all())
    )
    assert people["instantiation"].max() == 1
    assert people["person_rows"].all()
    assert run.stages[1].facts.people == 710
    assert run.stages[1].warnings[0].startswith('10 rows with no "id"')


def test_a_feature_vector_keeps_its_first_outcome_within_an_instantiation():
    outcome = np.array([1, 0, 0, 1, 0, 1, 0], np.int8)
    features = np.array([7, 7, 7, 7, 8, 7, 7], np.uint64)
    instantiation = np.array([0, 0, 1, 1, 0, HELD_OUT, HELD_OUT], np.int16)
    assert frozen(outcome, features, instantiation).tolist() == [1, 1, 0, 0, 0, 1, 0]


def test_outcomes_freeze_only_on_request_and_never_across_groups(tmp_path):
    table, data = population(3_000), {"features": ["region"]}
    by_row = sampled(table, tmp_path, PARITY, data).rows
    assert (by_row["outcome"] == by_row["y"]).all()
    rows = sampled(table, tmp_path, PARITY, data, individual="features").rows
    trained = rows.filter(split="train")
    first = trained.select(pl.col("y").first().over("instantiation", "group", "region"))["y"]
    assert (trained["outcome"] == first).all()
    assert (rows["real_outcome"] == rows["y"]).all()


def test_more_instantiations_than_people_are_refused(tmp_path):
    with pytest.raises(InputError, match="more than the 75 people"):
        sampled(population(100), tmp_path, PARITY, instantiations=738)
