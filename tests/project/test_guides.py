"""Every shell command in docs/guides runs as it is printed, in order, on small tables.

A page starts in an empty clone, which also has the files that guides call the reader's own. A TOML
block that opens with `# name.toml` is saved. A command exits 0, unless it ends in `# exits N`.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.operations.lending import applicants, newest, write_study

DOCS = Path(__file__).parents[2] / "docs"
GUIDES = [page for page in sorted(DOCS.glob("guides/*.md")) if "```sh" in page.read_text("utf-8")]
ROWS = 6_000
RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{3}Z-\w+")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("*.parquet")
    shutil.copytree(DOCS / "examples", tmp_path / "docs/examples", ignore=ignored)
    write_study(tmp_path, applicants())
    applicants(seed=1).write_parquet(tmp_path / "matured.parquet")
    applicants(200, seed=2).drop("repaid").write_parquet(tmp_path / "new.parquet")
    monkeypatch.chdir(tmp_path)


def simulate(script):
    runpy.run_path(script, run_name="__main__")
    for table in Path(script).parent.glob("*.parquet"):
        pl.read_parquet(table.read_bytes()).head(ROWS).write_parquet(table)


def run_command(line, cli):
    """Run one printed command, and return its exit code and output."""
    match shlex.split(line, comments=True):
        case ["python", script]:
            simulate(script)
            return 0, ""
        case ["betterworld", "promote", store, run, *rest] if RUN_ID.fullmatch(run):
            ended = cli("promote", store, newest(Path(store)).name, *rest)
        case ["betterworld", *arguments]:
            ended = cli(*arguments)
        case ["prefect", "worker", *arguments]:
            worker = [sys.executable, "-m", "prefect", "worker", *arguments, "--run-once"]
            done = subprocess.run(worker, capture_output=True, text=True, timeout=120, check=False)
            return done.returncode, done.stdout + done.stderr
        case _:
            pytest.fail(f"This test cannot run: {line}")
    return ended.code, ended.out + ended.err


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.stem)
def test_every_command_of_a_guide_runs(guide, clone, prefect_server, cli):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide.read_text("utf-8"), re.DOTALL):
        if language == "toml" and (named := re.match(r"# (\S+\.toml)\n", block)):
            Path(named[1]).write_text(block, "utf-8")
        elif language == "sh":
            for line in filter(None, block.replace("\\\n", " ").splitlines()):
                stated = re.search(r"# exits (\d)", line)
                code, output = run_command(line, cli)
                assert code == (int(stated[1]) if stated else 0), f"{line}\n{output}"
