"""What Prefect's UI shows of a run: its verdict and its main tables. They hold nobody's rows."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx
import polars as pl
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from betterworld.core.disclosure import shown
from betterworld.core.text import printable
from betterworld.flows.summary import certificate_lines, group_lines, verdict_line
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.manifest import Manifest, MonitorManifest

_MOST_ROWS = 50


def show_in_prefect(
    manifest: Manifest | MonitorManifest, tables: Mapping[str, pl.DataFrame], path: str
) -> None:
    """Attach the verdict and the main tables of a run, or of `monitor`, to the flow run."""
    if isinstance(manifest, Manifest):
        key, title = "betterworld", "Published" if manifest.gate.passed else "Held back"
        findings = manifest.gate.reasons
    else:
        key, title = "betterworld-monitor", "No cohort is off" if manifest.passed else "Failed"
        findings = (*manifest.reasons, *manifest.drift)
    tables = shown(tables)
    certificate = certificate_of(tables)
    page = [
        f"# {title}: {_text(manifest.run)}",
        *(f"- {_text(finding)}" for finding in findings),
        *map(_text, certificate_lines(certificate) if certificate else ()),
        _text(verdict_line(manifest.audit_facts)),
        *(f"Warning: {_text(warning)}" for warning in manifest.warnings),
        _text(f"Report: {path}/report.html"),
    ]
    better = tables["cohorts"].filter(world="better", judged=True)
    worst = better.sort("error_at_least", "error_at_most", descending=True)
    attached: dict[str, Sequence[Mapping[str, Any]]] = {
        "summary": tables["summary"].to_dicts(),
        "groups": group_lines(tables["groups"]),
        "cohorts": worst.head(_MOST_ROWS).to_dicts(),
        "drift": tables["drift"].sort("exceeded", descending=True).head(_MOST_ROWS).to_dicts(),
    }
    # The results are already written, and a lost server must not make the flow look failed.
    with suppress(httpx.HTTPError):
        create_markdown_artifact("\n\n".join(page), key=f"{key}-verdict")
        for name, rows in attached.items():
            show_table(rows, f"{key}-{name}")


def show_table(rows: Sequence[Mapping[str, Any]], key: str) -> None:
    """Attach a table to the flow run, unless it is empty."""
    if rows:
        cells = [{column: _cell(value) for column, value in row.items()} for row in rows]
        create_table_artifact(cells, key=key)


def _cell(value: Any) -> Any:
    """A value for a table, whose cells Prefect's UI reads as Markdown."""
    if isinstance(value, str):
        return _text(value)
    return round(value, 4) if isinstance(value, float) else value


def _text(text: str) -> str:
    """Escape users' text, so that it cannot become a link, a picture or markup."""
    plain = printable(" ".join(text.split()))
    # An underscore within a word, or a "<" or "&" before a space, means nothing in Markdown.
    marks = r"[\\`*\[\]#|~!@]|[<>&:](?![ =])|^>|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|(?<=\])\("
    return re.sub(marks, r"\\\g<0>", plain)
