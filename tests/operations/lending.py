"""A small simulated lender, and ways to look at its store."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from tests.forks import Forked

STAGES = ("ingest", "partition", "predictor", "learn", "generate", "fit", "scores", "audit")
STUDY = """
[data]
path = {path}
outcome = "repaid"
favourable = 1
{data}
[transformation]
{transformation}
[cohorts]
columns = ["region"]
{more}
"""
PARITY = 'kind = "statistical_parity"\nby = ["group"]'


def applicants(rows=3_000, seed=0, shift=0.0):
    """`shift` moves every logit, and so the rate of repayment."""
    random = np.random.default_rng(seed)
    income, lower = random.normal(size=rows), random.random(rows) < 0.4
    chance = 1 / (1 + np.exp(-(income - 0.8 * lower + shift)))
    return pl.DataFrame(
        {
            "income": income.round(3),
            "group": np.where(lower, "b", "a"),
            "region": random.choice(["north", "south", "west"], rows),
            "repaid": (random.random(rows) < chance).astype(int),
        }
    )


def write_study(folder, table=None, *, path="table.parquet", data="", kind=PARITY, more=""):
    folder.mkdir(parents=True, exist_ok=True)
    if table is not None:
        table.write_parquet(folder / path)
    text = STUDY.format(path=json.dumps(str(path)), data=data, transformation=kind, more=more)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def current(store):
    return json.loads((store / "current.json").read_text())["run"]


def manifest(run):
    return json.loads((Path(run) / "manifest.json").read_text())


def newest(store):
    return max((store / "runs").iterdir())


def computed(run):
    return [name for name, stage in manifest(run)["stages"].items() if not stage["cached"]]


def contents(folder):
    """Every file's hash and every folder's name."""
    return {
        str(path.relative_to(folder)): path.is_file() and hashlib.sha256(path.read_bytes()).digest()
        for path in folder.rglob("*")
    }


def start(*arguments, own_server=False, environment=None, cold=False, **options):
    """The command line in a process of its own. Only a `cold` one does its own imports."""
    shared = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING") if own_server else ()
    env = {k: v for k, v in os.environ.items() if k not in shared} | (environment or {})
    if not cold:
        return Forked("betterworld", *arguments, env=env, **options)
    command, pipe = [sys.executable, "-m", "betterworld", *map(str, arguments)], subprocess.PIPE
    return subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True, **options)
