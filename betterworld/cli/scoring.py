"""The commands that apply a stored model to new rows: `score` and `monitor`."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from betterworld.cli.options import (
    AllowChanged,
    Dask,
    DialectOptions,
    Input,
    Later,
    Reasons,
    Results,
    StoreOrRun,
)
from betterworld.cli.terminal import show, show_account, tell, warn
from betterworld.core.errors import counted


def score(
    store_or_run: Annotated[str, Argument(help="A store, or one run or model folder.")],
    table: Input,
    out: Annotated[str, Option(help="The scores' file: .parquet, .csv or .tsv. Or a new folder/.")],
    explain: Annotated[
        bool, Option("--explain", help="Also split each score into its causes.")
    ] = False,
    reasons: Reasons = 0,
    strict: Annotated[
        bool, Option("--strict", help="Refuse even small changes in a column.")
    ] = False,
    allow_changed: AllowChanged = None,
    *,
    dialect: DialectOptions,
    dask: Dask = None,
) -> None:
    """Score new rows with a store's current model, or with the given run's."""
    from betterworld.batch_scoring import score_file

    stated, on_cluster = dialect.parsed(), None
    if dask is not None:
        from betterworld.flows.runtime.workspaces import workspace_on

        on_cluster = partial(workspace_on, dask, warn=warn, has_parts=out.endswith("/"))
    rows, warnings = score_file(
        store_or_run, table, out, explain, stated, strict, on_cluster, allow_changed or (), reasons
    )
    warn(*warnings)
    show(f"Scored {counted(rows, 'row')} into {out}")


def monitor(
    store: StoreOrRun,
    table: Later,
    out: Results,
    period: Annotated[str | None, Option(metavar="NAME", help="The table's period.")] = None,
    dask: Dask = None,
    allow_changed: AllowChanged = None,
    *,
    dialect: DialectOptions,
) -> None:
    """Audit the current model on later outcomes. Exits 4 if a cohort is off or a column changed."""
    from betterworld.flows.monitoring import monitor_quietly

    result = monitor_quietly(store, table, out, dialect.parsed(), allow_changed or (), period, dask)
    warn(*result.warnings)
    show(f"Model: {result.run}")
    show_account(result.account, out)
    if not result.passed:
        tell("\n  ".join(["The model fails on these outcomes:", *result.reasons]))
        raise Exit(4)
