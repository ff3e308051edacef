"""The commands `demo` and `run`."""

import shlex
from importlib.resources import files
from typing import Annotated

import typer

from betterworld.cli.terminal import show, show_account, tell

StudyFile = Annotated[str, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[str, typer.Option(metavar="STORE", help="A folder, or s3://bucket/prefix.")]
Dask = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS_OR_COUNT", help="A Dask scheduler's address, or a number of local workers."
    ),
]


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
        raise typer.Exit(4)
