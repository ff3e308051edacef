"""`sweep`: what its variants share, what it refuses, and how its page reads them."""

import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld
from betterworld import InputError, NotLearnableError
from betterworld.core.model.trees import Forest
from betterworld.flows.runner import Runner
from betterworld.flows.variants import SweepPlan, run_variants
from betterworld.schemas.study.variants import study_toml
from betterworld.store.workspace import Workspace
from tests.pipeline import train
from tests.report.conftest import words

BOOST = {"kind": "capped_boost", "where": {"group": "B"}, "amount": 0.3}


@dataclass
class CountingRunner(Runner):
    runs: Counter = field(default_factory=Counter)

    def run(self, stage, given):
        self.runs[stage.__name__] += 1
        return super().run(stage, given)


@pytest.fixture
def runner(tmp_path):
    (tmp_path / "work").mkdir()
    return CountingRunner(Workspace(tmp_path / "work"))


def test_variants_share_their_stages_and_each_equals_a_run_of_its_own(study, runner, tmp_path):
    vary = {"transformation.strength": np.array([1, 0.5]), "model.blind": [(), ["group"]]}
    result = run_variants(runner, SweepPlan.of(study(), vary, tmp_path / "out"))

    shared = {"ingest": 1, "partition": 1, "learn": 2, "generate": 2, "predictor": 2, "fit": 4}
    assert {stage: runner.runs[stage] for stage in shared} == shared
    table = pl.read_parquet(tmp_path / "out" / "sweep.parquet")
    assert table["variant"].unique(maintain_order=True).to_list() == [
        f"transformation.strength={strength}, model.blind={blind}"
        for strength in (1.0, 0.5)
        for blind in ("[]", '["group"]')
    ]
    alone = train(study(transformation={"strength": 0.5}), tmp_path / "run")
    third = result.variants[2]
    assert table.columns[0] == "variant"
    assert_frame_equal(table.filter(variant=third.name)[:, 1:], alone.table("audit/decisions"))
    assert third.certificate.error_at_most == alone.stages["audit"].facts.error_at_most


def test_strengths_put_rows_through_the_trees_once_and_still_equal_their_own_runs(
    study, loans, runner, tmp_path, monkeypatch
):
    # Trees are grown only where they find something that a smooth fit cannot.
    pocket = (pl.col("age") % 10 < 5) & (pl.col("amount") > 8_000) & (pl.col("pd") < 0.2)
    table = loans.with_columns(pl.col("defaulted") | pocket)
    keys = study(table, data={"score": None, "features": ["age", "amount", "pd"]})
    alone = train(keys, tmp_path / "run")
    assert alone.stages["fit"].facts.trees

    predicted, predict = Counter(), Forest.predict

    def counted(forest, matrix):
        predicted[forest.trees, matrix.tobytes()] += 1
        return predict(forest, matrix)

    monkeypatch.setattr(Forest, "predict", counted)
    result = run_variants(runner, SweepPlan.of(keys, {"transformation.strength": [0.5, 1]}, None))
    assert set(predicted.values()) == {1}
    last = result.table.filter(variant="transformation.strength=1")
    assert_frame_equal(last.drop("variant"), alone.table("audit/decisions"))


def test_other_groups_keep_the_holdout_and_an_unlearnable_variant_stops_no_other(
    study, loans, runner, tmp_path
):
    table = loans.with_columns(**{"<i>region</i>": (pl.col("age") % 2).cast(pl.String)})
    parity = ({"kind": "statistical_parity", "by": [by]} for by in ("group", "<i>region</i>"))
    plan = SweepPlan.of(study(table), {"transformation": [BOOST, *parity]}, tmp_path / "out")
    result = run_variants(runner, plan)

    assert [bool(variant.refusal) for variant in result.variants] == [True, False, False]
    assert any("Variant 1" in w and "cannot be learned" in w for w in result.warnings)
    baselines = result.table.filter(score="existing", group="everyone")
    assert baselines["variant"].to_list() == [variant.name for variant in result.variants[1:]]
    assert baselines["value"][0] == pytest.approx(baselines["value"][1], rel=1e-12)
    assert "&lt;i&gt;region" in result.html
    assert "<i>region" not in result.html
    written = json.loads((tmp_path / "out" / "manifest.json").read_text("utf-8"))
    assert written["variants"][0]["refusal"] == result.variants[0].refusal


def test_a_sweep_of_which_nothing_can_be_learned_fails_and_writes_nothing(study, runner, tmp_path):
    with pytest.raises(NotLearnableError, match="No variant"):
        run_variants(runner, SweepPlan.of(study(), {"transformation": [BOOST]}, tmp_path / "out"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "vary",
    [
        {"model.blind": [[], ["gruop"]]},
        {"model.blind": [[], ["pd"]]},
        {"decision.loss": [1, "group"]},
    ],
)
def test_a_slip_in_the_last_variant_is_found_before_the_first_is_fitted(study, runner, vary):
    with pytest.raises(InputError, match=next(iter(vary))):
        run_variants(runner, SweepPlan.of(study(), vary, None))
    assert not runner.runs["partition"]


def test_a_sweep_replaces_its_own_files_and_no_others(study, runner, tmp_path):
    out = tmp_path / "out"
    for share in 0.5, 0.6:
        run_variants(runner, SweepPlan.of(study(), {"decision.share": [share]}, out))
    assert set(pl.read_parquet(out / "sweep.parquet")["variant"]) == {"decision.share=0.6"}
    (out / "sweep.parquet").write_text("mine")
    with pytest.raises(InputError, match=r"holds sweep\.parquet"):
        SweepPlan.of(study(), {"decision.share": [0.5]}, out)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["transformation.strength"], "For example --vary"),
        (["transformation.strength="], "For example --vary"),
        (["=1"], "For example --vary"),
        (["decision.select=highest,lowest"], "text in quotes"),
        (["seed=1]\nother=[2"], "For example --vary"),
        (["seed=" + "[" * 5_000], "For example --vary"),
        (["transformation.strenght=0,1"], 'Did you mean "strength"'),
        (["strength=0,1"], "strength: unknown key"),
        (["transformation.strength=0,50"], "strength=50:\ntransformation.strength: should be less"),
        (["transformation.strength=1,1.0"], "given twice"),
        (["seed=1", "seed=2"], "names seed twice"),
        (["data.path.name=1"], "path holds a value"),
        (["decision.threshold=0.8"], "not both"),
        ([f"{key}={','.join(map(str, range(11)))}" for key in ("seed", "decision.gain")], "100"),
    ],
)
def test_a_bad_vary_exits_2_with_its_cure_before_the_table_is_opened(
    cli, study, tmp_path, options, cure
):
    (keys := study())["data"]["path"] = "absent.csv"
    (file := tmp_path / "study.toml").write_text(study_toml(keys))
    ended = cli("sweep", file, *(f"--vary={o}" for o in options), "--out", tmp_path / "out")
    assert (ended.code, (tmp_path / "out").exists()) == (2, False)
    assert cure in ended.err
    assert len(ended.err) < 600


@pytest.mark.parametrize(
    "vary", [{}, {"seed": 1}, {"seed": []}, {"data.id": "id"}, {"seed": [dir]}]
)
def test_bad_values_from_python_are_refused(study, vary):
    with pytest.raises(InputError, match="value"):
        betterworld.sweep(study(), vary)


def test_a_variant_that_harms_the_group_is_marked_and_the_present_score_kept(study, runner):
    result = run_variants(runner, SweepPlan.of(study(), {"transformation.strength": [0, 1]}, None))
    assert "The choice The present score." in words(result.html, "header")
    assert "In variant 1, the group is worse off than now" in words(result.html, "header")
    rows = words(result.html, "trade-off").split("Keep the present score")[1].split("Variant ")
    assert ["worse off" in row for row in rows] == [False, True, False]
    lowest = result.table.filter(score="audited", group="group = B")["impact_ratio"][0]
    assert f"with “0% strength”, {lowest:.2f} (change" in rows[-1]
