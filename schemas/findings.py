"""audit/findings.parquet: every warning, note and reason for failure of one result."""

import json
from collections.abc import Iterable
from typing import get_args

import pandera.polars as pa
import polars as pl

from betterworld.core.findings import Finding, Severity
from betterworld.schemas.table import Table

FINDINGS = "audit/findings.parquet"


class Findings(Table):
    """One row per finding. The manifest's warnings and reasons are their messages."""

    code: pl.String = pa.Field(description="Its kind. Codes are stable; wording may change.")
    severity: pl.String = pa.Field(
        isin=get_args(Severity),
        description="`failure` holds a run back or fails `monitor`; else `warning` or `note`.",
    )
    subject: pl.String = pa.Field(nullable=True, description="A column, group, cohort or file.")
    message: pl.String = pa.Field(description="What was found, followed by the cure.")
    cure: pl.String = pa.Field(description="What to do about it.")
    figures: pl.String = pa.Field(description="The numbers and names behind it, as a JSON object.")


def findings_table(findings: Iterable[Finding]) -> pl.DataFrame:
    """Convert findings (warnings, notes and failures) to a data frame with one row for each."""
    rows = [vars(each) | {"figures": json.dumps(each.figures)} for each in findings]
    return pl.DataFrame(rows, dict.fromkeys(Findings.to_schema().columns, pl.String))


def findings_in(table: pl.DataFrame) -> tuple[Finding, ...]:
    """Convert the rows of a stored table of warnings, notes and failures to `Finding` objects."""
    return tuple(Finding(**r | {"figures": json.loads(r["figures"])}) for r in table.to_dicts())
