import numpy as np
import polars as pl
import pytest

from betterworld.core.holdout import Scored
from betterworld.findings import messages, worded
from betterworld.tasks.audit.stability import stability_tables
from tests.learnability.population import custom, population
from tests.sampling.stages import sampled

PARITY = {"kind": "statistical_parity", "by": "group"}
TABLE = population(20_000)


def measured(table, folder, keys, rows=None, **sampling):
    run, people = sampled(table, folder, keys, **sampling), table[:rows]
    ones, p = np.ones(people.height), people["chance"].to_numpy()
    sample = Scored(people.drop("chance", "y"), np.arange(len(p)), ones, ones, p, p, p, p)
    files, warnings = stability_tables(run.work, run.stages[0], run.learning, sample, run.study)
    return pl.read_parquet(files["stability"]), pl.read_parquet(files["correction"]), warnings


def test_random_assignment_of_halves_is_washed_out_and_only_large_set_stable(tmp_path):
    keys = {"kind": "random_assignment", "where": {"group": "b"}}
    table, _, warnings = measured(TABLE.with_columns(chance=0.5), tmp_path, keys, rows=300)
    everyone, others, chosen = table.rows(named=True)
    assert table["canonical_mean"].to_list() == pytest.approx([0.5] * 3)
    assert everyone["global_error"] == pytest.approx(chosen["share"] / 2, abs=0.001)
    assert (everyone["globally_stable"], others["globally_stable"]) == (False, True)
    assert table["large_set_stable"].all()
    assert "washed out for group = b:" in messages(worded(warnings))[0]


@pytest.mark.parametrize("count", [10, 738])
def test_paritys_error_is_the_whole_tables_at_any_number_of_parts(count, tmp_path):
    table, curves, warnings = measured(TABLE, tmp_path, PARITY, instantiations=count)
    lifted = table.row(2, named=True)
    # At its own mean, the group's answer errs by both rates' errors, from 7,500 rows each.
    error = np.sqrt((0.6 * 0.4 + (0.4 / 0.65) ** 2 * 0.35 * 0.65) / 7_500)
    assert 0.6 < lifted["large_set_error"] / (1.96 * error) < 1.8
    assert lifted["part_spread"] > 2 * error
    assert lifted["canonical_mean"] == pytest.approx(0.6, abs=4 * error + 0.01)
    assert table["globally_stable"].all()
    assert not warnings
    line = curves.filter(group="group = b")
    truth = 5 / 13 + 8 / 13 * line["p"]
    assert ((line["corrected"] - truth).abs() <= line["upper"] - line["lower"] + 1e-9).all()


def test_one_coin_for_everybody_is_not_large_set_stable(tmp_path):
    source = """
class correct:
    randomised = True
    def apply(self, people, p, parameters, rng): return p / 2 + rng.integers(2) / 2
"""
    table, curves, _ = measured(TABLE[:500], tmp_path, custom(tmp_path, source))
    assert table.select("group", "large_set_stable").rows() == [("everyone", False)]
    assert curves.height == 21


def test_a_learners_own_coin_is_not_taken_to_shrink_with_the_rows(tmp_path):
    source = """
class correct:
    def learn(self, people, p, weight, rng): return {"all": {"lift": rng.uniform(0, 0.2)}}
    def apply(self, people, p, parameters, rng): return parameters["all"]["lift"] + 0.8 * p
"""
    table, _, _ = measured(TABLE[:500], tmp_path, custom(tmp_path, source), instantiations=40)
    assert table["large_set_error"][0] == pytest.approx(0.1, abs=0.05)


def test_one_instantiation_leaves_a_learners_stability_unknown(tmp_path):
    table, curves, _ = measured(TABLE[:500], tmp_path, PARITY, instantiations=1)
    assert table["globally_stable"].null_count() == table["large_set_error"].null_count() == 3
    assert (curves["lower"] == curves["upper"]).all()


def test_the_picture_is_bounded_in_groups_and_an_empty_sample_gives_empty_tables(tmp_path):
    many = TABLE.with_columns(group=pl.format("g{}", pl.col("id") % 300))
    table, curves, _ = measured(many, tmp_path, PARITY)
    assert (table.height, curves["group"].n_unique()) == (301, 12)
    table, curves, _ = measured(TABLE[:500], tmp_path, PARITY, rows=0)
    assert table.is_empty()
    assert curves.is_empty()
