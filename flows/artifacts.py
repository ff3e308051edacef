"""Attach a result's report to the flow run, for Prefect's UI. It holds nobody's rows."""

from contextlib import suppress

import httpx
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from betterworld.report.account import Account
from betterworld.report.renderers.markdown import markdown_tables, markdown_text


def show_in_prefect(account: Account, key: str, folder: str | None) -> None:
    """Make Prefect artifacts of a report: its summary, `KEY-verdict`, and tables, `KEY-SECTION`."""
    # The results are already written, and a lost server must not make the flow look failed.
    with suppress(httpx.HTTPError):
        create_markdown_artifact(markdown_text(account, folder), key=f"{key}-verdict")
        for name, rows in markdown_tables(account).items():
            create_table_artifact(rows, key=f"{key}-{name}")
