"""The `check` command."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from betterworld.cli.terminal import show, warn
from betterworld.core.errors import NotLearnableError


def check(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Say whether the study's correction can be learned, and is stable.

    Trains no model. Exits 3 if it cannot be learned, and shows what can still be known.
    """
    from betterworld.flows.check import check
    from betterworld.report.check import summary

    # What custom code prints is no part of the result.
    with redirect_stdout(sys.stderr):
        result = check(study)
    for warning in result.warnings:
        warn(warning)
    show(json.dumps(result.model_dump(mode="json"), indent=2) if as_json else summary(result))
    if result.learnable == "no":
        raise typer.Exit(NotLearnableError.exit_code)
