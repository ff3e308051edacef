"""What each process spends in a run from a score, on a scheduler and workers of their own.

.venv/bin/python -m benchmarks.cluster [--rows 2000000 20000000] [--narrow]
.venv/bin/python -m benchmarks.cluster --same-bytes [--s3 s3://bucket/prefix]
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client

from benchmarks.large_tables import Spent, command, print_heading, print_row, study_of, table_in
from betterworld.store.bucket import Bucket
from betterworld.store.runs import open_run

WORKERS = 2
BILLION, MANY_WORKERS = 1_000_000_000, 64


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs=2, default=[2_000_000, 20_000_000])
    parser.add_argument("--narrow", action="store_true", help="Five columns, not sixteen.")
    parser.add_argument("--same-bytes", action="store_true", help="Compare files with threads'.")
    parser.add_argument("--s3", help="With --same-bytes: an empty prefix, which is emptied again.")
    parser.add_argument("--tables", type=Path, help="A folder that keeps the tables for next time.")
    given = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        sizes = given.rows[:1] if given.same_bytes else given.rows
        tables = {n: table_in(given.tables or folder, n, narrow=given.narrow) for n in sizes}
        if given.same_bytes:
            same_bytes(folder, tables[sizes[0]], given.s3)
        else:
            growth(folder, tables)


def growth(folder, tables):
    roles = ("Flow", "Scheduler", f"{WORKERS} workers")
    print_heading("Rows", "Elapsed, s", *(f"{r}: processor s, peak GB" for r in roles), "Store, GB")
    measured = []
    for rows, table in tables.items():
        store = folder / "store"
        with cluster(folder) as (address, scheduler, workers):
            flow = command("run", study_of(table), "--out", store, "--dask", address)
            each = [Spent.so_far(worker.pid) for worker in workers]
            both = Spent(sum(w.processor for w in each), max(w.peak_gb for w in each))
            measured.append((flow, Spent.so_far(scheduler.pid), both))
        stored = sum(path.stat().st_size for path in store.glob("cache/objects/*"))
        cells = (f"{spent.processor:.1f}, {spent.peak_gb:.2f}" for spent in measured[-1])
        print_row(f"{rows:,}", f"{flow.elapsed:.0f}", *cells, f"{stored / 1e9:.2f}")
        shutil.rmtree(store)

    (few, many), pairs = tables, list(zip(*measured, strict=True))
    ratios = (f"{b.processor / a.processor:.2f}, {b.peak_gb / a.peak_gb:.2f}" for a, b in pairs)
    print_row("Growth", "", *ratios, "")
    added = [(b.processor - a.processor) / (many - few) for a, b in pairs]
    print_row("An added row, µs", "", *(f"{seconds * 1e6:.3f}" for seconds in added), "")
    shares = (1, 1, MANY_WORKERS)
    billion = (f"{s * BILLION / share:.0f}" for s, share in zip(added, shares, strict=True))
    print_row(f"A billion rows on {MANY_WORKERS} workers, s each", "", *billion, "")


def same_bytes(folder, table, s3):
    print_heading("Run", "Flow: processor, elapsed s", "Files", "That differ from threads'")
    first = {}

    def compare(name, study, store, *more, **options):
        spent = command("run", study, "--out", store, *more, **options)
        files = {n: d for n, d in open_run(store).manifest.files.items() if n != "report.html"}
        expected = first.setdefault("files", files)
        differ = sum(files.get(n) != expected.get(n) for n in files | expected)
        print_row(name, f"{spent.processor:.1f}, {spent.elapsed:.0f}", len(files), differ)

    compare("Threads", study_of(table), folder / "threads")
    with cluster(folder) as (address, _, workers):
        compare("Cluster, on a disk", study_of(table), folder / "disk", "--dask", address)
        if s3:
            if (bucket := Bucket(s3)).keys(""):
                sys.exit(f"{s3} is not empty.")
            bucket.put(table, table.name)
            study = study_of(table, path=bucket.name(table.name))
            compare("Cluster, on S3", study, bucket.name("store"), "--dask", address)
            bucket.clear()

        def kill_one_in_mid_run():
            if len(list(folder.glob(f"killed/.work/*/{'?' * 64}"))) > 3:
                workers[0].kill()

        options = (folder / "killed", "--dask", address)
        compare("Cluster, one killed", study_of(table), *options, meanwhile=kill_one_in_mid_run)
        assert workers[0].wait(1) == -signal.SIGKILL


@contextmanager
def cluster(folder):
    """The address, the scheduler's process, and the workers' processes, of one thread each."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"),
    )
    settings = {
        "POLARS_MAX_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "DASK_TEMPORARY_DIRECTORY": folder,
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    }
    with ExitStack() as stack:

        def start(*arguments):
            line = [sys.executable, "-m", "dask", *arguments, *local]
            process = subprocess.Popen(line, env=os.environ | settings, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", f"--port={port}", "--no-dashboard")
        workers = [start("worker", address, "--no-nanny", "--nthreads=1") for _ in range(WORKERS)]
        with Client(address, timeout=120) as client:
            client.wait_for_workers(WORKERS, timeout=120)
        yield address, scheduler, workers


if __name__ == "__main__":
    main()
