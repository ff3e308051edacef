"""The `audit` command."""

from pathlib import Path
from typing import Annotated

import typer

from betterworld.cli.terminal import aligned, show, tell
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
    strict: Annotated[bool, typer.Option("--strict", help="Exit 4 if the audit fails.")] = False,
    dask: Dask = None,
) -> None:
    """Audit any score column against the declared world. Trains nothing."""
    from betterworld.core.disclosure import shown
    from betterworld.flows.audit import audit_with_manifest
    from betterworld.flows.decision_summary import decision_lines
    from betterworld.flows.summary import MOST_GROUPS, certificate_lines, verdict_line

    tell("Auditing every row")
    result, manifest = audit_with_manifest(study, score, out, dask)
    tables = shown(result.tables)
    groups = tables["groups"].unique("group", keep="first", maintain_order=True)
    largest = groups.sort("rows", descending=True, maintain_order=True).head(MOST_GROUPS + 1)
    columns = largest.select("group", "rows", "real_rate", "better_rate", "mean_score")
    lines = [(name, f"{n:,}", *(f"{r:.3f}" for r in rates)) for name, n, *rates in columns.rows()]
    heading = ("group", "rows", "recorded rate", "better-world rate", "mean score")
    show(f"\n{aligned([heading, *lines[1:], *lines[:1]])}\n")

    if result.certificate:
        show("\n".join(certificate_lines(result.certificate)))
    facts = manifest.audit_facts
    show(verdict_line(facts))
    show(
        f"Cohorts flagged: {facts.cohorts_flagged:,} of {facts.cohorts:,}. "
        f"Unlisted subgroups found: {facts.discovered}."
    )
    for line in decision_lines(tables["decisions"]):
        show(line)
    show(f"Report: {Path(out) / 'report.html'}")
    if strict and result.verdict == "fail":
        raise typer.Exit(4)
