"""The stages in order with no Prefect, for tests of the statistics and of the reader."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from betterworld.schemas.study.loading import load_study
from betterworld.tasks.audit import audit
from betterworld.tasks.fit import fit
from betterworld.tasks.generate import generate
from betterworld.tasks.ingest import ingest
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.recipes import recipe_of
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
    recipe, data, sampling, seed = recipe_of(study), study.data, study.sampling, study.seed
    hidden = study.worldview.columns if study.worldview else ()
    done = [ingest(work, fingerprint(data.path), data, study.mentioned_columns, hidden)]
    done.append(partition(work, *done, recipe, data, sampling, seed))
    done.append(learn(work, *done, recipe, sampling, seed))
    done.append(generate(work, *done, recipe, sampling, seed))
    settings = study.cohorts, study.calibration, study.model
    done.append(fit(work, *done, recipe, data, sampling, *settings, seed))
    if audited:
        done.append(audit(work, *done, study))
    for name, digest in (file for stage in done for file in stage.files.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(work.path(digest).read_bytes())
    names = ("ingest", "partition", "learn", "generate", "fit", "audit")
    return Trained(folder, dict(zip(names, done, strict=False)))
