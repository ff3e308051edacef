"""The options that say how a table is saved, for commands that have no study file to say it."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from betterworld.schemas.study.data import Dialect

Encoding = Annotated[str | None, typer.Option(help="The text's encoding, such as cp1252.")]
Separator = Annotated[str | None, typer.Option(help="The character between fields.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark: . or ,")]
DateFormat = Annotated[str | None, typer.Option(help="How dates are written, such as %d/%m/%Y.")]
ColumnNames = Annotated[
    str | None, typer.Option(help="Names for a table with no header, with commas between them.")
]
Missing = Annotated[
    list[str] | None, typer.Option(help="A value that means no value. May be repeated.")
]
SheetName = Annotated[str | None, typer.Option(help="The workbook's sheet to read.")]


def from_options(
    encoding: Encoding,
    separator: Separator,
    decimal: Decimal,
    date_format: DateFormat,
    column_names: ColumnNames,
    missing: Missing,
    sheet: SheetName,
) -> "Dialect":
    """A dialect in which only the options that were given are set."""
    from betterworld.schemas.study.data import Dialect
    from betterworld.schemas.study.loading import parse

    keys = {
        "encoding": encoding,
        "separator": "\t" if separator == r"\t" else separator,
        "decimal": decimal,
        "date_format": date_format,
        "column_names": column_names and [name.strip() for name in column_names.split(",")],
        "missing": missing,
        "sheet": sheet,
    }
    return parse(Dialect, {key: value for key, value in keys.items() if value})
