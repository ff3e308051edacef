"""report.html: one offline page, made from a manifest and the audit tables alone.

Each section is a function that gives its template's variables, or None if it has nothing to show.
Every list is capped and every text clipped, so the page's size does not follow the data's.
"""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, FunctionLoader, StrictUndefined

from betterworld.report import (
    assumed,
    calibration,
    changes,
    drift,
    stability,
    verdict,
    wording,
    worldviews,
)

Section = Callable[[Mapping[str, Any], Mapping[str, pl.DataFrame]], dict[str, Any] | None]

_SECTIONS: tuple[tuple[str, str, Section], ...] = (
    ("assumed", "What was assumed", assumed.section),
    ("changes", "What changed for whom", changes.section),
    ("calibration", "Where the score is off", calibration.section),
    ("stability", "How steady the correction is", stability.section),
    ("drift", "Since the last run", drift.section),
    ("worldviews", "The worldview behind it", worldviews.section),
)


def render_report(manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> str:
    """`manifest` is plain JSON, and `tables` goes by name, such as "summary"."""
    pages = templates()
    pages.globals |= {
        "manifest": manifest,
        "study": manifest["study"],
        "trained": "fit" in manifest["stages"],
    }
    sections = [
        (name, title, pages.get_template(f"{name}.html").make_module(variables))
        for name, title, section in _SECTIONS
        if (variables := section(manifest, tables)) is not None
    ]
    opening = verdict.section(manifest, tables)
    return pages.get_template("page.html").render(opening, sections=sections)


def templates() -> Environment:
    """The report's templates, which escape and clip whatever they are given."""
    pages = Environment(
        loader=FunctionLoader(
            lambda name: files("betterworld.report").joinpath(name).read_text("utf-8")
        ),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=wording.clipped,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= wording.FILTERS
    return pages
