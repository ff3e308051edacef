"""Read once a column that a file holds several times, as the export of a join often does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from betterworld.core.errors import InputError
from betterworld.tables.sheet import Sheet


def without_copies(sheet: Sheet) -> Sheet:
    """Unname each later column of one name. Reading the first then checks that they are equal."""
    first: dict[str, int] = {}
    originals = {
        place: first[name]
        for place, name in enumerate(sheet.columns)
        if name and first.setdefault(name, place) != place
    }
    # Parquet is read by name, and its writers refuse a repeated one.
    if not originals or sheet.declared:
        return sheet
    columns = ["" if place in originals else name for place, name in enumerate(sheet.columns)]
    return replace(sheet, columns=columns, read=partial(_read, sheet, originals))


def require_equal(name: str, column: pl.Series, copy: pl.Series, title: str) -> None:
    """Refuse two columns of one name that differ in any row."""
    if not column.equals(copy):
        raise InputError(
            f'{title} has 2 columns named "{name}", which differ. Rename or remove all but one.',
            column=name,
        )


def _read(
    file: Sheet, originals: dict[int, int], sheet: Sheet, places: Sequence[int]
) -> Iterator[tuple[list[pl.Series], int]]:
    wanted = [*places, *(copy for copy, original in originals.items() if original in places)]
    for columns, rows in file.read(sheet, wanted):
        cells = dict(zip(wanted, columns, strict=True))
        for copy in wanted[len(places) :]:
            require_equal(file.columns[copy], cells[originals[copy]], cells[copy], file.title)
        yield columns[: len(places)], rows
