"""Message templates, which keep our own words apart from the user's names and figures.

A template is a `str.format` string, with these additions:

    {rows:count row}      "1 row" or "1,200 rows"
    {names:list}          a short list; `list 3` shows at most three, and `quoted` quotes each
    {names:if Also ...}   the text after `if`, when the value is true; `unless` is the opposite
    <data.weight>         a term of the study file, for which the estimator has its own word
"""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any

from betterworld.core.errors import counted, listing


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.partition(" "):
            case "count", _, noun:
                return counted(value, noun)
            case ("list" | "quoted") as style, _, most:
                return listing(
                    (f'"{v}"' if style == "quoted" else v for v in value), int(most or 8)
                )
            case ("if" | "unless") as test, _, text:
                return text if bool(value) == (test == "if") else ""
        return format(value, format_spec)


def filled(template: str, values: Mapping[str, Any], terms: Mapping[str, str] | None = None) -> str:
    """Fill a template. `terms` has other words for its terms; the values are never rewritten."""
    ours = re.sub("<([^<>]+)>", lambda term: (terms or {}).get(term[1], term[1]), template)
    return _Formatter().vformat(ours, (), values)
