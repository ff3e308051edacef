import json
import re
import shutil

import numpy as np
import polars as pl
import pytest

import betterworld
from tests.operations.lending import applicants, contents, current, newest
from tests.operations.retraining import FROM_SCORE, retrain, scored

ROWS = 20_000


def month(number, rows=ROWS, **changes):
    table = scored(applicants(rows, seed=number, **changes))
    return table.with_columns(on=pl.date(2024, number, 1 + pl.int_range(rows) % 28))


def worsened(table, where, share=1 / 3):
    """A share of these people's good outcomes turn bad."""
    turned = where & pl.Series(np.random.default_rng(0).random(table.height) < share)
    return table.with_columns(repaid=pl.col("repaid") * ~turned)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("monitored") / "store"
    assert retrain(store, month(1), data=f'{FROM_SCORE}\ntime = "on"').gate.passed
    return store


@pytest.fixture
def monitor(cli, tmp_path):
    def monitored(store, table, *options, **saved):
        table.write_csv(tmp_path / "later.csv", **saved)
        return cli("monitor", store, tmp_path / "later.csv", "--out", tmp_path / "out", *options)

    return monitored


def test_like_outcomes_pass_beside_the_models_own_run_and_change_nothing(store, monitor, tmp_path):
    before, ended = contents(store), monitor(store, month(2).drop("income"), separator=";")
    assert (ended.code, contents(store)) == (0, before)
    assert "trained on" not in ended.err
    assert current(store) in ended.out
    assert "Change since training" in ended.out
    out = tmp_path / "out"
    for name in ("summary", "cohorts", "groups", "decisions"):
        own = (newest(store) / f"audit/{name}.parquet").read_bytes()
        assert (out / f"audit/own_{name}.parquet").read_bytes() == own
    assert pl.read_parquet(out / "audit/summary.parquet")["rows"].to_list() == [ROWS] * 2
    measures = set(pl.read_parquet(out / "audit/drift.parquet")["measure"])
    assert measures >= {"auc", "log_loss", "outcome_rate", "mix", "mean_score"}
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["run"], manifest["passed"], manifest["drift"]) == (current(store), True, [])
    assert monitor(store, month(3)).code == 0


def test_one_cohorts_worse_outcomes_fail_and_are_named(store, monitor):
    ended = monitor(store, worsened(month(2), pl.col("region") == "west"))
    assert ended.code == 4
    assert "region = west" in ended.err.partition("The model fails")[2]
    assert "north" not in ended.err


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_outcomes_are_corrected_as_published_and_not_afresh(store, tmp_path):
    later = worsened(month(2), pl.col("group") == "b", share=1 / 2)
    later.write_parquet(tmp_path / "later.parquet")
    result = betterworld.monitor(store, tmp_path / "later.parquet")
    learned = pl.read_parquet(newest(store) / "parameters.parquet")
    lift = learned.filter(group="group = b", parameter="lift")["value"].mean()
    rate = later.filter(group="b")["repaid"].mean()
    found = result.tables["cohorts"].filter(world="better", cohort="group = b")
    assert found["mean_label"].item() == pytest.approx(rate + lift * (1 - rate))
    own = result.tables["own_cohorts"].filter(world="better", cohort="group = b")
    assert found["correction_error"].item() >= own["correction_error"].item() > 0
    assert (result.passed, "group = b" in result.certificate.off) == (False, True)
    assert "The outcome rate of group = b" in result.drift[0]


def test_other_people_with_the_same_chances_are_drift_and_no_fail(store, monitor):
    ended = monitor(store, month(2).filter(pl.col("old") > 0.3))
    assert ended.code == 0
    assert "with the model's own run went past the limit" in ended.out


def test_new_groups_new_values_and_rows_from_before_the_holdout_are_counted(store, monitor):
    first = pl.int_range(pl.len()) < 100
    later = month(2, 2_000).with_columns(
        group=pl.when(pl.int_range(pl.len()) < 15).then(pl.lit("c")).otherwise("group"),
        region=pl.col("region").replace("west", "east"),
        on=pl.when(first).then(pl.date(2024, 1, 2)).otherwise("on"),
    )
    ended = monitor(store, later, "--allow-changed", "region")
    assert ended.code == 0
    assert "leaves out 15 rows in groups that the model was not trained on" in ended.err
    assert 'Column "region" has values that training did not' in ended.err
    assert "in about 85 rows. The model may have been trained on them" in ended.err


def test_a_broken_column_is_reported_and_fails_unless_it_is_allowed(store, monitor, tmp_path):
    later = month(2, 2_000).with_columns(pl.col("region").replace("west", "W"))
    ended = monitor(store, later)
    assert (ended.code, '--allow-changed "region"' in ended.err) == (4, True)
    page = (tmp_path / "out/report.html").read_text()
    assert all(words in page for words in ("Failed", "has values that training did not"))
    with pytest.warns(betterworld.BetterworldWarning):
        allowed = betterworld.monitor(store, tmp_path / "later.csv", allow_changed=["region"])
    assert allowed.passed
    assert any('"region" has values' in warning for warning in allowed.warnings)


def test_a_missing_column_or_a_place_in_the_store_is_bad_input(store, monitor, cli, tmp_path):
    ended = monitor(store, month(2, 100).drop("region"))
    assert (ended.code, "region" in ended.err) == (2, True)
    assert cli("monitor", store, tmp_path / "later.csv", "--out", newest(store)).code == 2


@pytest.mark.parametrize("edited", ["own.py", "shared/lines.py"])
@pytest.mark.parametrize("reference", ["own.py:correct", "own:correct"])
def test_edited_custom_code_is_refused_before_it_is_executed(
    tmp_path, monitor, monkeypatch, edited, reference
):
    monkeypatch.chdir(tmp_path)
    store, trace = tmp_path / "store", tmp_path / "executed"
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/__init__.py").write_text("")
    (tmp_path / "shared/lines.py").write_text("def correct(people, p): return 0.1 + 0.8 * p\n")
    (tmp_path / "own.py").write_text("from shared.lines import correct\n")
    retrain(
        store, month(1, 2_000), data=FROM_SCORE, kind=f'kind = "custom"\nobject = "{reference}"'
    )
    assert monitor(store, month(2, 2_000)).code == 0
    with (tmp_path / edited).open("a") as file:
        file.write(f"open({str(trace)!r}, 'w').close()\n")
    ended = monitor(store, month(2, 2_000))
    assert (ended.code, edited in ended.err, trace.exists()) == (2, True, False)


def test_there_is_no_all_clear_once_more_than_gamma_of_the_rows_are_left_out(store, tmp_path):
    renamed = pl.when(pl.int_range(pl.len()) < 30).then(pl.lit("c")).otherwise("group")
    month(2, 2_000).with_columns(group=renamed).write_parquet(table := tmp_path / "later.parquet")
    with pytest.warns(betterworld.BetterworldWarning):
        result = betterworld.monitor(store, table)
    assert (result.passed, result.certificate.certified) == (False, ())
    assert any("leaves out 30 rows" in reason for reason in result.reasons)


def test_a_run_with_no_hash_of_its_code_is_held_to_the_answers_that_it_gave(tmp_path, monitor):
    code, store = tmp_path / "own.py", tmp_path / "store"
    code.write_text("def correct(people, p): return 0.1 + 0.8 * p")
    kind = 'kind = "custom"\nobject = "own.py:correct"'
    made = retrain(store, month(1, 2_000), data=FROM_SCORE, kind=kind)
    (file := store / "runs" / made.run / "manifest.json").unlink()
    file.write_bytes(made.model_copy(update={"custom_code": None}).sealed())
    code.write_text("def correct(people, p): return 0.8 * p + 0.1  # Tidied.")
    assert monitor(store, month(2, 2_000)).code == 0
    code.write_text("def correct(people, p): return 0.2 + 0.8 * p")
    ended = monitor(store, month(2, 2_000))
    assert (ended.code, "no longer gives" in ended.err) == (2, True)


def test_a_run_of_the_first_release_can_be_monitored(request, tmp_path, monitor):
    frozen = request.config.rootpath / "tests/fixtures/format-1/store"
    ended = monitor(shutil.copytree(frozen, tmp_path / "store"), applicants(2_000, seed=5))
    assert ended.code == 0
    assert re.search(r"Skill \(AUC\) +0\.\d{3} +[-+]0\.\d{3}", ended.out)
