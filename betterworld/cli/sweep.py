"""The `sweep` command."""

from typing import Annotated

import typer

from betterworld.cli.terminal import show_account
from betterworld.cli.training import Dask, StudyFile


def sweep(
    study: StudyFile,
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=V1,V2",
            help="A dotted study key and its values in TOML, such as "
            "transformation.strength=0,0.5,1. Repeat it to try every combination.",
        ),
    ],
    out: Annotated[
        str,
        typer.Option(metavar="FOLDER", help="Gets sweep.parquet, report.html and manifest.json."),
    ],
    dask: Dask = None,
) -> None:
    """Compare variants of a study: who gains, who loses, at what cost. Publishes nothing."""
    from betterworld.flows import launch
    from betterworld.schemas.study.variants import parse_vary

    result = launch.sweep(study, parse_vary(vary), out, dask=dask)
    show_account(result.account, out)
