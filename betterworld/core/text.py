"""Users' text, made safe to print."""

import re

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str, encoding: str | None = None) -> str:
    """Spell out what a terminal would obey, and what its encoding cannot show."""
    escaped = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
    return escaped.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")
