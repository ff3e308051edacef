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
from betterworld.core.columns.coders import Categories
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.choice import Option, ranking, unchanged
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.table import Comparison
from betterworld.flows.alternatives import SearchPlan, run_search
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.schemas.decisions import Decisions
from betterworld.schemas.handles import FitStage
from betterworld.schemas.study.loading import load_study
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from docs.examples.lending.simulate import applicants

SHARE, GAIN, LOSS = 0.7, 1, 4
NO_DECISIONS = Decisions.empty()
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


def coverage(draws=200, fits=4):
    """Each draw has choosing and confirming people of its own, and takes its variants from one of
    `fits` searches. Half of those mend a score that leans on a proxy, and half a gap in income."""
    found = []
    for fit in range(fits):
        world = {"income_gap": 0.6, "lean": 0.0} if fit % 2 else {"income_gap": 0.2, "lean": 0.4}
        models = list(searched(applicants(8_000, fit, **world), 0.9)[1].values())
        people = applicants(300_000, 10**6, **world)
        scores = [1 - people["pd"].to_numpy(), *(model.predict(people).better for model in models)]
        truths = [truth(people, score) for score in scores]
        for draw in range(draws // fits):
            choosing, confirming = np.random.default_rng([fit, draw]).choice(
                len(people), (2, 1_500)
            )
            tables = [decisions(people, scores[0], score, choosing) for score in scores[1:]]
            options = [Option.of(table, ()) for table in (unchanged(tables[0]), *tables)]
            if not (place := next(iter(ranking(options, 0.9)), 0)):
                print(f"Fit {fit}, draw {draw}: no variant was chosen.", flush=True)
                continue
            table = decisions(people, scores[0], scores[place], confirming)
            everyone, _, b = table.filter(score="audited").to_dicts()
            ratio, change = truths[place][0], (truths[place][1] - truths[0][1]) * len(confirming)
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


def decisions(people, present, score, rows):
    """The table of decisions on these rows, whose outcomes are drawn afresh."""
    some, ones = people[rows], np.ones(len(rows))
    repaid = np.random.default_rng(rows).random(len(rows)) > default_chance(some)
    attribute = Attribute.of([Categories("group", ("A", "B"))])
    batch = Candidates(
        {"existing": present[rows], "audited": score[rows]},
        [attribute.groups.assign(some)],
        *(ones, ones, repaid, 0 * ones, np.where(repaid, GAIN, -LOSS) * ones),
    )
    compared = Comparison(list(batch.scores), [attribute], Rule(share=SHARE))
    table = compared.tables(lambda function: function(batch), 0.05)[0]
    return pl.concat([NO_DECISIONS, table], how="diagonal_relaxed")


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
