"""The `audit` command."""

from typing import Annotated

import typer

from betterworld.cli.terminal import show_account, tell
from betterworld.cli.training import Dask


def audit(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="The study file.")],
    score: Annotated[
        str,
        typer.Option(
            metavar="COLUMN", help="Holds a probability of the outcome that data.score_is names."
        ),
    ],
    out: Annotated[
        str, typer.Option(metavar="FOLDER", help="Gets audit/, report.html and manifest.json.")
    ] = "betterworld-audit",
    strict: Annotated[bool, typer.Option("--strict", help="Exit 4 if a cohort is off.")] = False,
    dask: Dask = None,
) -> None:
    """Audit any score column against the declared world. Trains nothing."""
    from betterworld.flows.audit import audit

    tell("Auditing every row")
    result = audit(study, score, out, dask=dask)
    show_account(result.account, out)
    if strict and result.certificate and result.certificate.off:
        raise typer.Exit(4)
