"""The pipeline on the plain runner, for tests of the statistics and of the reader."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.pipeline import train as train_model
from betterworld.flows.runner import Runner
from betterworld.schemas.handles import Stage
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import load
from betterworld.store.workspace import Workspace
from betterworld.tasks.finished import files_of


@dataclass
class Trained:
    folder: Path
    """Laid out like a run, less the manifest and the report. `score` takes its model/."""
    stages: dict[str, Stage]

    @property
    def warnings(self):
        return [warning for stage in self.stages.values() for warning in stage.warnings]

    def table(self, name):
        return pl.read_parquet(self.folder / f"{name}.parquet", glob=False)

    def score(self, frame, **options):
        return load(self.folder / "model").score(frame, **options)


def train(keys, folder, *, audited=True):
    """`keys` is a study file or its keys. Its data.path may be a polars frame."""
    folder = Path(folder)
    (folder / "work").mkdir(parents=True, exist_ok=True)
    if isinstance(keys, dict) and isinstance(frame := keys["data"]["path"], pl.DataFrame):
        frame.write_parquet(folder / "input.parquet")
        keys = keys | {"data": keys["data"] | {"path": str(folder / "input.parquet")}}
    work = Workspace(folder / "work")
    pipeline = Pipeline(Runner(work), load_study(keys))
    if audited:
        train_and_audit(pipeline)
    else:
        pipeline.ingest()
        pipeline.check()
        pipeline.require_learnable()
        pipeline.partition()
        train_model(pipeline)
    stages = pipeline.stages.handles
    for name, digest in files_of(stages.values()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(work.path(digest).read_bytes())
    return Trained(folder, stages)
