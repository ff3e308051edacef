import html
import json
import os
import re
import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from betterworld.report.renderers.page import page_html
from betterworld.report.results import account_of
from betterworld.schemas.manifest import Manifest
from tests.report import cases

HOSTILE = "<script>console.error('run')</script><img src=x onerror=\"console.error(1)\">{{ 7*7 }}"
PAGES = ("published", "monitored", "held_back", "blind", "many_groups", "outside_score")
PAGES += "swept", "searched"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """Each case's folder, by its name. The first three are one store's story."""
    story = tmp_path_factory.mktemp("story")
    return {
        name: getattr(cases, name)(story if name in PAGES[:3] else tmp_path_factory.mktemp(name))
        for name in PAGES
    }


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


def render_report(manifest, tables):
    return page_html(account_of(manifest, tables))


def tables_of(folder):
    return {path.stem: pl.read_parquet(path) for path in folder.glob("audit/*.parquet")}


def stored(folder, **changes):
    """A run's manifest, with any changes, and its tables."""
    manifest = json.loads((folder / "manifest.json").read_text())
    return Manifest(**manifest | changes), tables_of(folder)


def words(page, part=None):
    """The text of a page or of its folder's; or of its "header", or the section with an id."""
    page = page if isinstance(page, str) else (page / "report.html").read_text()
    start = {None: "<body", "header": "<header"}.get(part, f'<section id="{part}"')
    end = {None: "</body>", "header": "</header>"}.get(part, "</section>")
    page = page[page.index(start) :].partition(end)[0]
    return " ".join(html.unescape(re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", " ", page)).split())
