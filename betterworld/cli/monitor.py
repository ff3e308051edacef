"""The `monitor` command."""

from typing import Annotated

import typer

from betterworld.cli import dialect
from betterworld.cli.scoring import AllowChanged
from betterworld.cli.terminal import show, show_account, tell, warn

StoreOrRun = Annotated[str, typer.Argument(metavar="STORE", help="A store, or one run.")]
Later = Annotated[str, typer.Argument(metavar="TABLE", help="Later rows, with their outcomes.")]
Results = Annotated[
    str, typer.Option(metavar="FOLDER", help="Gets audit/, report.html and manifest.json.")
]


def monitor(
    store: StoreOrRun,
    table: Later,
    out: Results,
    allow_changed: AllowChanged = None,
    encoding: dialect.Encoding = None,
    separator: dialect.Separator = None,
    decimal: dialect.Decimal = None,
    date_format: dialect.DateFormat = None,
    column_names: dialect.ColumnNames = None,
    missing: dialect.Missing = None,
    sheet: dialect.SheetName = None,
) -> None:
    """Audit the current model on later outcomes. Exits 4 if a cohort is off or a column changed."""
    from betterworld.flows.monitoring import monitor_quietly

    stated = dialect.from_options(
        encoding, separator, decimal, date_format, column_names, missing, sheet
    )
    result = monitor_quietly(store, table, out, stated, allow_changed or ())
    for warning in result.warnings:
        warn(warning)
    show(f"Model: {result.run}")
    show_account(result.account, out)
    if not result.passed:
        tell("\n  ".join(["The model fails on these outcomes:", *result.reasons]))
        raise typer.Exit(4)
