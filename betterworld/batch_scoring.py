"""Score a table of any size, from its files into a file."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from betterworld.core.errors import InputError
from betterworld.schemas.study.data import Dialect
from betterworld.scoring import load
from betterworld.tables.batches import read_batches
from betterworld.tables.sources import local_files, local_output
from betterworld.tables.writing import write_batches


def score_file(
    store_or_run: str | Path,
    table: str | Path,
    out: str | Path,
    explain: bool = False,
    told: Dialect | None = None,
    strict: bool = False,
) -> tuple[int, list[str]]:
    """Stream a table through the model into a file. Returns the number of rows, and warnings."""
    scorer, said = load(store_or_run), list[str]()

    def batches() -> Iterator[pl.DataFrame]:
        with local_files(str(table), said.append) as files:
            if any(file.resolve() == Path(out).resolve() for file in files):
                raise InputError(
                    f"{out} is the input, which the scores would replace. Change --out."
                )
            yield from read_batches(files, scorer._saved.dialect, scorer._kinds, said.append, told)

    with local_output(out) as path:
        scores = scorer._scored(batches(), explain, strict, said)
        if explain and path.suffix.lower() != ".parquet":
            as_text = pl.col("patches").list.eval(pl.element().struct.json_encode()).list.join(",")
            scores = (s.with_columns(patches=pl.format("[{}]", as_text)) for s in scores)
        return write_batches(scores, path), said
