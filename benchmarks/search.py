"""How often a search's intervals cover the truth, how often it keeps a sound score, and its time.

python -m benchmarks.search coverage|kept|time [NUMBER ...]
"""

import sys
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import worlds
from betterworld.flows.alternatives import SearchPlan, run_search
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.schemas.handles import FitStage
from betterworld.schemas.study.loading import load_study
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from docs.examples.lending.simulate import applicants

SHARE, GAIN, LOSS = 0.7, 1, 4
LENDER = {
    "data": {
        "outcome": "defaulted",
        "favourable": False,
        "score": "pd",
        "score_is": "unfavourable",
    },
    "transformation": {"kind": "identity"},
    "cohorts": {"columns": ["group"]},
    "model": {"blind": ["group"]},
    "decision": {"share": SHARE, "gain": GAIN, "loss": LOSS},
}


@dataclass
class KeepingRunner(Runner):
    """Keeps each variant's model, in order."""

    models: list = field(default_factory=list)

    def run(self, stage, given):
        handle, cached = super().run(stage, given)
        if isinstance(handle, FitStage):
            self.models.append(read_model(partial(self.work.read, handle)).model)
        return handle, cached


def on_table(keys, table, folder):
    table.write_parquet(path := Path(folder) / "table.parquet")
    return keys | {"data": keys["data"] | {"path": str(path)}}


def searched(table, ratio):
    """A search of the lender's study, and its variants' models by name."""
    with TemporaryDirectory() as folder:
        runner = KeepingRunner(Workspace(Path(folder)))
        result = run_search(runner, SearchPlan.of(on_table(LENDER, table, folder), ratio, None))
    return result, dict(zip((v.name for v in result.variants), runner.models, strict=True))


def default_chance(people):
    return expit((-1.7 - 0.8 * people["income"] + 0.7 * people["debt"]).to_numpy())


def truth(people, score):
    """Group B's impact ratio, and the expected value for each applicant."""
    selected, in_b = score >= np.quantile(score, 1 - SHARE), people["group"].to_numpy() == "B"
    rates = selected[in_b].mean(), selected[~in_b].mean()
    return rates[0] / max(rates), np.mean(
        selected * (GAIN - (GAIN + LOSS) * default_chance(people))
    )


def coverage(draws=200):
    """Whole searches, half of a score that leans on a proxy and half of a gap in income."""
    kinds = [{"income_gap": 0.2, "lean": 0.4}, {"income_gap": 0.6, "lean": 0.0}]
    populations, found = [applicants(200_000, 10**6, **world) for world in kinds], []
    for draw in range(draws):
        world, people = kinds[draw % 2], populations[draw % 2]
        result, models = searched(applicants(8_000, draw, **world), 0.9)
        if result.chosen not in models:
            print(f"Draw {draw}: the choice was {result.chosen}.", flush=True)
            continue
        ratio, value = truth(people, models[result.chosen].predict(people).better)
        rows = result.table.filter("chosen", score="audited")
        everyone, b = rows.row(0, named=True), rows.filter(group="group = B").row(0, named=True)
        change = (value - truth(people, 1 - people["pd"].to_numpy())[1]) * everyone["rows"]
        found.append(
            {
                "lean": world["lean"],
                "ratio covered": b["impact_lower"] <= ratio <= b["impact_upper"],
                "value covered": everyone["value_lower"] <= change <= everyone["value_upper"],
                "true ratio": ratio,
                "truly reached": ratio >= 0.9,
                "no clear cost": everyone["value_upper"] >= 0,
            }
        )
    table = pl.DataFrame(found)
    print(table.group_by("lean", maintain_order=True).agg(pl.len(), pl.all().mean()), table.mean())


def kept(draws=20):
    """A ratio of 1 is the hardest to ask for: a score that is kept at 1 is kept at any."""
    tables = (applicants(8_000, seed, income_gap=0, lean=0) for seed in range(draws))
    count = sum(searched(table, 1)[0].chosen == "present" for table in tables)
    print(f"The present score was kept in {count} of {draws} draws.")


def timing(rows=200_000):
    """Processor seconds, against a run of the study that the search tries first."""
    table = worlds.population("pairwise", rows).drop("truth")
    keys = {
        "transformation": {"kind": "selection_parity", "by": ["community"], "ratio": 0.9},
        "cohorts": {"columns": list(worlds.TRAITS)},
        "decision": {"share": SHARE},
    }
    data, blind = {"outcome": "outcome", "favourable": 1}, {"model": {"blind": ["community"]}}
    features, score = data | {"ignore": ["old_score"]}, data | {"score": "old_score"}
    cases = {
        "From features, blind": keys | blind | {"data": features},
        "From features": keys | {"data": features},
        "From a score, blind": keys | blind | {"data": score},
    }
    searched(applicants(2_000), 1)  # Imports are paid for here.
    print(
        "| Study | Run, s | Run of identity, s | Search, s | Variants | Ratio |\n"
        + "|---" * 6
        + "|"
    )
    for name, case in cases.items():
        with TemporaryDirectory() as folder:
            study, runner = on_table(case, table, folder), Runner(Workspace(Path(folder)))
            marks = [time.process_time()]
            for each in study, study | {"transformation": {"kind": "identity"}}:
                train_and_audit(Pipeline(runner, load_study(each)))
                marks.append(time.process_time())
            count = len(run_search(runner, SearchPlan.of(study, 0.9, None)).variants)
            run, plain, search = np.diff([*marks, time.process_time()])
        figures = f"{run:.1f} | {plain:.1f} | {search:.1f} | {count} | {search / run:.1f}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    {"coverage": coverage, "kept": kept, "time": timing}[sys.argv[1]](*map(int, sys.argv[2:]))
