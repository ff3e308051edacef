"""Algorithm 1's three stages on a table, and their outputs side by side."""

from dataclasses import dataclass

import polars as pl

from betterworld.flows.pipeline import Pipeline
from betterworld.flows.runner import Runner
from betterworld.schemas.handles import Stage
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from tests.learnability.population import study


@dataclass
class Sampled:
    work: Workspace
    study: Study
    stages: list[Stage]
    rows: pl.DataFrame
    parameters: pl.DataFrame

    @property
    def learning(self):
        return self.stages[2]

    def mean(self, column, **where):
        return self.rows.filter(**where)[column].mean()


def sampled(table, folder, transformation, data=None, seed=0, **sampling):
    settings = load_study(study(table, folder, transformation, data, sampling=sampling, seed=seed))
    work = Workspace(folder)
    pipeline = Pipeline(Runner(work), settings)
    done = [pipeline.ingest(), pipeline.partition()]
    pipeline.require_training_rows()
    done += [pipeline.learn(), pipeline.generate()]
    split, samples = (
        pl.read_parquet(work.part_paths(stage.files, name)).drop("row")
        for stage, name in ((done[1], "partition.parquet"), (done[3], "samples.parquet"))
    )
    parameters = work.table(done[2], "parameters.parquet")
    return Sampled(work, settings, done, table.hstack(split).hstack(samples), parameters)
