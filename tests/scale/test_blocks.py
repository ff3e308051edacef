"""Dealing in blocks, which shrink here so that a small table has many."""

from zlib import crc32

import numpy as np
import polars as pl
import pytest

from betterworld.core.columns.repeats import RepeatCount, row_hashes
from betterworld.core.sampling.partition import HELD_OUT, deal, seatings
from tests.learnability.population import population
from tests.sampling.stages import sampled

PARITY = {"kind": "statistical_parity", "by": "group"}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", 700)
    monkeypatch.setattr("betterworld.core.sampling.people.BLOCK_ROWS", 900)


def test_one_block_is_dealt_as_the_first_release_dealt_it():
    assert crc32(deal(np.arange(200_000) ** 2 % 7, 0.3, 7, 5).tobytes()) == 446528097


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_shared_out_evenly_however_they_fall_into_blocks(seed):
    rng = np.random.default_rng(seed)
    blocks = [rng.choice(6, rng.integers(1, 400), p=rng.dirichlet([0.3] * 6)) for _ in range(9)]
    holdout, count = rng.uniform(0.05, 0.6), int(rng.integers(1, 20))
    seats = seatings(np.array([np.bincount(block, minlength=6) for block in blocks]))
    each = [deal(block, holdout, count, seed, s) for block, s in zip(blocks, seats, strict=True)]
    dealt, group = np.concatenate(each), np.concatenate(blocks)
    for own in (dealt[group == one] for one in range(6)):
        assert abs(np.sum(own == HELD_OUT) - holdout * len(own)) <= 1
        assert np.ptp(np.bincount(own[own != HELD_OUT], minlength=count)) <= 1


@pytest.mark.parametrize("spelling", [pl.Int64, pl.String])
def test_a_persons_rows_meet_from_every_part_in_any_order(spelling, small_blocks, tmp_path):
    table = population(3_000).with_columns(id=(pl.col("id") % 700).cast(spelling))
    rows = sampled(table, tmp_path, PARITY).rows
    each = ["id", "person", "instantiation", "person_rows"]
    people = rows.group_by(each).len().sort("id")
    assert sorted(people["person"]) == list(range(700))
    assert people["person_rows"].equals(people["len"])
    assert people["instantiation"].null_count() == 175
    backwards = sampled(table.reverse(), tmp_path, PARITY).rows
    assert backwards.group_by(each).len().sort("id").equals(people)


def test_rows_without_an_id_are_people_of_their_own_in_every_block(small_blocks, tmp_path):
    ids = pl.when(pl.col("id") % 10 > 0).then(pl.col("id") % 100)
    run = sampled(population(3_000).with_columns(id=ids), tmp_path, PARITY)
    assert run.stages[1].facts.people == run.rows["person"].n_unique() == 300 + 90
    assert run.stages[1].warnings[0].startswith('300 rows with no "id"')


def test_a_feature_vector_keeps_its_first_outcome_across_blocks(small_blocks, tmp_path):
    data = {"features": ["region"], "id": None}
    rows = sampled(population(3_000), tmp_path, PARITY, data, individual="features").rows
    assert rows["person"].to_list() == list(range(3_000))
    trained = rows.filter(split="train")
    first = trained.select(pl.col("y").first().over("instantiation", "group", "region"))["y"]
    assert (trained["outcome"] == first).all()
    assert (trained["outcome"] != trained["y"]).any()


def test_a_row_has_one_hash_whether_its_text_is_coded_or_not():
    for text in (["a", "b", "a", "b"], ["a", None, "a", None]):
        plain = pl.DataFrame({"^t$": text, "n": [1.0, 1.0, 1.0, 2.0]})
        coded = pl.DataFrame([pl.Series("^t$", text, pl.Categorical), plain["n"]])
        hashes = row_hashes(plain)
        assert (hashes == row_hashes(coded)).all()
        assert (hashes == hashes[0]).tolist() == [True, False, True, False]
        assert hashes[1] != hashes[3]


@pytest.mark.parametrize("different", [3, 40_000, 400_000])
def test_repeats_in_a_long_table_are_estimated_from_a_range_of_hashes(different, monkeypatch):
    monkeypatch.setattr("betterworld.core.columns.repeats.EXACT_ROWS", 10_000)
    hashes, count = row_hashes(pl.DataFrame({"x": np.arange(400_000) % different})), RepeatCount()
    for start in range(0, 400_000, 4_000):
        count.merge(RepeatCount.of(hashes[start : start + 4_000], start))
        assert sum(map(len, count.kept)) <= 20_000
    # The standard error is at most 1 / √10,000.
    assert count.rate == pytest.approx(1 - different / 400_000, abs=0.04)
