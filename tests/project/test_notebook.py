"""Results in a real notebook, on a kernel of its own."""

import re

import nbformat
from nbclient import NotebookClient

import betterworld
from tests.operations.lending import applicants, write_study

SETUP = """
import sys, tomllib, betterworld, polars
study = tomllib.load(open("study.toml", "rb"))
study["data"]["path"] = table = polars.read_parquet("table.parquet")
"""
SHOWN = {
    "FitResult": "betterworld.fit(study)",
    "SweepResult": "betterworld.sweep(study, {'transformation.strength': [0.5, 1]})",
    "SearchResult": "betterworld.search({**study, 'decision': {'share': 0.5}}, 1)",
    "AuditResult": "betterworld.audit({**study, 'data': {**study['data'], 'path': "
    "table.with_columns(given=1 / (1 + (-polars.col('income')).exp()))}}, 'given')",
    "MonitorResult": "betterworld.monitor('store', table)",
    "CheckResult": "betterworld.check(study)",
    "RunResult": "assert 'prefect' not in sys.modules\nbetterworld.run(study, 'store')",
}


def test_each_kind_of_result_shows_itself_and_only_run_needs_prefect(prefect_server, tmp_path):
    betterworld.run(write_study(tmp_path, applicants(1_000)), tmp_path / "store", progress=False)
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(code) for code in (SETUP, *SHOWN.values())]
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()

    for kind, cell in zip(SHOWN, notebook.cells[1:], strict=True):
        (shown,) = (out.data for out in cell.outputs if out.output_type == "execute_result")
        assert re.fullmatch(rf"<{kind}: .{{10,150}}>", shown["text/plain"])
        page = shown["text/html"]
        assert ("Learnable: yes" if kind == "CheckResult" else "<h1>") in page
        assert not re.search(r"<(script|link|html|body)\b", page)
        for style in re.findall(r"<style>(.*?)</style>", page, re.S):
            assert outermost_selectors(style) == [".betterworld"]


def outermost_selectors(style):
    style, nested = re.sub(r"/\*.*?\*/", "", style, flags=re.S), True
    while nested:
        style, nested = re.subn(r"\{[^{}]*\}", "|", style)
    return [selector.strip() for selector in style.split("|") if selector.strip()]
