"""Score a table of any size, from its files into a file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from betterworld.core.errors import InputError
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study.data import Dialect
from betterworld.scoring import Scorer
from betterworld.store.guards import require_outside_stores
from betterworld.store.model_files import open_model
from betterworld.store.runs import StoredRun
from betterworld.store.storage import resolved
from betterworld.tables.batches import read_batches
from betterworld.tables.sheet import Request
from betterworld.tables.sources import list_files, local_files, local_output
from betterworld.tables.table import Table
from betterworld.tables.writing import write_batches

RUN_KEY = "betterworld.run"
"""The key, in a Parquet file's metadata, of the run whose model gave the scores."""


def score_file(
    store_or_run: str | Path,
    table: str | Path,
    out: str | Path,
    explain: bool = False,
    told: Dialect | None = None,
    strict: bool = False,
) -> tuple[int, list[str]]:
    """Stream a table through the model into a file. Returns the number of rows, and warnings."""
    saved, run = open_model(store_or_run)
    scorer, said = Scorer(saved, run.id if run else None), list[str]()
    inputs = list_files(str(table))
    _require_safe(out, inputs, saved, run)

    def batches() -> Iterator[pl.DataFrame]:
        with local_files(str(table), said.append) as files:
            yield from read_batches(files, saved.dialect, scorer._kinds, said.append, told)

    with local_output(out) as path:
        scores = scorer._scored(batches(), explain, strict, said)
        if explain and path.suffix.lower() != ".parquet":
            entries = pl.col("patches", "reasons").list.eval(pl.element().struct.json_encode())
            as_json = ("[" + entries.list.join(",") + "]").name.keep()
            scores = (batch.with_columns(as_json) for batch in scores)
        return write_batches(scores, path, inputs, {RUN_KEY: run.id} if run else {}), said


def _require_safe(
    out: str | Path, inputs: list[str], saved: SavedModel, run: StoredRun | None
) -> None:
    """Refuse to put scores in the place of a table of people, or of a stored file."""
    target = resolved(out)
    if target in map(resolved, inputs):
        raise InputError(f"{out} is the input, which the scores would replace. Change --out.")
    trained_on = run and target in map(resolved, run.manifest.inputs)
    if trained_on or _holds_people(Path(target), saved):
        table = "the model's training table" if trained_on else "a table of people, not of scores"
        raise InputError(f"{out} is {table}, and the scores would replace it. Change --out.")
    require_outside_stores(out)


def _holds_people(path: Path, saved: SavedModel) -> bool:
    """Whether a file has the columns that the model reads, and is not an earlier run's scores."""
    if not (saved.kinds and path.is_file()):
        return False
    keys = frozenset(Dialect.model_fields)
    request = Request(saved.dialect, dict.fromkeys(saved.kinds, "the model"), keys, scoring=True)
    with TemporaryDirectory(prefix="betterworld-") as folder, suppress(InputError, OSError):
        return "better_world_score" not in Table([path], request, Path(folder)).sheets[0].columns
    return False
