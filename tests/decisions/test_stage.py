"""`[decision]` and `data.score_is`, from a study to the table `decisions`."""

import tomllib

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld
from betterworld import BetterworldWarning, InputError
from betterworld.schemas.study.loading import load_study
from tests.decisions.brute_force import chance_of_selection, figures
from tests.pipeline import train

pytestmark = pytest.mark.filterwarnings("ignore:The learned correction is known")


def test_a_run_in_many_parts_equals_a_calculation_from_its_own_scores(
    study, loans, tmp_path, monkeypatch
):
    monkeypatch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", 900)
    rng = np.random.default_rng(0)
    table = loans.with_columns(
        pl.col("pd").round(2),
        person=rng.integers(0, 3_000, len(loans)),
        weight=rng.integers(0, 4, len(loans)),
        # A loss is known only where there was one.
        exposure=pl.when("defaulted").then("exposure"),
    )
    keys = study(table, data={"id": "person", "weight": "weight", "ignore": ["exposure"]})
    run = train(keys | {"cohorts": {"columns": ["age"]}}, tmp_path / "run")
    assert (run.folder / "outcomes.parquet").is_dir()

    held = table.filter(run.table("partition")["split"] == "holdout", pl.col("weight") > 0)
    scored, weight, good = run.score(held), held["weight"].to_numpy(), ~held["defaulted"].to_numpy()
    value = np.where(good, held["margin"], -held["exposure"].to_numpy())
    scores = {
        "existing": 1 - held["pd"],
        "real_world": scored["real_world_score"],
        "audited": scored["better_world_score"],
    }
    chances = {n: chance_of_selection(s.to_numpy(), weight, share=0.7) for n, s in scores.items()}
    found = run.table("audit/decisions")
    attributes = found["attribute"].unique(maintain_order=True).to_list()
    assert attributes == ["everyone", "group", "age", "group & age"]
    for score, (chance, cutoff) in chances.items():
        for group, inside in (("everyone", weight > 0), ("group = B", held["group"] == "B")):
            wanted = figures(np.array(inside), chance, chances["existing"][0], weight, good, value)
            row = found.filter(score=score, group=group).row(0, named=True)
            assert {column: row[column] for column in wanted} == pytest.approx(wanted, abs=1e-6)
            assert row["cutoff"] == pytest.approx(cutoff)


def test_a_probability_of_default_gives_what_its_complement_does(study, loans, tmp_path):
    complement = loans.with_columns(pd=(1 - pl.col("pd")).round(4))
    plain = train(study(complement, data={"score_is": None}), tmp_path / "plain")
    flipped = train(study(), tmp_path / "flipped")

    assert_frame_equal(flipped.table("audit/decisions"), plain.table("audit/decisions"))
    assert_frame_equal(flipped.score(loans, explain=True), plain.score(complement, explain=True))


def test_an_audit_compares_a_score_with_the_studys_own(study, loans):
    table = loans.with_columns(pl.col("pd").round(2)).with_columns(new=pl.col("pd") / 2)
    keys = study(table, decision={"share": None, "threshold": 0.93})
    found = betterworld.audit(keys, "new").tables["decisions"].filter(group="everyone")

    # A probability of default of exactly 0.07 reaches the threshold.
    before, after = (table["pd"] <= 0.07).sum(), (table["new"] <= 0.07).sum()
    assert (table["pd"] == 0.07).any()
    assert found.select("score", "selected", "gained", "lost").rows() == [
        ("existing", before, 0, 0),
        ("audited", after, after - before, 0),
    ]


def test_an_audit_goes_on_without_a_baseline_that_has_gaps(study, loans):
    table = loans.with_columns(new="pd", pd=pl.when(pl.col("age") > 30).then("pd"))
    with pytest.warns(BetterworldWarning, match='"pd", is missing or outside 0 to 1'):
        found = betterworld.audit(study(table), "new").tables["decisions"]
    assert set(found["score"]) == {"audited"}


@pytest.mark.parametrize(
    ("flip", "score_is", "cure"),
    [
        (False, "favourable", 'set data.score_is = "unfavourable"'),
        (True, "unfavourable", "remove data"),
    ],
)
def test_a_reversed_score_whose_direction_is_stated_gets_a_hint(
    study, loans, tmp_path, flip, score_is, cure
):
    table = loans.with_columns(pd=1 - pl.col("pd")) if flip else loans
    keys = study(table, data={"score_is": score_is})
    with pytest.warns(BetterworldWarning, match=f'"pd" ranks people the wrong way.*{cure}'):
        betterworld.audit(keys, "pd")
    assert any(cure in warning for warning in train(keys, tmp_path / "run").warnings)


def test_without_a_decision_the_recorded_rate_stands_in(study, loans):
    table = betterworld.audit(study(decision=None), "pd").tables["decisions"]
    everyone = table.row(0, named=True)
    assert everyone["rule"] == "stand-in"
    assert everyone["selection_rate"] == pytest.approx(1 - loans["defaulted"].mean())
    assert everyone["value"] == pytest.approx(-everyone["unfavourable"])


@pytest.mark.parametrize(
    ("strength", "select", "said"),
    [(0.05, "highest", "Another strength"), (1, "highest", None), (1, "lowest", "lowers its prio")],
)
def test_a_corrected_group_that_is_selected_less_is_named(study, tmp_path, strength, select, said):
    decision = {"select": select, "share": 0.7 if select == "highest" else 0.2}
    keys = study(transformation={"strength": strength}, decision=decision)
    warnings = [w for w in train(keys, tmp_path / "run").warnings if "selected less" in w]
    assert len(warnings) == bool(said)
    assert all("group = B" in w and "group = A" not in w and said in w for w in warnings)


@pytest.mark.parametrize(
    ("decision", "cure"),
    [
        ({"share": None}, "set either share"),
        ({"threshold": 0.8}, "not both"),
        ({"share": 70}, "0.7 selects 70%"),
        ({"share": True}, "decision.share: should be a valid number"),
        ({"share": None, "threshold": 620}, "from 0 to 1"),
        ({"select": "top"}, "'highest' or 'lowest'"),
        ({"loss": -1}, "write it as 1"),
        ({"gain": float("nan")}, "decision.gain"),
        ({"shares": 0.7}, 'Did you mean "share"'),
    ],
)
def test_a_bad_decision_is_refused_with_its_cure(study, decision, cure):
    with pytest.raises(InputError, match=cure):
        load_study(study(decision=decision))


@pytest.mark.parametrize(
    ("loss", "cure"),
    [
        ("exposur", 'decision.loss.*"exposure"'),
        ("group", "Name a column of numbers"),
        ("gaps", r"in \d+ rows whose outcome"),
    ],
)
def test_a_bad_column_of_amounts_is_refused_by_check(study, loans, loss, cure):
    table = loans.with_columns(gaps=pl.when(pl.col("age") > 30).then("amount"))
    with pytest.raises(InputError, match=cure):
        betterworld.check(study(table, decision={"loss": loss}))


def test_init_says_which_way_people_move_and_offers_a_decision_that_loads(cli, study):
    printed = cli("init", study()["data"]["path"]).out
    assert "LOWERS" in printed
    before, offered = printed.split("# [decision]")
    keys = tomllib.loads(before + "[decision]" + offered.replace("\n# ", "\n"))
    assert load_study(keys).decision.share == 0.7
