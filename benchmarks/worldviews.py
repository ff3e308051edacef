"""What the worldview's measures cost, and how much of the gap the health example closes.

.venv/bin/python -m benchmarks.worldviews [--rows N] [--seeds N]
"""

import argparse
import json
import runpy
import tempfile
import time
import tomllib
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import pdist

import betterworld
from benchmarks.worlds import population, study
from betterworld.tasks.audit import stage as audit
from tests.pipeline import train

EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "health"
members = runpy.run_path(str(EXAMPLE / "simulate.py"))["members"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    # The first run of a process also pays for every import, which would flatter the ratio.
    list(share_of_a_run(20_000))
    for table in share_of_a_run(options.rows), growth(options.rows), gap_closed(options.seeds):
        print(*table, "", sep="\n")


def share_of_a_run(rows):
    """From an existing score, which is the quickest that a run can be."""
    yield "| Study | Whole run | Its six stages | Worldview | Adds to the run | To the stages |"
    yield "|---|---|---|---|---|---|"
    people, measure, spent = population("pairwise", rows), audit.worldview_tables, []

    def timed(*arguments):
        tables, seconds = clocked(measure, *arguments)
        spent.append(seconds)
        return tables

    stated = {"belief": "structural_bias", "reason": "Timing.", "construct_columns": ["truth"]}
    for name, table, keys in (
        ("no worldview", people.drop("truth"), {}),
        ("with a construct", people, {"worldview": stated}),
    ):
        with (
            tempfile.TemporaryDirectory() as folder,
            patch.object(audit, "worldview_tables", timed),
        ):
            table.write_parquet(path := f"{folder}/people.parquet")
            store = Path(folder) / "store"
            _, whole = clocked(betterworld.run, study(path, from_score=True) | keys, store)
            manifest = json.loads(next(store.glob("runs/*/manifest.json")).read_text())
        stages, own = sum(stage["seconds"] for stage in manifest["stages"].values()), spent[-1]
        shares = " | ".join(f"{own / (total - own):.1%}" for total in (whole, stages))
        yield f"| {name} | {whole:.1f} s | {stages:.1f} s | {own:.2f} s | {shares} |"


def growth(rows):
    """Ten times the rows would take a hundred times as long if every pair were visited."""
    yield "| Function | Dimensions | Rows | Time | Growth |\n|---|---|---|---|---|"
    random = np.random.default_rng(0)
    for dimensions in 1, 5:
        source = random.normal(size=(rows, dimensions))
        target, groups = source[:, :1] + random.normal(size=(rows, 1)), np.arange(rows) % 2
        betterworld.group_skew(source[:9], target[:9], groups[:9])  # Imports are not timed.
        for function, arrays, size in (
            (betterworld.group_skew, (source, target, groups), rows),
            (betterworld.distortion, (source, target), rows),
            (every_pair, (source, target), 10_000),
        ):
            few, all_ = (clocked(function, *(a[:n] for a in arrays))[1] for n in (size // 10, size))
            name, times = function.__name__, all_ / few
            yield f"| {name} | {dimensions} | {size:,} | {all_:.1f} s | {times:.0f} |"


def every_pair(source, target):
    return np.abs(pdist(source) - pdist(target)).max()


def gap_closed(seeds):
    yield "| Correction | Least closed | Median | Most | Least needy tenth | Neediest tenth |"
    yield "|---|---|---|---|---|---|"
    keys, fresh = tomllib.loads((EXAMPLE / "study.toml").read_text()), members(200_000, seed=1_000)
    for name, changes in ("parity within tiers", {}), ("parity overall", {"within": []}):
        gaps = []
        for seed in range(seeds):
            varied = {
                "data": keys["data"] | {"path": members(seed=seed)},
                "transformation": keys["transformation"] | changes,
            }
            with tempfile.TemporaryDirectory() as folder:
                trained = train(keys | varied, folder, audited=False)
                gaps.append(gaps_at_equal_need(trained.score, fresh))
        before, after = np.abs(gaps).mean(axis=2).T
        closed = " | ".join(f"{q:.0%}" for q in np.quantile(1 - after / before, [0, 0.5, 1]))
        real, better = 100 * np.mean(gaps, axis=0)
        ends = " | ".join(f"{real[end]:+.1f} to {better[end]:+.1f}" for end in (0, -1))
        yield f"| {name} | {closed} | {ends} |"


def gaps_at_equal_need(score, people):
    """B's mean score less A's in each tenth of need: by the real-world score, then the better."""
    need, in_b, scores = (
        people["need"].to_numpy(),
        (people["group"] == "B").to_numpy(),
        score(people),
    )
    tenth = np.digitize(need, np.quantile(need, np.arange(1, 10) / 10))

    def means(column, among):
        return np.bincount(tenth[among], scores[column].to_numpy()[among]) / np.bincount(
            tenth[among]
        )

    return [means(c, in_b) - means(c, ~in_b) for c in ("real_world_score", "better_world_score")]


def clocked(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


if __name__ == "__main__":
    main()
