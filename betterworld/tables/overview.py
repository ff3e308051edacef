"""Profile every column of a table, so that a study file can be drafted for it."""

import polars as pl

from betterworld.core.columns.names import MOST_CODES
from betterworld.core.columns.roles import ColumnOverview
from betterworld.core.columns.survey import Survey
from betterworld.core.columns.values import kind_of, labels
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter, is_readable
from betterworld.tables.kinds import decide_type
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Request
from betterworld.tables.table import TableReader


class Overview:
    """A summary of a table: each column's type and values, and the errors a run would raise."""

    def __init__(self, table: TableReader):
        names = sorted([*table.request.needed, *table.other_columns()])
        declared = table.declared(names)
        self.unreadable = [name for name in names if not all(map(is_readable, declared[name]))]
        self.mixed: dict[str, Finding] = {}
        """The warning for each column that is read as categories, though it is mostly not text."""
        self.problems: dict[str, str] = {}
        self.notes: list[Finding] = []
        """What was read as missing in each column."""
        self.rows = 0
        names = [name for name in names if name not in self.unreadable]
        all_counts = table.cell_counts(names)
        # What is left to decide belongs in the study, so these messages name its keys.
        request = Request(table.request.dialect)
        conventions = Conventions(request, lambda: all_counts, table.plain)
        seen, converters, survey = {}, {}, Survey()
        for name in names:
            try:
                dtype, warning = decide_type(name, all_counts[name], declared[name])
            except InputError as problem:
                dtype, warning = pl.String(), None
                self.problems.setdefault(name, str(problem))
            self.mixed |= {name: warning} if warning else {}
            seen[name] = ColumnOverview(name, kind_of(dtype), dtype.is_numeric())
            converters[name] = Converter({name: dtype}, request, conventions)

        for piece in table.pieces(names, part_rows(len(names))):
            for name in list(converters):
                try:
                    column = converters[name].convert(piece)
                    self._count(seen[name], column.to_series())
                    survey.add(column)
                except InputError as problem:
                    self.problems.setdefault(name, str(problem))
                    del converters[name]
            self.rows += sum(rows for _, rows in piece)
        for name, converter in converters.items():
            try:
                self.notes += converter.finish()
            except InputError as problem:
                self.problems.setdefault(name, str(problem))
        if not self.rows:
            raise InputError(f"{table.sheets[0].title} has no rows. Export the table again.")
        for name, doubt in survey.doubts(seen, seen).items():
            seen[name].doubt = doubt
        self.columns = list(seen.values())

    def _count(self, seen: ColumnOverview, column: pl.Series) -> None:
        seen.rows += len(column)
        if seen.whole and column.dtype.is_float():
            seen.whole = bool((column == column.round()).all())
        if seen.values is not None:
            values, counts = column.alias("value").drop_nulls().value_counts()
            seen.variety = seen.variety or len(values) / max(len(column), 1)
            seen.values.update(dict(zip(labels(values), counts, strict=True)))
            if len(seen.values) > MOST_CODES:
                seen.values = None
