import hashlib
import json
import re
import shutil
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld import InputError
from betterworld.store.audit_folder import write_audit


@pytest.fixture
def study_file(study, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        f"[data]\npath = {json.dumps(study['data']['path'])}\noutcome = 'outcome'\n"
        "favourable = 1\n"
        "[transformation]\nkind = 'affine'\nwhere = { group = 'b' }\nintercept = 0.3\nslope = 0.7\n"
    )
    return path


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_an_uncorrected_score_fails_in_the_better_world_only(uncorrected):
    _, result = uncorrected
    better, real = result.tables["summary"].to_dicts()
    assert (result.verdict, better["rows"]) == ("fail", 12_000)
    assert (real["alpha_refuted"], real["cohorts_flagged"]) == (0, 0)
    lifted = result.tables["cohorts"].filter(world="better", cohort="group = b").row(0, named=True)
    # The correction adds 0.3 × (1 − p), and p averages 0.25.
    assert lifted["lower"] < -0.225 < lifted["upper"]


def test_the_declared_worlds_true_score_fails_in_the_real_world_only(study):
    result = betterworld.audit(study, "declared")
    better, real = result.tables["summary"].to_dicts()
    assert (better["alpha_refuted"], better["cohorts_flagged"]) == (0, 0)
    assert result.tables["discovered"].is_empty()
    assert real["verdict"] == "fail"


def test_awkward_columns_are_searched_and_named(people, tmp_path):
    day = (pl.int_range(pl.len()) % 1_000 + 18_000).cast(pl.Date)
    late = day >= pl.date(2021, 1, 1)
    awkward = people.select("recorded", day=day, outcome=pl.col("outcome") | late.cast(int))
    extra = people["group"].alias("^a$"), people["x"].alias("*"), people["x"].clear(12_000)
    awkward.hstack(list(extra)).write_parquet(tmp_path / "awkward.parquet")
    data = {"path": str(tmp_path / "awkward.parquet"), "outcome": "outcome", "favourable": 1}
    with warnings.catch_warnings(action="ignore", category=betterworld.BetterworldWarning):
        result = betterworld.audit(
            {"data": data, "transformation": {"kind": "identity"}}, "recorded"
        )
    # Cuts stand every 5% of the days, so one is within 25 days of the true one.
    assert re.search(r"day >= (2020-12|2021-01)-\d\d", result.tables["discovered"]["rule"][0])


def audit_against_a_small_group(folder, seed, luck=0.0):
    """250 people set the target. Their rate of 0.6 and the others' of 0.2 make a lift of a half."""
    rng, ahead = np.random.default_rng(seed), np.arange(5_000) < 250
    truth = rng.uniform(0, 0.4, 5_000) + 0.4 * ahead
    outcome = rng.random(5_000) < truth
    if luck:
        outcome[ahead] = np.arange(250) < 250 * (0.6 + luck)
    score = np.where(ahead, truth, 0.5 + 0.5 * truth)
    data = {"path": str(folder / "people.parquet"), "outcome": "outcome", "favourable": 1}
    pl.DataFrame({"ahead": ahead, "score": score, "outcome": outcome}).write_parquet(data["path"])
    parity = {"kind": "statistical_parity", "by": "ahead"}
    with warnings.catch_warnings(action="ignore", category=betterworld.BetterworldWarning):
        return betterworld.audit({"data": data, "transformation": parity}, "score")


def test_noise_in_a_small_reference_group_seldom_flags_a_true_score(tmp_path):
    results = [audit_against_a_small_group(tmp_path, seed) for seed in range(8)]
    assert sum(result.tables["summary"]["cohorts_flagged"][0] > 0 for result in results) <= 1


@pytest.mark.parametrize(("luck", "verdict"), [(0.08, "inconclusive"), (0.3, "fail")])
def test_a_score_fails_only_beyond_the_corrections_own_error(tmp_path, luck, verdict):
    assert audit_against_a_small_group(tmp_path, 0, luck).verdict == verdict


def test_the_folder_holds_what_its_manifest_says(uncorrected):
    folder, result = uncorrected
    files = contents(folder)
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["files"] == {name: hashlib.sha256(c).hexdigest() for name, c in files.items()}
    assert pl.read_parquet(folder / "audit/cells.parquet").equals(result.tables["cells"])


def test_a_second_audit_replaces_the_first_with_the_same_tables(study, uncorrected, tmp_path):
    folder = shutil.copytree(uncorrected[0], tmp_path / "again")
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    betterworld.audit(study, "recorded", folder)
    after = contents(folder)
    assert after.keys() == before.keys()
    assert all(after[name] == before[name] for name in after if name.endswith(("parquet", "txt")))


@pytest.mark.parametrize("name", ["report.html", "manifest.json", "audit/cells.parquet", "audit"])
def test_a_strangers_file_is_never_replaced(study, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"files": {}}')
    with pytest.raises(InputError, match=name):
        betterworld.audit(study, "recorded", tmp_path)
    assert [p.read_text() for p in tmp_path.rglob("*") if p.is_file()] == ['{"files": {}}']


def test_a_report_that_was_edited_is_never_replaced(uncorrected, tmp_path):
    folder = shutil.copytree(uncorrected[0], tmp_path / "signed")
    (folder / "report.html").write_text("signed off")
    with pytest.raises(InputError, match=r"report\.html"):
        write_audit(folder, {"report.html": b"new"})
    assert (folder / "report.html").read_text() == "signed off"


@pytest.mark.parametrize(
    ("score", "complaint"),
    [("recordd", '"recorded"'), ("x", "outside 0 to 1"), ("outcome", "is data.outcome")],
)
def test_a_column_that_is_no_score_exits_2_and_writes_nothing(cli, study_file, score, complaint):
    ended = cli("audit", study_file, "--score", score, "--out", study_file.parent / "out")
    assert ended.code == 2
    assert complaint in ended.err
    assert not (study_file.parent / "out").exists()


def test_a_correction_that_cannot_be_learned_is_refused(study):
    boost = {"kind": "capped_boost", "amount": 0.2}
    with pytest.raises(betterworld.NotLearnableError):
        betterworld.audit({**study, "transformation": boost}, "recorded")


def test_a_failed_audit_exits_4_only_if_asked(cli, study_file, tmp_path):
    arguments = "audit", study_file, "--score", "recorded", "--out", tmp_path / "out"
    plain, strict = cli(*arguments), cli(*arguments, "--strict")
    assert (plain.code, strict.code) == (0, 4)
    assert plain.out.startswith("Failed.")


def test_an_audit_never_imports_prefect():
    code = "import sys, betterworld; betterworld.audit; sys.exit('prefect' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
