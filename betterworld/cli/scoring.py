"""The `score` command."""

from functools import partial
from typing import Annotated

import typer

from betterworld.cli import dialect
from betterworld.cli.terminal import show, warn
from betterworld.cli.training import Dask
from betterworld.core.errors import counted

AllowChanged = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Accept that it is unlike training's. May be repeated."),
]
Reasons = Annotated[
    int, typer.Option(metavar="N", min=0, help="Also list the N things that cost each person most.")
]


def score(
    store_or_run: Annotated[str, typer.Argument(help="A store, or one run or model folder.")],
    table: Annotated[str, typer.Argument(metavar="INPUT", help="A file, a folder or a glob.")],
    out: Annotated[
        str, typer.Option(help="The scores' file: .parquet, .csv or .tsv. Or a new folder/.")
    ],
    explain: Annotated[
        bool, typer.Option("--explain", help="Also split each score into its causes.")
    ] = False,
    reasons: Reasons = 0,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse even small changes in a column.")
    ] = False,
    allow_changed: AllowChanged = None,
    encoding: dialect.Encoding = None,
    separator: dialect.Separator = None,
    decimal: dialect.Decimal = None,
    date_format: dialect.DateFormat = None,
    column_names: dialect.ColumnNames = None,
    missing: dialect.Missing = None,
    sheet: dialect.SheetName = None,
    dask: Dask = None,
) -> None:
    """Score new rows with a store's current model, or with the given run's."""
    from betterworld.batch_scoring import score_file

    stated = dialect.from_options(
        encoding, separator, decimal, date_format, column_names, missing, sheet
    )
    on_cluster = None
    if dask is not None:
        from betterworld.flows.runtime.workspaces import workspace_on

        on_cluster = partial(workspace_on, dask, warn=warn, has_parts=out.endswith("/"))
    rows, warnings = score_file(
        store_or_run, table, out, explain, stated, strict, on_cluster, allow_changed or (), reasons
    )
    for warning in warnings:
        warn(warning)
    show(f"Scored {counted(rows, 'row')} into {out}")
