"""Write docs/artifacts.md from the schemas. A test fails when the page is out of date."""

import re
from collections import Counter
from inspect import cleandoc
from itertools import groupby
from pathlib import Path

from betterworld.schemas import stages
from betterworld.schemas.audit import AUDIT_TABLES
from betterworld.schemas.decisions import Decisions
from betterworld.schemas.drift import Drift
from betterworld.schemas.drivers import Drivers
from betterworld.schemas.findings import Findings
from betterworld.schemas.history import History
from betterworld.schemas.periods import ByPeriod
from betterworld.schemas.stability import STABILITY_TABLES
from betterworld.schemas.sweep import Search, Sweep
from betterworld.schemas.worldviews import Worldviews

PAGE = Path(__file__).with_name("artifacts.md")
AUDIT = {
    **AUDIT_TABLES,
    "decisions": Decisions,
    "drivers": Drivers,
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
    "history": History,
}
OPENING = """\
# The artifacts

Look up any column of a run's Parquet files here. A stage of several parts is a folder of that
name, which `polars.read_parquet` reads as one table. `python docs/build_artifacts.py` writes this
page from the schemas, against which every file is validated.

A column is `Float64` unless another type is given, and `?` marks one that may be null. Those named
`lower` and `upper` are the ends of an interval for the figure before them.
"""
PLAIN_END = re.compile(r"(Lower|Upper) end( of (its|that) interval| of the interval for `\w+`)?\.")


def label(column):
    kind = "" if str(column.dtype) == "Float64" else f" {column.dtype}"
    return f"`{column.name}`{kind}{'?' if column.nullable else ''}"


def entry(column):
    if PLAIN_END.fullmatch(column.description):
        return label(column)
    return f"{label(column)}: {column.description}"


def listed(columns, shared):
    """One item for each column, where neighbours that need no description share a line."""
    for bare, run in groupby(columns, lambda c: entry(c) in shared or entry(c) == label(c)):
        if bare:
            yield "- " + ", ".join(f"`{c.name}`" if entry(c) in shared else label(c) for c in run)
        else:
            yield from (f"- {entry(column)}" for column in run)


def page():
    columns = {name: list(table.to_schema().columns.values()) for name, table in TABLES.items()}
    uses = Counter(entry(c) for table in columns.values() for c in table if entry(c) != label(c))
    # A bare name must lead to one description, so only a name's commonest is shared.
    commonest = {text.split("`")[1]: text for text, count in uses.most_common()[::-1] if count > 1}
    shared = sorted(commonest.values())
    lines = [OPENING, "## Shared columns\n", *(f"- {text}" for text in shared), ""]
    for name, table in TABLES.items():
        lines += [f"## {name}.parquet\n", cleandoc(table.__doc__), ""]
        lines += [*listed(columns[name], shared), ""]
    lines += ["## sweep.parquet\n", cleandoc(Sweep.__doc__), ""]
    lines += ["## search.parquet\n", cleandoc(Search.__doc__), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
