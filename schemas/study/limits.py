"""Limits on a study's size, checked before anything that would be slow or crash past them."""

import re
from collections.abc import Mapping
from typing import Any

from betterworld.core.errors import InputError

LARGEST_STUDY = 2 << 20
"""In bytes. That is room to list the most columns that a table may have, more than once."""
DEEPEST = 16
"""The most parts in a dotted key, and the most lists and tables within one another."""
_LONGEST_NUMBER = 400

_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^\\]|\\.)*?(?:"{3,5}|\\?\Z)|\'\'\'.*?(?:\'{3,5}|\Z)'
    r'|"(?:[^"\\\n]|\\.)*+"?|\'[^\'\n]*+\'?|#[^\n]*',
    re.DOTALL,
)
_TOO_DEEP = f"The study nests keys or lists more than {DEEPEST} deep, which is the limit."
_TOO_LARGE = "The study has a number past the limit of 64 bits. Shorten it, or put it in quotes."


def check_text(toml: str) -> None:
    """Refuse TOML with nesting or numbers so large that parsing would crash or take gigabytes."""
    bare, depth = _STRING_OR_COMMENT.sub("", toml), 0
    for bracket in re.findall(r"[][{}]", bare):
        depth += 1 if bracket in "[{" else -1
        if depth > DEEPEST:
            raise InputError(f"{_TOO_DEEP} Look for brackets that are not closed.")
    if re.search(rf"(?:\.[\w \t-]*+){{{DEEPEST}}}", bare):
        raise InputError(f"{_TOO_DEEP} Put a name that has dots in quotes.")
    if re.search(rf"(?<!\w)[0-9]\w{{{_LONGEST_NUMBER}}}", bare):
        raise InputError(_TOO_LARGE)


def check_values(value: Any, depth: int = 0) -> None:
    """Refuse parsed settings that are nested too deeply or hold an integer of over 64 bits."""
    if depth > DEEPEST:
        raise InputError(_TOO_DEEP)
    if isinstance(value, int) and value.bit_length() > 64:
        raise InputError(_TOO_LARGE)
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            check_values(inner, depth + 1)
