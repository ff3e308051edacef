"""Users' text, made safe to print."""

import json
import re

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""What moves a terminal's cursor, breaks a line, or reverses the order of the text after it."""


def printable(text: str, encoding: str | None = None) -> str:
    """Backslash-escape terminal control characters, and any that the encoding cannot show."""
    escaped = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
    return escaped.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def one_line(text: str) -> str:
    """Escape control characters and newlines too, so that the text prints as a single line."""
    return printable(text).replace("\n", "\\n")


def as_toml(value: object) -> str:
    """A value as TOML. JSON's strings, numbers and lists are valid TOML once all is printable."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{as_toml(k)} = {as_toml(v)}" for k, v in value.items()) + " }"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
