"""Results go to standard output and all else to standard error. Users' text stays plain text."""

import sys
from collections.abc import Iterable, Sequence

from betterworld.core.text import one_line, printable


def show(text: str = "") -> None:
    """Print a result."""
    print(printable(text, sys.stdout.encoding), flush=True)


def tell(text: str) -> None:
    """Print progress, or a failure."""
    print(printable(text, sys.stderr.encoding), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Cells in columns, never wrapped or cut, so that the lines can be searched and pasted."""
    lines = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
