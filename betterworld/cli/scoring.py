"""The `score` command."""

from typing import Annotated

import typer

from betterworld.cli import dialect
from betterworld.cli.terminal import show, warn
from betterworld.core.errors import counted


def score(
    store_or_run: Annotated[str, typer.Argument(help="A store, or one run or model folder.")],
    table: Annotated[str, typer.Argument(metavar="INPUT", help="A file, a folder or a glob.")],
    out: Annotated[str, typer.Option(help="The scores' file: .parquet, .csv or .tsv.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Also split each score into its causes.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse columns that differ from training.")
    ] = False,
    encoding: dialect.Encoding = None,
    separator: dialect.Separator = None,
    decimal: dialect.Decimal = None,
    date_format: dialect.DateFormat = None,
    column_names: dialect.ColumnNames = None,
    missing: dialect.Missing = None,
    sheet: dialect.SheetName = None,
) -> None:
    """Score new rows with a store's current model, or with the given run's."""
    from betterworld.batch_scoring import score_file

    told = dialect.told(encoding, separator, decimal, date_format, column_names, missing, sheet)
    rows, warnings = score_file(store_or_run, table, out, explain, told, strict)
    for warning in warnings:
        warn(warning)
    show(f"Scored {counted(rows, 'row')} into {out}")
