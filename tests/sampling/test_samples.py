"""The samples against worlds whose probabilities are known."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.sampling.generation import _another
from betterworld.core.sampling.partition import HELD_OUT
from tests.learnability.population import custom, population, study
from tests.pipeline import train
from tests.sampling.stages import sampled

PARITY = {"kind": "statistical_parity", "by": "group"}
OWN_PARITY = "from tests.learnability.corrections import Parity\ncorrect = Parity('group')"
TABLE = population(60_000)
LIFT = (0.6 - 0.35) / (1 - 0.35)
PARITY_TRUTH = pl.when(group="b").then(LIFT + (1 - LIFT) * pl.col("chance")).otherwise("chance")


def assert_unbiased(rows, truth):
    """In each group and third of p, on both sides of the holdout, to 4 standard errors. The lift
    adds an error of at most 0.006."""
    cells = rows.group_by("group", "split", pl.col("chance").rank().over("group") // 10_200).agg(
        pl.len(), (pl.col("better_outcome", "better_probability") - truth).mean()
    )
    allowed = 4 * (0.25 / cells["len"] + 0.006**2).sqrt()
    assert cells.height == 12
    assert (cells["better_outcome"].abs() < allowed).all()
    assert (cells["better_probability"].abs() < allowed).all()


@pytest.mark.parametrize("labels", ["expected", "drawn"])
@pytest.mark.parametrize("how", ["outcomes", "predictions", "custom"])
def test_samples_of_parity_have_the_canonical_predictor_as_their_mean(how, labels, tmp_path):
    keys = custom(tmp_path, OWN_PARITY) if how == "custom" else PARITY | {"learn_from": how}
    assert_unbiased(sampled(TABLE, tmp_path, keys, labels=labels).rows, PARITY_TRUTH)


@pytest.mark.parametrize("labels", ["expected", "drawn"])
def test_so_do_the_samples_of_a_randomised_correction(labels, tmp_path):
    keys = {"kind": "random_assignment", "where": {"group": "b"}}
    rows = sampled(TABLE, tmp_path, keys, labels=labels).rows
    assert_unbiased(rows, pl.when(group="b").then(0.5).otherwise("chance"))
    tossed = set(rows.filter(group="b")["better_probability"])
    assert tossed == ({0, 1} if labels == "drawn" else {0.5})


def test_halves_and_certainties_give_the_same_samples_of_a_boost(tmp_path):
    rng, means = np.random.default_rng(0), []
    for chance in np.full(20_000, 0.5), np.tile([0.0, 1.0], 10_000):
        table = pl.DataFrame({"chance": chance, "y": rng.random(len(chance)) < chance})
        run = sampled(table, tmp_path, {"kind": "capped_boost", "amount": 0.2})
        means += [run.rows["better_probability"].mean(), np.minimum(chance + 0.2, 1).mean()]
    # Samples and truth, in turn. Four standard errors are 0.012.
    assert means == pytest.approx([0.6, 0.7, 0.6, 0.6], abs=0.012)


def test_parity_from_predictions_trains_to_the_scores_of_parity_from_outcomes(tmp_path):
    """Both end to end, and both against the lift that the probabilities themselves teach."""
    table, scores = TABLE[:10_000], []
    for how in "outcomes", "predictions":
        keys = study(table, tmp_path, PARITY | {"learn_from": how}, {"features": ["group"]})
        trained = train(keys, tmp_path / how)
        assert trained.stages["audit"].facts.verdict != "fail"
        scores.append(trained.score(table)["better_world_score"])
    np.testing.assert_allclose(*scores, atol=1e-9)
    # Four standard errors of a rate from 3,750 rows.
    assert (scores[1] - 0.6).abs().max() < 0.032


def test_a_custom_parity_and_the_built_in_one_make_the_same_samples(tmp_path):
    built_in = sampled(TABLE[:5_000], tmp_path, PARITY)
    own = sampled(TABLE[:5_000], tmp_path, custom(tmp_path, OWN_PARITY, by="group"))
    np.testing.assert_allclose(own.rows["better_probability"], built_in.rows["better_probability"])


@pytest.mark.parametrize(("own", "count"), [(False, 5), (True, 5), (True, 30)])
def test_no_label_comes_from_parameters_that_saw_its_part_or_the_holdout(own, count, tmp_path):
    keys = custom(tmp_path, OWN_PARITY) if own else PARITY
    before = sampled(TABLE[:3_000], tmp_path, keys, instantiations=count)
    part = before.rows["instantiation"]
    flipped = (part.is_null() | (part == count - 1)) & (before.rows["group"] == "a")
    table = TABLE[:3_000].with_columns(y=pl.when(flipped).then(1).otherwise("y"))
    after = sampled(table, tmp_path, keys, instantiations=count)
    changed = (after.rows["better_probability"] - before.rows["better_probability"]).abs() > 1e-9
    lifted = before.rows["group"] == "b"
    assert not changed.filter(lifted & (part == count - 1)).any()
    assert changed.filter(lifted & (part == 0)).any()


def test_a_drawn_label_takes_any_instantiation_but_its_own_evenly():
    own = np.repeat([HELD_OUT, 0, 3], 12_000)
    chosen = _another(own, 4, np.arange(len(own)), 0).reshape(3, -1)
    shares = np.array([np.bincount(line, minlength=4) for line in chosen]) / 12_000
    expected = np.array([[1 / 4] * 4, [0, 1 / 3, 1 / 3, 1 / 3], [1 / 3, 1 / 3, 1 / 3, 0]])
    assert shares == pytest.approx(expected, abs=0.018)
    assert shares[1, 0] == shares[2, 3] == 0


def test_small_groups_are_named_and_leave_the_others_as_they_were(tmp_path):
    odd = pl.DataFrame(
        {"group": ["c"] * 3 + ["d"] * 14 + ["e"] * 80, "y": [1] * 3 + [0] * 14 + [1] * 80}
    )
    table = pl.concat([TABLE[:20_000].drop("id"), odd], how="diagonal_relaxed")
    run = sampled(table, tmp_path, PARITY)
    assert run.learning.facts.small_groups == ("group = c", "group = d")
    assert run.learning.facts.instantiations == 10
    small, uniform = run.learning.warnings
    assert "group = c, group = d" in small
    assert "one outcome value in: group = e" in uniform
    # Four standard errors of a rate from 7,500 rows.
    for group in "ab":
        assert run.mean("better_probability", group=group) == pytest.approx(0.6, abs=0.023)


def test_weights_decide_the_rates_that_parity_equalises(tmp_path):
    table = TABLE[:20_000].with_columns(w=pl.when(group="a", y=1).then(3.0).otherwise(1.0))
    run = sampled(table, tmp_path, PARITY, {"weight": "w"})
    assert run.mean("better_probability", group="b") == pytest.approx(1.8 / 2.2, abs=0.02)
