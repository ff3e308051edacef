"""The commands that write or take a study, such as `init`, `check`, `run` and `audit`."""

import json
import shlex
import sys
from contextlib import redirect_stdout
from importlib.resources import files
from typing import Annotated

from typer import Argument, Exit, Option, echo

from betterworld.cli.options import Dask, DialectOptions, Out, Results, StudyFile
from betterworld.cli.terminal import show, show_account, tell, warn
from betterworld.core.errors import NotLearnableError


def init(
    data: Annotated[str, Argument(help="A file, a folder or a glob.")],
    outcome: Annotated[str | None, Option(help="The outcome column, if you know it.")] = None,
    *,
    dialect: DialectOptions,
) -> None:
    """Print a commented study file for a table."""
    from betterworld.study_template import study_template

    study, warnings = study_template(data, dialect.parsed(), outcome)
    warn(*warnings)
    # TOML is UTF-8, whatever the terminal's encoding.
    echo(study.encode(), nl=False)


def check(
    study: StudyFile,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Say whether the study's correction can be learned, and is stable.

    Trains no model. Exits 3 if it cannot be learned, and shows what can still be known.
    """
    from betterworld.flows.check import check
    from betterworld.report.check import summary

    # What custom code prints is no part of the result.
    with redirect_stdout(sys.stderr):
        result = check(study)
    warn(*result.warnings)
    show(json.dumps(result.model_dump(mode="json"), indent=2) if as_json else summary(result))
    if result.learnable == "no":
        raise Exit(NotLearnableError.exit_code)


def demo(out: Out = "betterworld-demo") -> None:
    """Run the bundled example: the Adult census table, with parity by sex."""
    data = files("betterworld.data")
    run(str(data / "adult.toml"), out)
    score = ["betterworld", "score", out, str(data / "adult.parquet"), "--out", "scores.csv"]
    show(f"Next: {shlex.join(score)}")


def run(study: StudyFile, out: Out, dask: Dask = None) -> None:
    """Learn and audit a model, and publish it if the gate allows."""
    from betterworld.flows import launch

    result = launch.run(study, out, dask=dask)
    show_account(result.account, result.path)
    if not result.published:
        tell("\n  ".join(["The gate held this run back:", *result.reasons]))
        tell(f"To publish it anyway: {shlex.join(['betterworld', 'promote', out, result.id])}")
        raise Exit(4)


def sweep(
    study: StudyFile,
    vary: Annotated[
        list[str],
        Option(
            metavar="KEY=V1,V2",
            help="A dotted study key and its values in TOML, such as "
            "transformation.strength=0,0.5,1. Repeat it to try every combination.",
        ),
    ],
    out: Annotated[
        str,
        Option(metavar="FOLDER", help="Gets sweep.parquet, report.html and manifest.json."),
    ],
    dask: Dask = None,
) -> None:
    """Compare variants of a study: who gains, who loses, at what cost. Publishes nothing."""
    from betterworld.flows import comparing
    from betterworld.schemas.study.variants import parse_vary

    result = comparing.sweep(study, parse_vary(vary), out, dask=dask)
    show_account(result.account, out)


def search(
    study: StudyFile,
    ratio: Annotated[float, Option(help="The impact ratio to reach, such as 0.8.")],
    out: Annotated[
        str, Option(metavar="FOLDER", help="Gets report.html, search.parquet and chosen.toml.")
    ],
    dask: Dask = None,
) -> None:
    """Look for a less discriminatory alternative, and record the search. Publishes nothing."""
    from betterworld.flows import comparing

    show_account(comparing.search(study, ratio, out, dask=dask).account, out)


def audit(
    study: StudyFile,
    score: Annotated[
        str,
        Option(
            metavar="COLUMN", help="Holds a probability of the outcome that data.score_is names."
        ),
    ],
    out: Results = "betterworld-audit",
    strict: Annotated[bool, Option("--strict", help="Exit 4 if a cohort is off.")] = False,
    dask: Dask = None,
) -> None:
    """Audit any score column against the declared world. Trains nothing."""
    from betterworld.flows.audit import audit

    tell("Auditing every row")
    result = audit(study, score, out, dask=dask)
    show_account(result.account, out)
    if strict and result.certificate and result.certificate.off:
        raise Exit(4)
