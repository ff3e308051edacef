import warnings
from importlib.resources import files

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.study.gate import Gate
from betterworld.tasks.gate.audit_reasons import audit_reasons
from tests.audit.scored import coins
from tests.pipeline import train

PARITY = {"kind": "statistical_parity", "by": ["group"], "reference": {"group": "a"}}
LEARNER = """
import numpy as np
class Parity:
    def learn(self, people, p, weight, rng):
        a = (people["group"] == "a").to_numpy()
        return {"b": {"lift": max(p[a].mean() - p[~a].mean(), 0) / (1 - p[~a].mean())}}
    def apply(self, people, p, parameters, rng):
        lift = parameters["b"]["lift"] * (people["group"] == "b").to_numpy()
        return lift + (1 - lift) * p
"""


def certificate(trained):
    return certificate_of(
        {n: trained.table(f"audit/{n}") for n in ("summary", "cohorts", "groups")}
    )


def few_in_the_reference(seed, few=120, rows=12_000):
    """Group a's rate of 0.6 is everyone's in the better world."""
    in_a = np.arange(rows) < few
    chance = np.where(in_a, 0.6, 0.2)
    outcome = coins(np.random.default_rng(seed), chance)
    return pl.DataFrame({"group": np.where(in_a, "a", "b"), "old": chance, "y": outcome})


def audit(table, folder, transformation, score, **keys):
    table.write_parquet(path := folder / "people.parquet")
    study = {
        "data": {"path": str(path), "outcome": "y", "favourable": 1},
        "transformation": transformation,
    }
    with warnings.catch_warnings(action="ignore", category=betterworld.BetterworldWarning):
        return betterworld.audit(study | keys, score)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return train(str(files("betterworld.data") / "adult.toml"), tmp_path_factory.mktemp("demo"))


def test_the_demo_certifies_half_of_its_cohorts_and_accuses_nobody(demo):
    facts, found = demo.stages["audit"].facts, certificate(demo)
    assert (len(found.certified) + len(found.undecided), found.off, found.flagged) == (32, (), ())
    assert len(found.certified) == facts.cohorts_certified >= 16
    assert found.error_at_most <= 0.15
    assert facts.alpha_certified <= 0.37
    assert found.groups["sex = Female"][1] <= 0.05
    assert (found.target_set_by, found.withheld, demo.warnings) == ("sex = Male", None, [])


def test_the_gate_holds_back_a_run_whose_large_cohorts_are_not_all_certified(demo):
    facts = demo.stages["audit"].facts
    assert not list(audit_reasons(facts, Gate(certify_share=facts.certified_share)))
    (reason,) = audit_reasons(facts, Gate(certify_share=0.05))
    assert certificate(demo).undecided[0] == reason.subject


@pytest.mark.parametrize("way", ["parity", "drawn", "custom", "frozen"])
def test_a_small_reference_gives_no_bound_below_the_true_error(way, tmp_path):
    (tmp_path / "mine.py").write_text(LEARNER)
    custom = {"kind": "custom", "object": f"{tmp_path / 'mine.py'}:Parity", "by": ["group"]}
    sampling = {"drawn": {"labels": "drawn"}, "frozen": {"individual": "features"}}.get(way, {})
    table = few_in_the_reference(seed=0).with_columns(x=pl.int_range(pl.len()).sin())
    # Luck has given the reference a rate of 0.68.
    table[np.arange(120), "y"] = (np.arange(120) < 82) * 1.0
    keys = {
        "data": {"path": table, "outcome": "y", "favourable": 1, "score": "old"},
        "sampling": sampling,
    }
    trained = train(keys | {"transformation": custom if way == "custom" else PARITY}, tmp_path)
    error = abs(trained.score(table.tail(1))["better_world_score"].item() - 0.6)
    found = certificate(trained)
    assert found.groups["group = b"][0] <= 0.05 < error <= found.groups["group = b"][1] < 0.35
    assert not found.certified


@pytest.mark.parametrize("seed", range(4))
def test_a_small_stratum_neither_flags_nor_fails_the_true_score(seed, tmp_path):
    north, south = few_in_the_reference(seed, 50, 2_000), few_in_the_reference(9, 10_000, 20_000)
    table = pl.concat([north.with_columns(north=True), south.with_columns(north=False)])
    result = audit(table.with_columns(true=0.6), tmp_path, PARITY | {"within": ["north"]}, "true")
    assert (result.certificate.off, result.certificate.flagged) == ((), ())
    assert result.tables["discovered"].is_empty()
    assert "north = false" in result.certificate.certified


def test_an_uncorrected_score_is_shown_to_be_off_for_the_corrected_group(tmp_path):
    found = audit(few_in_the_reference(0, few=6_000), tmp_path, PARITY, "old").certificate
    assert (found.certified, set(found.off)) == (("group = a",), {"everyone", "group = b"})
    assert 0.33 < found.groups["group = b"][0] < 0.4 < found.groups["group = b"][1]


def test_a_corrected_group_that_is_no_cohort_still_has_a_bound(tmp_path):
    table = few_in_the_reference(0).with_columns(town=(pl.int_range(pl.len()) % 3).cast(str))
    affine = {"kind": "affine", "where": {"town": ["0", "1"]}, "intercept": 0.25, "slope": 0.75}
    least, most = audit(table, tmp_path, affine, "old").certificate.groups["town = 0 | town = 1"]
    assert 0.17 < least < 0.199 < most < 0.23


def test_one_instantiation_of_a_custom_learner_certifies_nothing(tmp_path):
    (tmp_path / "mine.py").write_text(LEARNER)
    custom = {"kind": "custom", "object": f"{tmp_path / 'mine.py'}:Parity", "by": ["group"]}
    table = few_in_the_reference(0, few=6_000)
    found = audit(table, tmp_path, custom, "old", sampling={"instantiations": 1}).certificate
    assert not found.certified
    assert "one instantiation" in found.withheld
