"""The `init` command."""

from typing import Annotated

import typer

from betterworld.cli import dialect
from betterworld.cli.terminal import warn


def init(
    data: Annotated[str, typer.Argument(help="A file, a folder or a glob.")],
    outcome: Annotated[str | None, typer.Option(help="The outcome column, if you know it.")] = None,
    encoding: dialect.Encoding = None,
    separator: dialect.Separator = None,
    decimal: dialect.Decimal = None,
    date_format: dialect.DateFormat = None,
    column_names: dialect.ColumnNames = None,
    missing: dialect.Missing = None,
    sheet: dialect.SheetName = None,
) -> None:
    """Print a commented study file for a table."""
    from betterworld.study_template import study_template

    stated = dialect.from_options(
        encoding, separator, decimal, date_format, column_names, missing, sheet
    )
    study, warnings = study_template(data, stated, outcome)
    for warning in warnings:
        warn(warning)
    # TOML is UTF-8, whatever the terminal's encoding.
    typer.echo(study.encode(), nl=False)
