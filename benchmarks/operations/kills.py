"""Kill `run`, `promote`, `rollback` and `prune` at random moments, and check the store each time.

.venv/bin/python -m benchmarks.operations.kills [--kills 200]

Each command is forked from this process, which has imported everything and started no thread, so
that the kills fall in the work and not in Python's start.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.operations import lender

FORK = multiprocessing.get_context("fork")
ROWS = 2_000
WARMED = ("cli", "flows.train", "flows.parameters", "store.upkeep", "store.listing", "scoring")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    each, luck, broken = parser.parse_args().kills // 5, random.Random(0), 0
    with TemporaryDirectory() as name, lender.server(folder := Path(name)):
        for module in WARMED:
            import_module(f"betterworld.{module}")
        study, filled, store = folder / "study.toml", folder / "filled", folder / "store"
        study.write_text(lender.STUDY.format(start=lender.FROM_SCORE))
        for number in range(5):
            assert succeeds(export, folder, number)
            assert number == 4 or succeeds(command, "run", study, "--out", filled)
        oldest = min((filled / "runs").iterdir()).name
        cases = {
            "`run`, the first": (None, ("run", study, "--out", store)),
            "`run`, a later one": (filled, ("run", study, "--out", store)),
            "`promote`": (filled, ("promote", store, oldest)),
            "`rollback`": (filled, ("rollback", store)),
            "`prune`": (filled, ("prune", store, "--keep", 0)),
        }
        print("| Command | Kills | After it began to write | Store whole |\n|---|---|---|---|")
        for title, (start, arguments) in cases.items():
            found = killed(start, store, arguments, each, luck)
            broken += each - found["whole"]
            print(f"| {title} | {each} | {found['touched']} | {found['whole']} |", flush=True)
    sys.exit(f"{broken} kills left damage." if broken else 0)


def killed(start, store, arguments, kills, luck):
    """Count what these kills leave. Every other one waits for the command's first lasting write,
    since most of its time goes on reading and computing."""
    found = Counter()
    before = reset(start, store)
    child, began = forked(command, *arguments), time.monotonic()
    until_changed(child, store, before)
    writing = time.monotonic()
    child.join()
    whole_time, writing_time = time.monotonic() - began, time.monotonic() - writing
    while found["kills"] < kills:
        reset(start, store)
        child = forked(command, *arguments)
        if late := found["kills"] % 2:
            until_changed(child, store, before)
        child.join(luck.uniform(0, writing_time if late else whole_time))
        child.kill()
        child.join()
        if child.exitcode == -signal.SIGKILL:
            found.update(kills=1, touched=lasting(store) != before)
            # The command must also work afterwards. A run is slow, so a fifth of them are tried.
            again = arguments[0] != "run" or found["kills"] % 5 == 0
            found["whole"] += succeeds(check, store, start is None) and (
                not again or (succeeds(command, *arguments) and succeeds(check, store, False))
            )
    return found


def reset(start, store):
    shutil.rmtree(store, ignore_errors=True)
    if start:
        shutil.copytree(start, store)
    return lasting(store)


def lasting(store):
    """The names in those folders of a store that are not drafts."""
    folders = ("runs", "history", "anchor", "cache/objects")
    return [sorted(path.name for path in (store / name).glob("*")) for name in folders]


def until_changed(child, store, before):
    while child.is_alive() and lasting(store) == before:
        time.sleep(0.001)


def forked(function, *arguments):
    child = FORK.Process(target=function, args=arguments)
    child.start()
    return child


def succeeds(function, *arguments):
    child = forked(function, *arguments)
    child.join()
    return child.exitcode == 0


def export(folder, number):
    lender.month(number, ROWS).write_parquet(folder / "table.parquet")


def command(*arguments):
    from betterworld.cli import main

    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    main(list(map(str, arguments)))


def check(store, may_be_empty):
    """Every byte is as written, the current model scores, and the history ends with it."""
    import betterworld
    from betterworld.store.damage import verify
    from betterworld.store.guards import store_to_write
    from betterworld.store.listing import list_runs

    store_to_write(store)
    if any(store.glob("runs/*")):
        assert verify(store)[1] == []
    if may_be_empty and not (store / "current.json").exists():
        return
    current = json.loads((store / "current.json").read_text())["run"]
    assert list_runs(store)[1][-1].run == current == betterworld.load(store).run
    assert betterworld.load(store).score(lender.month(0, ROWS)).height == ROWS


if __name__ == "__main__":
    main()
