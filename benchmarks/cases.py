"""The cases of the comparison: one draw of a simulated world, or one split of a real table.

A case is a folder. people.parquet holds its rows, task.json says what their columns are and which
peers to run, and the peers leave their predictions beside them.
"""

import json
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks import families, worlds
from benchmarks.measures import bands
from betterworld.core.columns.values import labels, numbers
from betterworld.core.randomness import uniform
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import codebook_of, parts

STUDIES = Path(__file__).parent / "studies"
MOST_TABLE_ROWS = 50_000
EARLIER_ROWS, TEST_ROWS = 10_000, 30_000

_FROM_FEATURES = [(method, None) for method in ("boosted", "cat", "pairs")]
_FROM_SCORE = [(method, "logistic") for method in ("pairs", "mcgrad_cohorts", "patching", "mcgrad")]
_FROM_OTHER_SCORES = [("mcgrad", "bayes"), ("mcgrad", "forest")]


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    draw: int
    folder: Path

    def save(self, people, features, cohorts, methods):
        """`split` is "earlier" for the rows behind the existing scores, "train" or "test".
        `fifth` marks the rows that stop a peer's trees."""
        self.folder.mkdir(parents=True, exist_ok=True)
        banded = {f"band of {name}": bands(people[name]) for name in cohorts}
        if not (file := self.folder / "people.parquet").exists():
            people.with_columns(**banded).write_parquet(file)
        scores = list(dict.fromkeys(score for _, score in methods if score))
        task = {"features": features, "cohorts": cohorts, "bands": list(banded)}
        (self.folder / "task.json").write_text(
            json.dumps(task | {"scores": scores, "methods": methods})
        )
        return self

    def load(self):
        """The task, and the training and test rows with the existing scores."""
        task = json.loads((self.folder / "task.json").read_text())
        scores = {name: np.load(self.folder / f"{name}.npy") for name in task["scores"]}
        people = pl.read_parquet(self.folder / "people.parquet").with_columns(**scores)
        return task, people.filter(split="train"), people.filter(split="test")


def world_case(folder, suite, name, draw, rows, *, every_peer):
    """Without `every_peer` there is only LightGBM, since the others take 20 times as long."""
    row = np.arange(EARLIER_ROWS + rows + TEST_ROWS)
    if name in families.FAMILIES:
        people, cohorts = families.population(name, len(row), draw), families.COHORTS
    else:
        people, cohorts = worlds.population(name, len(row), draw).drop("old_score"), worlds.TRAITS
    features = people.drop("outcome", "truth").columns
    split = np.select([row < EARLIER_ROWS, row < EARLIER_ROWS + rows], ["earlier", "train"], "test")
    people = people.with_columns(split=split, fifth=row % 5 == 0, person=row)
    methods = _FROM_FEATURES + _FROM_SCORE if every_peer else _FROM_FEATURES[:1]
    case = Case(suite, name, draw, folder / f"{name}-{rows}-{draw}")
    return case.save(people, features, list(cohorts), methods)


def table_cases(folder, tables, draws):
    """Adult, each of our studies whose table is in the folder `tables`, and each study there.

    A quarter of the people give the existing scores, half train, and a quarter test.
    """
    places = [Path(str(files("betterworld.data"))), *([tables] if tables else [])]
    for file in [*sorted(STUDIES.glob("*.toml")), *sorted(tables.glob("*.toml") if tables else ())]:
        keys = tomllib.loads(file.read_text())
        found = [path for place in places if (path := place / keys["data"]["path"]).exists()]
        if not found:
            continue
        keys["data"]["path"] = str(found[0])
        table, features, cohorts = _read(load_study(keys))
        person = table["person"].to_numpy()
        for draw in range(draws):
            luck = uniform(person, draw, "split") * max(1, len(table) / MOST_TABLE_ROWS)
            split = np.select([luck < 0.25, luck < 0.75], ["earlier", "train"], "test")
            people = table.with_columns(split=split, fifth=uniform(person, draw, "fifth") < 0.2)
            case = Case("tables", file.stem, draw, folder / f"{file.stem}-{draw}")
            methods = _FROM_FEATURES + _FROM_SCORE + _FROM_OTHER_SCORES
            yield case.save(people.filter(luck < 1), features, cohorts, methods)


def _read(study):
    """A study's table, with categories as text and the rest as numbers, for every method alike."""
    with TemporaryDirectory() as name:
        work, ids = Workspace(Path(name)), [study.data.id] if study.data.id else []
        ingested = Pipeline(Runner(work), study).ingest()
        codebook = codebook_of(work, ingested)
        features = list(codebook.features)
        table = pl.concat(
            part.people(features + ids).with_columns(outcome=part.ints("real_outcome"))
            for part in parts(work, ingested)
        )
    read = {n: (labels if codebook.columns[n].categorical else numbers)(table[n]) for n in features}
    person = table[ids[0]].rank("dense") if ids else np.arange(len(table))
    cohorts = [name for name in study.cohort_columns if name in features]
    return pl.DataFrame(read | {"outcome": table["outcome"], "person": person}), features, cohorts
