"""Algorithm 1's three stages on a table, and their outputs side by side."""

from dataclasses import dataclass

import polars as pl

from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.generate import generate
from betterworld.tasks.ingest import ingest
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.recipes import recipe_of
from betterworld.tasks.sources import fingerprint
from betterworld.tasks.workspace import Stage, Workspace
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
    work, recipe, data = Workspace(folder), recipe_of(settings), settings.data
    done = [ingest(work, fingerprint(data.path), data, settings.mentioned_columns, ())]
    done.append(partition(work, *done, recipe, data, settings.sampling, seed))
    done.append(learn(work, *done, recipe, settings.sampling, seed))
    done.append(generate(work, *done, recipe, settings.sampling, seed))
    split, samples = (
        pl.read_parquet(work.part_paths(stage.files, name)).drop("row")
        for stage, name in ((done[1], "partition.parquet"), (done[3], "samples.parquet"))
    )
    parameters = work.table(done[2], "parameters.parquet")
    return Sampled(work, settings, done, table.hstack(split).hstack(samples), parameters)
