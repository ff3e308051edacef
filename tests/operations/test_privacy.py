import os
import re
import stat

import polars as pl
import pytest

import betterworld
from tests.operations.lending import applicants, newest, write_study
from tests.operations.retraining import retrain

ROW_FILES = ("outcomes.parquet", "partition.parquet", "samples.parquet")


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_stored_rows_are_no_more_open_than_their_table(prefect_server, tmp_path):
    study, store = write_study(tmp_path, applicants(500)), tmp_path / "store"
    # Each later run takes its files from the cache, where they were more open.
    for allowed in (0o644, 0o640, 0o600):
        (tmp_path / "table.parquet").chmod(allowed)
        betterworld.run(study, store, progress=False)
        assert {mode(newest(store) / name) for name in ROW_FILES} == {allowed}
    rows = {(newest(store) / name).read_bytes() for name in ROW_FILES}
    cached = [path for path in (store / "cache/objects").iterdir() if path.read_bytes() in rows]
    assert list(map(mode, cached)) == [0o600] * 3
    assert mode(newest(store) / "model/model.json") == 0o644


def test_new_scores_are_as_private_as_their_input_and_replaced_files_keep_their_mode(
    store, tmp_path, cli
):
    table, out = tmp_path / "new.parquet", tmp_path / "scores.csv"
    applicants(50).write_parquet(table)
    table.chmod(0o600)
    assert (cli("score", store, table, "--out", out).code, mode(out)) == (0, 0o600)
    table.chmod(0o644)
    out.chmod(0o640)
    assert (cli("score", store, table, "--out", out).code, mode(out)) == (0, 0o640)

    (store / "current.json").chmod(0o664)
    assert retrain(store, applicants(seed=1)).gate.passed
    assert mode(store / "current.json") == 0o664


def test_a_note_cannot_forge_a_line_or_move_the_cursor(store, cli):
    retrain(store, applicants(seed=1))
    cli("rollback", store, "--note", "fine\n2026 promote\x1b[2J\u202e")
    assert cli("runs", store).out.splitlines()[-1].endswith(r"fine\n2026 promote\x1b[2J\u202e")


def test_a_run_says_that_its_model_leaves_addresses_out(tmp_path):
    table = applicants(4_000).with_columns(
        email=pl.format("p{}@a.example", pl.int_range(4_000) % 1_000)
    )
    run = retrain(tmp_path / "store", table)
    (said,) = (warning for warning in run.warnings if "email" in warning)
    assert said == 'Column "email" holds addresses, so the model leaves it out.'
    assert "a.example" not in (tmp_path / "store/runs" / run.run / "model/model.json").read_text()


def test_free_text_reaches_no_error_warning_or_report(store, tmp_path, cli):
    names = pl.format("Zelda Quux {}", pl.int_range(pl.len()))
    some = pl.when(pl.int_range(pl.len()) < 30).then(names)
    for column in ("income", "region", "repaid"):
        table = applicants().with_columns(
            some.otherwise(pl.col(column).cast(pl.String)).alias(column)
        )
        table.write_csv(tmp_path / "new.csv")
        for command, out in ("score", "scores.csv"), ("monitor", column):
            ended = cli(command, store, tmp_path / "new.csv", "--out", tmp_path / out)
            assert "Zelda" not in ended.out + ended.err
    assert "Zelda" not in (tmp_path / "region/report.html").read_text()


def test_users_text_stays_text_in_prefects_artifacts(prefect_server, tmp_path):
    from prefect import get_client

    odd = pl.col("group").replace("b", "![b](x.png) <b>*b*</b>\x9b")
    study = write_study(tmp_path, applicants(500).with_columns(odd))
    betterworld.run(study, tmp_path / "store", progress=False)
    with get_client(sync_client=True) as client:
        shown = [str(found.data) for found in client.read_artifacts() if "x.png" in str(found.data)]
    assert len(shown) >= 3
    for text in shown:
        assert not re.search(r"(?<!\\)(\[b|\(x|<b|\*)|\x9b|u009b", text)


def test_an_error_spells_out_the_control_characters_that_it_quotes(tmp_path):
    study = write_study(tmp_path, applicants(100), data='weight = "\\u001b[2J"')
    with pytest.raises(betterworld.InputError, match=re.escape(r"\x1b[2J")):
        betterworld.check(study)
