"""The options that say how a table is saved, for commands that have no study file to say it."""

from typing import Annotated

import typer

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


def dialect_keys(column_names: str | None, **options: object) -> dict[str, object]:
    """The options that were given, as a study's keys."""
    if column_names is not None:
        options["column_names"] = [name.strip() for name in column_names.split(",")]
    if options.get("separator") == r"\t":
        options["separator"] = "\t"
    return {key: value for key, value in options.items() if value is not None}
