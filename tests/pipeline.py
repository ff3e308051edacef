"""The stages in order with no Prefect, for tests of the statistics and of the reader."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from betterworld.schemas.study.loading import load_study
from betterworld.tasks.in_process import run_stages
from betterworld.tasks.scoring import load
from betterworld.tasks.sources import fingerprint
from betterworld.tasks.workspace import Stage, Workspace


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
    study, work = load_study(keys), Workspace(folder / "work")
    without = ["judge"] if audited else ["judge", "audit"]
    stages = dict(run_stages(work, fingerprint(study.data.path), study, without))
    for name, digest in (file for stage in stages.values() for file in stage.files.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(work.path(digest).read_bytes())
    return Trained(folder, stages)
