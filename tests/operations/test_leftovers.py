"""What a killed command leaves is cleared by the next, and nothing else is."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import betterworld
from betterworld.store.scratch import draft_in, scratch_folder
from tests.operations.lending import applicants, write_study
from tests.operations.retraining import scored

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")

KILLED_AS_IT_WRITES = """
import os, signal, sys
import betterworld, betterworld.store.audit_folder as folder
folder.inherit = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
betterworld.audit(sys.argv[1], "old", sys.argv[2])
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_the_next_command_clears_the_rows_and_the_drafts_of_a_killed_one(tmp_path, temporary):
    study, out = write_study(tmp_path, scored(applicants(600))), tmp_path / "out"
    killed = subprocess.run([sys.executable, "-c", KILLED_AS_IT_WRITES, study, out], check=False)
    assert killed.returncode == -9
    assert any(path.read_bytes().startswith(b"PAR1") for path in temporary.glob("*/*"))
    assert list(out.glob(".draft-*/*"))

    betterworld.check(study)
    assert not list(temporary.iterdir())
    betterworld.audit(study, "old", out)
    assert {path.name for path in out.iterdir()} == {"audit", "manifest.json", "report.html"}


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
