"""Small tables, and the ways that people save them."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

from betterworld.schemas.stages import PREFIX
from betterworld.schemas.study.data import Data, Dialect
from betterworld.store.workspace import Workspace
from betterworld.tables.batches import map_model_batches
from betterworld.tables.sources import fingerprint
from betterworld.tasks.ingest import IngestInputs, ingest
from betterworld.tasks.parts import codebook_of


class Ingested:
    """The ingest stage's result for a path and the keys of `[data]`."""

    def __init__(self, path, mentioned=None, hidden=(), **keys):
        data = Data(path=str(path), **{"outcome": "repaid", **keys})
        source = fingerprint(data.path)
        given = IngestInputs(source=source, data=data, mentioned=mentioned or {}, hidden=hidden)
        with tempfile.TemporaryDirectory() as folder:
            work = Workspace(Path(folder))
            self.stage = ingest(work, given)
            paths = work.part_paths(self.stage.files, "outcomes.parquet")
            self.parts = [pl.read_parquet(path.read_bytes()) for path in paths]
            self.codebook = codebook_of(work, self.stage)
        self.table = pl.concat(self.parts)
        self.warnings = "\n".join(self.stage.warnings)

    def __getitem__(self, name):
        return self.table.get_column(PREFIX + name).to_list()


def read_batches(files, *arguments):
    return map_model_batches(lambda _, batch: batch, files, *arguments)


def scored(path, kinds, remembered=None, **told):
    """What scoring reads from a file, and the warnings."""
    said = []
    batches = read_batches([path], Dialect(**remembered or {}), kinds, said.append, Dialect(**told))
    return pl.concat(batches), "\n".join(said)


def applicants(rows=40, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "income": random.normal(3_000, 800, rows).round(2),
            "region": random.choice(["north", "south", "east"], rows),
            "repaid": np.arange(rows) % 2,
        }
    )


def with_cells(path, cells, separator=",", rows=40):
    """A file whose column `cell` cycles through these texts."""
    body = [[cells[row % len(cells)], row % 2] for row in range(rows)]
    return save_text(path, [["cell", "repaid"], *body], separator)


def save_text(path, rows, separator=",", ending="\n", encoding="utf-8", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def save_workbook(path, **sheets):
    options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return path


def rows_of(frame):
    return [frame.columns, *map(list, frame.rows())]
