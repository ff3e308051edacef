"""A look at every column of a table that has no study yet."""

import polars as pl

from betterworld.core.columns.roles import MOST_CODES, Profile
from betterworld.core.columns.values import kind_of, labels
from betterworld.core.errors import InputError
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter, is_readable
from betterworld.tables.kinds import decide_type
from betterworld.tables.part_size import part_rows
from betterworld.tables.sheet import Request
from betterworld.tables.table import Table


class Overview:
    """Every column's profile, and what would stop a run from reading it."""

    def __init__(self, table: Table):
        names = [*table.request.needed, *table.other_columns()]
        declared = table.declared(names)
        self.unreadable = [name for name in names if not all(map(is_readable, declared[name]))]
        self.mixed: list[str] = []
        self.problems: list[str] = []
        self.rows = 0
        names = [name for name in names if name not in self.unreadable]
        all_counts = table.cell_counts(names)
        # What is left to decide belongs in the study, so these messages name its keys.
        request = Request(table.request.dialect)
        conventions = Conventions(request, lambda: all_counts, table.plain)
        profiles, converters = {}, {}
        for name in names:
            try:
                dtype, warning = decide_type(name, all_counts[name], declared[name], ())
            except InputError as problem:
                dtype, warning = pl.String(), None
                self.problems.append(str(problem))
            self.mixed += [name] if warning else []
            profiles[name] = Profile(name, kind_of(dtype), dtype.is_integer())
            converters[name] = Converter({name: dtype}, request, conventions)

        for piece in table.pieces(names, part_rows(len(names))):
            for name in list(converters):
                try:
                    self._count(profiles[name], converters[name].convert(piece).to_series())
                except InputError as problem:
                    self.problems.append(str(problem))
                    del converters[name]
            self.rows += sum(rows for _, rows in piece)
        for converter in converters.values():
            try:
                converter.finish()
            except InputError as problem:
                self.problems.append(str(problem))
        if not self.rows:
            raise InputError(f"{table.sheets[0].title} has no rows. Export the table again.")
        self.profiles = list(profiles.values())

    def _count(self, profile: Profile, column: pl.Series) -> None:
        if profile.values is not None:
            values, counts = column.alias("value").drop_nulls().value_counts()
            profile.variety = profile.variety or len(values) / max(len(column), 1)
            profile.values.update(dict(zip(labels(values), counts, strict=True)))
            if len(profile.values) > MOST_CODES:
                profile.values = None
