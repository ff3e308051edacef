"""Results go to standard output and all else to standard error. Users' text stays plain text."""

import re
import sys
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(text: str = "") -> None:
    """Print a result."""
    print(_plain(text, sys.stdout.encoding), flush=True)


def tell(text: str) -> None:
    """Print progress, or a failure."""
    print(_plain(text, sys.stderr.encoding), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Cells in columns, never wrapped or cut, so that the lines can be searched and pasted."""
    lines = list(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _plain(text: str, encoding: str | None) -> str:
    escaped = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
    return escaped.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")
