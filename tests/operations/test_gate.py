import json

import polars as pl
import pytest

from tests.operations.lending import applicants, current, manifest, newest, write_study


def retrain(cli, store, table, **keys):
    ended = cli("run", write_study(store.parent, table, **keys), "--out", store)
    drift = pl.read_parquet(newest(store) / "audit/drift.parquet")
    return ended, set(drift.filter("exceeded")["measure"])


def test_new_samples_of_the_same_people_are_published(cli, store):
    for seed in (1, 2):
        before = current(store)
        ended, exceeded = retrain(cli, store, applicants(seed=seed))
        assert (ended.code, exceeded) == (0, set())
        assert current(store) == newest(store).name
        assert manifest(newest(store))["gate"]["compared_with"] == before
    measures = set(pl.read_parquet(newest(store) / "audit/drift.parquet")["measure"])
    assert measures >= {"rows", "outcome_rate", "mix", "parameter", "mean_score", "score_movement"}


def test_a_drifted_run_is_kept_and_explained_but_not_published(cli, store):
    pointer = (store / "current.json").read_bytes()
    ended, exceeded = retrain(cli, store, applicants(seed=1, shift=1.2))
    assert ended.code == 4
    assert exceeded >= {"outcome_rate", "mean_score", "score_movement"}
    assert (store / "current.json").read_bytes() == pointer
    assert "outcome rate" in ended.err
    assert "gate.max_rate_change" in ended.err
    assert "gate.max_rate_change" in (newest(store) / "report.html").read_text()
    assert cli("verify", store).code == 0
    listed = json.loads(cli("runs", store, "--json").out)["runs"]
    assert [run["status"] for run in listed] == ["current", "held back"]


@pytest.mark.parametrize(
    ("fault", "measure"),
    [
        pytest.param(pl.col("income") * 100 + 500, "mix", id="another unit"),
        pytest.param(-pl.col("income"), "score_movement", id="a flipped sign"),
        pytest.param(pl.col("repaid").alias("settled"), "column", id="a new column"),
    ],
)
def test_a_broken_export_with_the_usual_outcome_rate_is_held_back(cli, store, fault, measure):
    ended, exceeded = retrain(cli, store, applicants(seed=1).with_columns(fault))
    assert ended.code == 4
    assert measure in exceeded
    assert "outcome_rate" not in exceeded


def test_the_comparison_can_be_switched_off_and_the_verdict_made_stricter(cli, store):
    drifted = applicants(seed=1, shift=1.2)
    assert retrain(cli, store, drifted, more="[gate]\ncompare = false")[0].code == 0
    ended, _ = retrain(cli, store, drifted, more="[gate]\nrequire_pass = true")
    assert manifest(newest(store))["verdict"] == "inconclusive"
    assert ended.code == 4
    assert "gate.require_pass" in ended.err


def test_a_first_run_whose_audit_fails_is_kept_but_not_published(prefect_server, cli, tmp_path):
    # A model that is blind to the group cannot follow a correction that depends on nothing else.
    kind = 'kind = "affine"\nwhere = { group = "b" }\nintercept = 0.9\nslope = 0.1'
    store = tmp_path / "store"
    ended, _ = retrain(cli, store, applicants(6_000), kind=kind, more='[model]\nblind = ["group"]')
    assert (ended.code, manifest(newest(store))["verdict"]) == (4, "fail")
    assert "audit failed" in ended.err
    assert not (store / "current.json").exists()
    scoring = cli("score", store, tmp_path / "table.parquet", "--out", tmp_path / "scores.csv")
    assert scoring.code == 2
    assert "promote" in scoring.err


def test_a_run_that_cannot_be_compared_with_a_damaged_one_waits_for_a_person(cli, store):
    (newest(store) / "parameters.parquet").unlink()
    ended, _ = retrain(cli, store, applicants(seed=1))
    assert ended.code == 4
    assert "parameters.parquet is missing" in ended.err
    assert cli("promote", store, newest(store).name).code == 0
