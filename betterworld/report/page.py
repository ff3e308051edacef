"""report.html: one offline page, made from a manifest and the audit tables alone.

Each topic is a module, whose `section` gives its evidence and whose `concerns` go on the first
screen. Every list is capped and every name clipped, so the page's size does not follow the data's.
"""

from collections.abc import Mapping
from importlib.resources import files

import polars as pl
from jinja2 import Environment, FunctionLoader, StrictUndefined

from betterworld.core.text import printable
from betterworld.report import belief, changes, cohorts, correction, opening, record, selection
from betterworld.report.document import Page
from betterworld.report.evidence import Evidence
from betterworld.report.wording import short
from betterworld.schemas.manifest import Description, Manifest


def render_report(manifest: Description, tables: Mapping[str, pl.DataFrame]) -> str:
    """The page of a run, an audit or `monitor`. `tables` goes by name, such as "summary"."""
    e = Evidence(manifest, tables)
    topics = [cohorts, selection, correction, belief]
    topics.insert(0 if any(changes.concerns(e)) else 2, changes)
    reasons = manifest.gate.reasons if isinstance(manifest, Manifest) else ()
    sections = [
        record.messages(reasons, manifest.warnings),
        *(topic.section(e) for topic in topics),
        record.section(e),
    ]
    status, tone = opening.status(e)
    page = Page(
        kind=opening.kind(manifest),
        subject=correction.outcome(e.study),
        created=manifest.created[:10],
        status=status,
        tone=tone,
        headline=opening.headline(e),
        lead=opening.lead(e),
        answers=opening.answers(e),
        sections=[section for section in sections if section],
        identity=record.identity(e),
    )
    return html_of(page)


def html_of(page: Page) -> str:
    """Every text is escaped, so a user's names stay text."""
    templates = Environment(
        loader=FunctionLoader(lambda name: files(__package__).joinpath(name).read_text("utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"short": short, "kind": lambda block: type(block).__name__}
    return templates.get_template("page.html").render(page=page)
