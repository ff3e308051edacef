"""Write scores a batch at a time, so that the file appears whole or not at all."""

import gzip
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from io import BufferedIOBase, BytesIO
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from betterworld.core.errors import InputError
from betterworld.store.file_modes import inherit, restrict
from betterworld.store.scratch import draft_in

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write_batches(
    batches: Iterable[pl.DataFrame],
    out: Path,
    sources: Iterable[str] = (),
    metadata: Mapping[str, str] | None = None,
) -> int:
    """Write frames to one Parquet, CSV or TSV file (UTF-8), by its suffix. Returns the row count.

    A new file has no wider permissions than the files `sources`, and a replaced one keeps its
    mode. Only Parquet has a place for `metadata`.
    """
    name = out.name.lower()
    separator = _SEPARATORS.get(Path(name.removesuffix(".gz")).suffix)
    if separator is None and not name.endswith(".parquet"):
        raise InputError(
            f"Cannot tell how to write {out}. End its name in .parquet, .csv, .tsv, .csv.gz or "
            ".tsv.gz, or in / for a folder of Parquet files."
        )
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file to write.")
    with ExitStack() as cleanup:
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            draft = cleanup.enter_context(draft_in(out.parent))
            file = draft.open("wb")
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write {out}: {error.strerror}.") from None
        with file:
            if not inherit(draft, out):
                restrict([draft], sources)
            if separator is None:
                rows = _write_parquet(batches, file, metadata or {})
            elif name.endswith(".gz"):
                with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                    rows = _write_text(batches, packed, separator)
            else:
                rows = _write_text(batches, file, separator)
        draft.replace(out)
    return rows


def parquet_bytes(batch: pl.DataFrame, metadata: Mapping[str, str]) -> bytes:
    """One batch of scores as a Parquet file of its own."""
    buffer = BytesIO()
    _write_parquet([batch], buffer, metadata)
    return buffer.getvalue()


def _write_parquet(
    batches: Iterable[pl.DataFrame], file: BufferedIOBase, metadata: Mapping[str, str]
) -> int:
    rows, writer = 0, None
    with ExitStack() as closing:
        for batch in batches:
            table = batch.to_arrow()
            if writer is None:
                # Scores seldom repeat, so a dictionary of them would only cost time.
                schema = table.schema.with_metadata(metadata)
                opened = pq.ParquetWriter(file, schema, use_dictionary=False)
                writer = closing.enter_context(opened)
            writer.write_table(table)
            rows += batch.height
    return rows


def _write_text(batches: Iterable[pl.DataFrame], file: BufferedIOBase, separator: str) -> int:
    rows = 0
    for place, batch in enumerate(batches):
        names = _inert(pl.Series(batch.columns))
        safe = pl.DataFrame([_inert(c).alias(name) for c, name in zip(batch, names, strict=True)])
        file.write(safe.write_csv(separator=separator, include_header=not place).encode())
        rows += batch.height
    return rows


def _inert(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.alias("").cast(pl.String)
    formula = text.str.contains(r"^\s*[-+=@]|^[\t\r]") & ~text.str.contains(r"^-?[0-9.]+$")
    return ("'" + text).zip_with(formula.fill_null(False), text) if formula.any() else text
