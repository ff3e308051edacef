"""What a killed command leaves is cleared by the next, and nothing else is."""

import re
import tempfile
from pathlib import Path

import pytest

import betterworld
from betterworld.store.scratch import draft_in, scratch_folder
from tests.forks import Forked
from tests.operations.lending import applicants, write_study
from tests.operations.retraining import scored

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")

KILLED_AS_IT_WRITES = """
import os, signal
import betterworld.cli, betterworld.store.audit_folder as folder
folder.inherit = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
betterworld.cli.main()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("audit", ["audit"]),
        ("monitor", ["audit", "history.parquet", ".history.lock"]),
        ("sweep", ["sweep.parquet"]),
    ],
)
def test_the_next_command_clears_the_rows_and_the_drafts_of_a_killed_one(
    name, results, store, tmp_path, temporary, cli
):
    study = write_study(tmp_path, scored(applicants(600)), more="[decision]\nshare = 0.5")
    arguments = {
        "audit": [study, "--score", "old"],
        "monitor": [store, tmp_path / "table.parquet"],
        "sweep": [study, "--vary", "seed=1"],
    }
    command = [name, *arguments[name], "--out", out := tmp_path / "out"]
    (tmp_path / "killed.py").write_text(KILLED_AS_IT_WRITES)
    with Forked("killed", *command, cwd=tmp_path) as killed:
        _, err = killed.communicate()
    assert killed.returncode == -9, err
    assert any(path.read_bytes().startswith(b"PAR1") for path in temporary.glob("*/*"))
    drafts = [*out.glob(".draft-*"), *out.glob(".draft-*/*")]
    assert any(path.is_file() and path.stat().st_size for path in drafts)

    betterworld.check(study)
    assert not list(temporary.iterdir())
    cli(*command)
    assert {path.name for path in out.iterdir()} == {"manifest.json", "report.html", *results}


def test_what_a_live_command_or_the_user_has_there_is_left_alone(temporary):
    (own := temporary / ".draft-thesis").mkdir()
    (temporary / ".draft-thesis.lock").touch()
    with scratch_folder() as folder, draft_in(temporary) as draft:
        draft.touch()
        with scratch_folder(), draft_in(temporary):
            assert folder.exists()
            assert draft.exists()
    assert {path.name for path in temporary.iterdir()} == {own.name, f"{own.name}.lock"}


def test_no_command_takes_a_temporary_folder_that_a_kill_would_leave():
    package = Path(betterworld.__file__).parent
    files = [*package.rglob("*.py"), *package.glob("flows/**/*.py"), *package.glob("tasks/**/*.py")]
    unlocked = r"TemporaryDirectory\((?!dir=work\.folder)|mkdtemp|NamedTemporaryFile"
    # The private Prefect server holds no rows, and removes its own folder if its parent dies.
    assert {file.name for file in files if re.search(unlocked, file.read_text())} == {"server.py"}
