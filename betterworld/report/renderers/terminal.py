"""Render a report for the terminal, in about ten plain lines."""

from collections.abc import Iterable, Sequence
from textwrap import indent

from betterworld.core.text import one_line
from betterworld.report.account import Account

_PLAIN = str.maketrans("“”−–", '""--')


def terminal_text(account: Account, folder: str) -> str:
    """Render a report as plain text: its heading, brief summary, one table and the page's path."""
    lines = [one_line(account.heading)]
    for answer in account.answers:
        brief = answer.lines[: answer.brief]
        if answer.listed and (more := len(answer.lines) - len(brief)):
            brief = [*brief[:-1], f"{brief[-1]} ({more} more in the report)"]
        paragraphs = brief if answer.listed else [" ".join(brief)]
        lines += [one_line(f"{answer.label}: {text}") for text in paragraphs if text]
        if answer.picture and (table := account.overview or answer.picture).rows:
            lines.append(indent(aligned([table.heads, *table.texts]), "  "))
    report = one_line(f"Report: {folder.rstrip('/')}/report.html")
    return "\n".join([*(line.translate(_PLAIN) for line in lines), report])


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Format rows as aligned columns, never wrapped or cut, so they can be searched and pasted."""
    lines = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
