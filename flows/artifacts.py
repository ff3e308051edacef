"""What Prefect's UI shows of a run: its verdict and its main tables. They hold nobody's rows."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx
import polars as pl
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from betterworld.flows.summary import certificate_lines, group_lines, verdict_line
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.manifest import Manifest

_MOST_ROWS = 50


def show_in_prefect(manifest: Manifest, tables: Mapping[str, pl.DataFrame], path: str) -> None:
    certificate = certificate_of(tables)
    page = [
        f"# {'Published' if manifest.gate.passed else 'Held back'}: {_text(manifest.run)}",
        *(f"- {_text(reason)}" for reason in manifest.gate.reasons),
        *map(_text, certificate_lines(certificate) if certificate else ()),
        _text(verdict_line(manifest.audit_facts)),
        *(f"Warning: {_text(warning)}" for warning in manifest.warnings),
        _text(f"Report: {path}/report.html"),
    ]
    better = tables["cohorts"].filter(world="better", judged=True)
    worst = better.sort("error_at_least", "error_at_most", descending=True)
    shown: dict[str, Sequence[Mapping[str, Any]]] = {
        "summary": tables["summary"].to_dicts(),
        "groups": group_lines(tables["groups"]),
        "cohorts": worst.head(_MOST_ROWS).to_dicts(),
        "drift": tables["drift"].sort("exceeded", descending=True).head(_MOST_ROWS).to_dicts(),
    }
    # The run is already in the store, and a lost server must not make it look failed.
    with suppress(httpx.HTTPError):
        create_markdown_artifact("\n\n".join(page), key="betterworld-verdict")
        for name, rows in shown.items():
            if rows:
                cells = [{key: _cell(value) for key, value in row.items()} for row in rows]
                create_table_artifact(cells, key=f"betterworld-{name}")


def _cell(value: Any) -> Any:
    return round(value, 4) if isinstance(value, float) else value


def _text(text: str) -> str:
    """Users' text must not become a link, a picture or markup."""
    return re.sub(r"([\\`*_\[\]<>#|~&!:])", r"\\\1", " ".join(text.split()))
