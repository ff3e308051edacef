"""The commands `demo` and `run`."""

import shlex
from importlib.resources import files
from typing import Annotated

import typer

from betterworld.cli.terminal import aligned, show, tell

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
    import polars as pl

    from betterworld.core.disclosure import shown_rows
    from betterworld.flows import launch
    from betterworld.flows.decision_summary import decision_lines
    from betterworld.flows.summary import certificate_lines, group_lines, verdict_line
    from betterworld.store.runs import open_run

    result = launch.run(study, out, dask=dask)
    stored = open_run(result.path)
    groups, decisions = (
        shown_rows(pl.read_parquet(stored.read(f"audit/{name}.parquet")))
        for name in ("groups", "decisions")
    )
    if lines := group_lines(groups):
        show("\n" + aligned([list(lines[0]), *(list(line.values()) for line in lines)]) + "\n")
    if result.certificate:
        show("\n".join(certificate_lines(result.certificate)))
    show(verdict_line(stored.manifest.audit_facts))
    for line in decision_lines(decisions):
        show(line)
    show(f"{'Published' if result.published else 'Kept, but not published'}: {result.path}")
    show(f"Report: {result.path}/report.html")
    if not result.published:
        tell("\n  ".join(["The gate held this run back:", *result.reasons]))
        tell(f"To publish it anyway: {shlex.join(['betterworld', 'promote', out, result.id])}")
        raise typer.Exit(4)
