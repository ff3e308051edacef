import json
import shutil
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betterworld
from tests.operations.lending import applicants, current, manifest, newest, write_study
from tests.operations.retraining import retrain, shuffled

FROZEN = Path(__file__).parents[1] / "fixtures" / "format-1"
both_releases = pytest.mark.parametrize(
    "frozen", [FROZEN, FROZEN.with_name("format-2")], ids=lambda folder: folder.name
)


@pytest.fixture
def frozen():
    return FROZEN


@pytest.fixture
def store(frozen, tmp_path):
    return shutil.copytree(frozen / "store", tmp_path / "store")


@both_releases
def test_an_earlier_store_opens_verifies_and_scores_as_it_did(frozen, store, tmp_path, cli):
    assert manifest(newest(store))["format_version"] == 1
    assert cli("verify", store).code == 0
    assert current(store) in cli("runs", store).out
    assert cli("score", store, frozen / "rows.csv", "--out", tmp_path / "scores.csv").code == 0
    scores, expected = (pl.read_csv(folder / "scores.csv") for folder in (tmp_path, frozen))
    assert_frame_equal(scores, expected, rel_tol=0, abs_tol=1e-12)


@both_releases
def test_an_earlier_store_is_monitored_into_an_earlier_folder(frozen, store, tmp_path, cli):
    watch = shutil.copytree(FROZEN.with_name("format-2") / "watch", tmp_path / "watch")
    before = (watch / "report.html").read_bytes()
    earlier_rows = pl.read_parquet(watch / "audit/summary.parquet")["rows"][0]
    applicants(2_000, seed=1).write_parquet(later := tmp_path / "later.parquet")
    assert cli("monitor", store, later, "--out", watch).code == 0
    assert (watch / "report.html").read_bytes() != before
    kept = pl.read_parquet(watch / "history.parquet").filter(cohort="everyone")["rows"]
    assert kept.to_list() == [earlier_rows, 2_000]


def test_a_new_run_is_compared_with_a_format_1_run_and_can_give_way_to_it(
    prefect_server, store, tmp_path, cli
):
    old = current(store)
    assert cli("run", write_study(tmp_path, applicants(2_000, seed=1)), "--out", store).code == 0
    measures = set(pl.read_parquet(newest(store) / "audit/drift.parquet")["measure"])
    assert measures >= {"score_movement", "auc", "log_loss"}
    assert cli("rollback", store).code == 0
    assert current(store) == old


def test_a_format_1_run_holds_back_a_loss_of_skill_and_is_the_milestone(store):
    old, gate = current(store), retrain(store, shuffled(applicants(2_000, 1), "income", 1)).gate
    assert (gate.anchor, current(store)) == (old, old)
    assert any("held-out" in reason and "bad join" in reason for reason in gate.reasons)


def test_keys_added_since_a_run_do_not_make_its_study_look_edited(prefect_server, store, tmp_path):
    study = manifest(newest(store))["study"]
    applicants(2_000, seed=1).with_columns(age=pl.int_range(2_000) % 60).write_parquet(
        path := tmp_path / "table.parquet"
    )
    study["data"] |= {"path": str(path), "favourable": 1}
    result = betterworld.run(study, store, progress=False)
    assert 'The column "age" is new (gate.ignore).' in result.reasons


@both_releases
def test_earlier_deployments_find_their_flows_and_run(prefect_server, frozen, store, tmp_path):
    text = (frozen / "deployments.json").read_text().replace("/FOLDER", tmp_path.as_posix())
    applicants(2_000, seed=1).write_parquet(tmp_path / "table.parquet")
    applicants(2_000, seed=2).write_parquet(tmp_path / "later.parquet")
    old = current(store)
    for deployment in json.loads(text):
        module, _, name = deployment["entrypoint"].rpartition(".")
        flow = getattr(import_module(module), name)
        assert flow.name == deployment["flow"]
        if study := deployment["parameters"].get("study"):
            with pytest.raises(betterworld.InputError, match="favourable = 1"):
                flow(**deployment["parameters"])
            assert current(store) == old
            study["data"]["favourable"] = 1  # the changelog's upgrade step
        flow(**deployment["parameters"])
    assert current(store) != old
    assert pl.read_csv(tmp_path / "scores.csv").height == 2_000
