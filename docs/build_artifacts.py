"""Write docs/artifacts.md from the schemas. A test fails when the page is out of date."""

from inspect import cleandoc
from pathlib import Path

from betterworld.schemas import stages
from betterworld.schemas.audit import AUDIT_TABLES
from betterworld.schemas.decisions import Decisions
from betterworld.schemas.drift import Drift
from betterworld.schemas.findings import Findings
from betterworld.schemas.periods import ByPeriod
from betterworld.schemas.stability import STABILITY_TABLES
from betterworld.schemas.sweep import Sweep
from betterworld.schemas.worldviews import Worldviews

PAGE = Path(__file__).with_name("artifacts.md")
AUDIT = {
    **AUDIT_TABLES,
    "decisions": Decisions,
    **STABILITY_TABLES,
    "worldviews": Worldviews,
    "periods": ByPeriod,
    "drift": Drift,
    "findings": Findings,
}
TABLES = {
    "outcomes": stages.Outcomes,
    "partition": stages.Partition,
    "parameters": stages.Parameters,
    "rates": stages.Rates,
    "samples": stages.Samples,
    "scores": stages.Scores,
    **{f"audit/{name}": table for name, table in AUDIT.items()},
}
OPENING = """\
# The artifacts

Every Parquet file of a run, each validated against its schema, values too, before it is written.
A stage of several parts is a folder of that name, which `polars.read_parquet` reads as one table.
[The store](store.md) describes the manifest, and [scoring](scoring.md) the model's files.

`python docs/build_artifacts.py` writes this page from the schemas.
"""


def page():
    lines = [OPENING]
    for name, table in TABLES.items():
        lines += [f"## {name}.parquet\n", cleandoc(table.__doc__), ""]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        for column in table.to_schema().columns.values():
            kind = f"{column.dtype}{', or null' if column.nullable else ''}"
            meaning = column.description.replace("|", r"\|")
            lines.append(f"| `{column.name}` | {kind} | {meaning} |")
        lines.append("")
    lines += ["## sweep.parquet\n", cleandoc(Sweep.__doc__), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
