"""Render a report as Markdown, and as tables of Markdown cells, for Prefect's UI."""

import re

from betterworld.core.text import printable
from betterworld.report.account import Account, Quotes


def markdown_text(account: Account, folder: str | None) -> str:
    """Render a report's summary, its quoted messages and the HTML page's path as Markdown."""
    paragraphs = [f"# {_escaped(account.heading)}", _escaped(account.lead)]
    for answer in account.answers:
        lines = ("\n- " * answer.listed + _escaped(line) for line in answer.lines)
        paragraphs.append(f"{answer.label}: {' '.join(lines)}")
    quotes = (b for s in account.sections for b in s.blocks if isinstance(b, Quotes))
    paragraphs += [f"> {_escaped(line)}" for quote in quotes for line in quote.lines]
    paragraphs += [_escaped(f"{name}: {value}") for name, value in account.identity.items()]
    return "\n\n".join(paragraphs + ([_escaped(f"Report: {folder}/report.html")] if folder else []))


def markdown_tables(account: Account) -> dict[str, list[dict[str, str]]]:
    """The first table of each report section, by section id, as rows of escaped Markdown cells."""
    tables: dict[str, list[dict[str, str]]] = {}
    for section in account.sections:
        for table in section.grids:
            heads = list(map(_escaped, table.heads))
            rows = [dict(zip(heads, map(_escaped, row), strict=True)) for row in table.texts]
            tables.setdefault(section.id, rows)
    return tables


def _escaped(text: str) -> str:
    """Escape users' text, so that it cannot become a link, a picture or markup."""
    plain = printable(" ".join(text.split()))
    # An underscore within a word, or a "<" or "&" before a space, means nothing in Markdown.
    marks = r"[\\`*\[\]#|~!@]|[<>&:](?![ =])|^>|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|(?<=\])\("
    return re.sub(marks, r"\\\g<0>", plain)
