import re
import signal
import socket
import subprocess
import sys

import polars as pl
import psutil
import pytest

from tests.operations.lending import applicants, current, newest, start, write_study


def test_the_demo_starts_its_own_server_and_prints_only_plain_lines(tmp_path):
    for name in ("flows/__init__.py", "tasks.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise SystemExit('Not ours.')")
    (scratch := tmp_path / "scratch").mkdir()
    options = {"cwd": tmp_path, "environment": {"TMPDIR": str(scratch)}}
    process = start("demo", own_server=True, cold=True, **options)
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert all(re.fullmatch(r"\w+ +\d+\.\d s|Warning: .*", line) for line in err.splitlines())
    run = newest(tmp_path / "betterworld-demo")
    for expected in ("sex = Female", "sex = Male", "Published", str(run / "report.html")):
        assert expected in out
    assert not list(scratch.iterdir())

    groups = pl.read_parquet(run / "audit/groups.parquet").filter(score="audited")
    means = dict(groups.select("group", "mean_score").iter_rows())
    assert abs(means["sex = Female"] - means["sex = Male"]) < 0.02


@pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_no_process_outlives_a_stopped_run_and_the_next_cleans_up(
    study, store, tmp_path, cli, stop, code
):
    slow = write_study(tmp_path, applicants(), kind='kind = "custom"\nobject = "own.py:correct"')
    (tmp_path / "own.py").write_text("import time\ndef correct(people, p): time.sleep(120)")
    before = current(store)
    (scratch := tmp_path / "scratch").mkdir()
    options = {"own_server": True, "environment": {"TMPDIR": str(scratch)}}
    with start("run", slow, "--out", store, **options) as process:
        assert process.stderr.readline().startswith("ingest")
        (server,) = psutil.Process(process.pid).children(recursive=True)
        assert {link.laddr.ip for link in server.net_connections()} == {"127.0.0.1"}
        process.send_signal(stop)
        _, err = process.communicate()
    assert process.returncode == code
    assert "Traceback" not in err
    _, left = psutil.wait_procs([server], timeout=5 if stop == signal.SIGKILL else 0)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)
    assert not list(scratch.iterdir())
    assert (current(store), cli("verify", store).code) == (before, 0)

    assert any(store.glob(".work/betterworld-run-*")) == (stop == signal.SIGKILL)
    assert cli("run", study, "--out", store).code == 0
    assert not any(store.glob(".work/betterworld-run-*"))


MISHANDLED = """
import contextlib, os, time
def stop():
    os.kill(os.getpid(), int(os.environ["STOP"]))
    time.sleep(30)
def rewraps(people, p):
    try:
        stop()
    except BaseException:
        raise RuntimeError("A library's own error.") from None
def drops(people, p):
    type("Finalised", (), {"__del__": lambda _: stop()})()
    time.sleep(30)
    os._exit(9)
def swallows(people, p):
    with contextlib.suppress(BaseException):
        stop()
    time.sleep(30)
    os._exit(9)
"""


@pytest.mark.parametrize("function", ["rewraps", "drops", "swallows"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run_wherever_it_lands(prefect_server, tmp_path, stop, function):
    kind = f'kind = "custom"\nobject = "own.py:{function}"'
    study = write_study(tmp_path, applicants(), kind=kind)
    (tmp_path / "own.py").write_text(MISHANDLED)
    process = start(
        "run", study, "--out", tmp_path / "store", environment={"STOP": str(stop.value)}
    )
    _, err = process.communicate()
    assert process.returncode == 128 + stop
    assert [line.split()[0] for line in err.splitlines()] == ["ingest"]


def test_a_slow_clean_up_after_a_signal_is_left_to_finish():
    script = """
import signal, time
from betterworld.cli.signals import stopped_by_signals
with stopped_by_signals():
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        time.sleep(2.5)
        print("clean")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, "clean\n", "")


def test_python_may_run_twice_after_importing_prefect_and_keeps_its_own_settings(study, store):
    script = f"""
import asyncio, os, psutil, prefect.main, betterworld
def variables():
    return [v for v in os.environ.items() if v[0].startswith(("PREFECT_", "DO_NOT", "no_proxy"))]
before = variables()
def run():
    assert betterworld.run({str(study)!r}, {str(store)!r}, progress=False).published
async def as_in_a_notebook():
    run()
run()
asyncio.run(as_in_a_notebook())
assert variables() == before and not psutil.Process().children()
assert prefect.settings.get_current_settings().api.url is None
"""
    unset = ["env", "-u", "PREFECT_API_URL", "-u", "PREFECT_API_AUTH_STRING"]
    ended = subprocess.run([*unset, sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


def test_a_profiles_server_is_honoured_and_named_if_it_does_not_answer(study, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        (tmp_path / "profiles.toml").write_text(
            f'active = "ours"\n[profiles.ours]\nPREFECT_API_URL = "http://me:hunter2@{address}/api"'
        )
        options = {"own_server": True, "environment": {"PREFECT_HOME": str(tmp_path)}}
        process = start("run", study, "--out", tmp_path / "store", cold=True, **options)
        _, err = process.communicate()
    assert process.returncode == 1
    (line,) = err.splitlines()
    assert f"{address} does not answer" in line
    assert "hunter2" not in line


def test_only_a_run_that_can_begin_imports_prefect(store, study, tmp_path):
    table, typo = study.with_name("table.parquet"), write_study(tmp_path, data="wieght = 'w'")
    commands = [
        ["score", store, table, "--out", tmp_path / "scores.csv"],
        ["verify", store],
        ["run", typo, "--out", store],
        ["run", write_study(tmp_path / "no table"), "--out", store],
    ]
    script = f"""
import sys
from betterworld.cli import main
codes = []
for command in {[list(map(str, command)) for command in commands]}:
    try:
        main(command)
    except SystemExit as stopped:
        codes.append(stopped.code)
assert (codes, "prefect" in sys.modules) == ([0, 0, 2, 2], False)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
