"""One table out of one or many files, with its columns under the study's names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import polars as pl

from betterworld.core.errors import InputError, listing
from betterworld.core.findings import Finding
from betterworld.store.files import AnyPath
from betterworld.tables.cell_counts import CellCounts
from betterworld.tables.conversion import Piece
from betterworld.tables.delta import COMMIT, delta_folders
from betterworld.tables.formats import open_sheet
from betterworld.tables.hive import add_folder_columns
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import (
    IN_INDEX,
    PADDING,
    Request,
    Sheet,
    loose_name,
    matched,
    with_hint,
)
from betterworld.threads import in_threads

_DELTA = ' A Delta table that gained a column needs the extra "delta", and is read whole.'


class TableReader:
    """The files of one table, opened, and checked for the columns that a request needs."""

    def __init__(self, files: Sequence[AnyPath], request: Request, folder: Path):
        """`folder` takes any unpacked copies, and must outlive the table."""
        self.request = request
        whole = delta_folders(files)
        files = [f for f in files if COMMIT.fullmatch(str(f)) or not str(f).startswith(whole)]
        self.sheets = [open_sheet(path, request, folder) for path in files]
        self.plain = all(sheet.plain for sheet in self.sheets)
        for sheet in self.sheets:
            sheet.unname_copies()
        in_parquet = {name for sheet in self.sheets if sheet.declared for name in sheet.columns}
        add_folder_columns(self.sheets, files, [*request.needed, *request.listed])
        for sheet in self.sheets:
            lacking = in_parquet - set(sheet.columns)
            with (
                with_hint(sheet.index, IN_INDEX),
                with_hint(lacking, f"is in other files.{_DELTA}"),
            ):
                matched(sheet.columns, request.needed, sheet.title)

    def other_columns(self, besides: Collection[str] = ()) -> list[str]:
        """The table's column names beyond the needed ones and `besides`. All files must agree."""
        others = []
        for sheet in self.sheets:
            taken = set(matched(sheet.columns, self.request.needed, sheet.title).values())
            names = (n.strip(PADDING) for p, n in enumerate(sheet.columns) if p not in taken)
            passed = {"", *map(loose_name, besides)}
            others.append([name for name in names if loose_name(name) not in passed])
            odd = set(map(loose_name, others[0])) ^ set(map(loose_name, others[-1]))
            if odd:
                raise InputError(
                    f"{self.sheets[0].title} and {sheet.title} differ in their columns: only one "
                    f"has {listing(sorted(odd))}. List those in data.ignore, or set data.features."
                    f"{_DELTA if sheet.declared else ''}",
                    key="data.ignore",
                    column=min(odd),
                )
        return others[0]

    def declared(self, names: Sequence[str]) -> dict[str, list[pl.DataType]]:
        """For each column, the types that its files (or partition folders) record, one a file."""
        types: dict[str, list[pl.DataType]] = {name: [] for name in names}
        for sheet in self.sheets:
            for name, place in self._places(sheet, names).items():
                if dtype := sheet.type_at(place):
                    types[name].append(dtype)
        return types

    def cell_counts(self, names: Sequence[str], typed: bool = False) -> dict[str, CellCounts]:
        """Tally each column's cells by content. Typed files count only in scoring or if `typed`."""

        def count(piece: Piece) -> list[tuple[str, CellCounts]]:
            by_type: dict[tuple[str, pl.DataType], list[pl.Series]] = {}
            for cells, _ in piece:
                for name, column in cells.items():
                    by_type.setdefault((name, column.dtype), []).append(column)
            return [
                (n, CellCounts.of(n, pl.concat(found), self.request))
                for (n, _), found in by_type.items()
            ]

        all_counts = {name: CellCounts() for name in names}
        # A pass that starts in the middle of another must not disturb its counts.
        sheets = [
            replace(s) for s in self.sheets if typed or self.request.scoring or not s.declared
        ]
        pieces = self._pieces(sheets, names, part_rows(len(names))) if sheets else ()
        for counted_piece in in_threads(count, pieces):
            for name, cell_counts in counted_piece:
                all_counts[name].add(cell_counts)
        return all_counts

    def pieces(self, names: Sequence[str], rows: int) -> Iterator[Piece]:
        """Yield these columns' raw cells in batches of `rows` rows, across files; at least one."""
        return self._pieces(self.sheets, names, rows)

    def only(self, span: range) -> "TableReader":
        """A copy of this reader limited to a range of rows. Every file must have row groups."""
        table, start = copy(self), 0
        table.sheets = []
        for sheet in self.sheets:
            rows = sum(sheet.group_rows or ())
            if own := range(max(span.start - start, 0), min(span.stop - start, rows)):
                table.sheets.append(replace(sheet, span=own))
            start += rows
        return table

    @property
    def empty_rows(self) -> int:
        return sum(sheet.empty_rows for sheet in self.sheets)

    def findings(self) -> list[Finding]:
        """Warnings about what was skipped or looked odd in the files. Call it after reading."""
        notes = list(dict.fromkeys(note for sheet in self.sheets for note in sheet.notes))
        if len(notes) > 8:
            notes[7:] = [Finding.of("more_notes", notes=len(notes) - 7)]
        rows = self.empty_rows
        return notes + ([Finding.of("empty_rows_skipped", rows=rows)] if rows else [])

    def _pieces(self, sheets: Sequence[Sheet], names: Sequence[str], rows: int) -> Iterator[Piece]:
        piece: list[tuple[Mapping[str, pl.Series], int]] = []
        held, yielded = 0, False
        for sheet in sheets:
            places = self._places(sheet, names)
            for columns, height in sheet.cells(list(places.values())):
                start = 0
                while start < height:
                    taken = min(height - start, rows - held)
                    cut = (column.slice(start, taken) for column in columns)
                    piece.append((dict(zip(places, cut, strict=True)), taken))
                    start, held = start + taken, held + taken
                    if held == rows:
                        yield piece
                        piece, held, yielded = [], 0, True
        if piece or not yielded:
            yield piece or [({name: pl.Series(dtype=pl.String) for name in names}, 0)]

    def _places(self, sheet: Sheet, names: Sequence[str]) -> dict[str, int]:
        needed = {name: self.request.needed.get(name, "data.features") for name in names}
        return matched(sheet.columns, needed, sheet.title)
