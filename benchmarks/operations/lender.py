"""A simulated lender's monthly export, and a Prefect server to retrain on."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import polars as pl
from scipy.special import expit

PREFECT = [sys.executable, "-m", "prefect"]
STUDY = """
[data]
path = "table.parquet"
outcome = "repaid"
favourable = 1
time = "applied_on"
{start}
[transformation]
kind = "statistical_parity"
by = ["group"]
[cohorts]
columns = ["region"]
"""
FROM_SCORE = 'score = "old_score"\nfeatures = []'
FROM_FEATURES = 'ignore = ["old_score"]'


def month(number, rows, shift=0.0, west=0.0):
    """One month's applicants. `shift` moves everyone's logit, and `west` one region's."""
    random = np.random.default_rng([number, rows])
    bureau, income = random.normal(size=(2, rows))
    lower, region = random.random(rows) < 0.4, random.choice(["north", "south", "west"], rows)
    known = 0.3 + 1.1 * bureau + 0.6 * income
    chance = expit(known - 0.6 * lower + shift + west * (region == "west"))
    first_day = (np.datetime64("2025-01") + number).astype("datetime64[D]")
    columns = {
        "applied_on": first_day + random.integers(28, size=rows),
        "bureau": bureau.round(3),
        "income": income.round(3),
        "group": np.where(lower, "b", "a"),
        "region": region,
        "old_score": expit(known - 0.25),
        "repaid": (random.random(rows) < chance).astype(int),
    }
    return pl.DataFrame(columns)


def badly_joined(table, column, share):
    """The table with this share of one column's values shuffled among themselves."""
    random = np.random.default_rng(0)
    values, rows = table[column].to_numpy().copy(), random.random(table.height) < share
    values[rows] = random.permutation(values[rows])
    return table.with_columns(pl.Series(column, values))


@contextmanager
def running(*command, log):
    """A process in a group of its own, all of which is killed afterwards."""
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def server(folder):
    """A whole Prefect server on loopback, which this process and its children will use."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    url = f"http://127.0.0.1:{port}/api"
    os.environ.update(
        DO_NOT_TRACK="1",
        PREFECT_API_URL=url,
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_WORKER_QUERY_SECONDS="2",
    )
    start = ["server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"]
    with running(*PREFECT, *start, log=folder / "server.log"):
        for _ in range(600):
            with suppress(httpx.HTTPError):
                httpx.get(f"{url}/health", trust_env=False).raise_for_status()
                break
            time.sleep(0.5)
        yield url
