"""Message templates, which keep our own words apart from the user's names and figures.

A template is a `str.format` string, with these additions:

    {rows:count row}      "1 row" or "1,200 rows"
    {names:list}          a short list; `list 3` shows at most three, and `quoted` quotes each
    {rows:each «0»: «1»}  a list of a mapping's names and values, with « » for inner braces
    {names:if Also ...}   the text after `if`, when the value is true; `unless` is the opposite
    <data.weight>         a term of the study file, for which the estimator has its own word
    {key:term}            a value that is such a term
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from betterworld.core.errors import InputError, counted, listing

_BRACES = str.maketrans("«»", "{}")


def filled(template: str, values: Mapping[str, Any], terms: Mapping[str, str] | None = None) -> str:
    """Fill a message template. `terms` renames the <setting> names in it, never the values."""
    formatter = _Formatter(terms or {})
    ours = re.sub("<([^<>]+)>", lambda term: formatter.format_field(term[1], "term"), template)
    return formatter.vformat(ours, (), values)


def input_error(template: str, /, **values: Any) -> InputError:
    """An InputError from a template, kept so that the estimator can reword the settings' names."""
    # A column may be needed by a whole section, as "[worldview]", or by no key, as "the model".
    key = re.fullmatch(r"\[(\w+)\]|(\w+(?:\..*)?)", values.get("key") or "")
    error = InputError(
        filled(template, values), key=key and (key[1] or key[2]), column=values.get("column")
    )
    error.template = template, values
    return error


@dataclass
class _Formatter(Formatter):
    terms: Mapping[str, str]

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.partition(" "):
            case "term", _, _:
                return self.terms.get(value, str(value))
            case "count", _, noun:
                return counted(value, noun)
            case ("list" | "quoted") as style, _, most:
                names = (f'"{name}"' if style == "quoted" else name for name in value)
                return listing(names, int(most or 8))
            case "each", _, entry:
                entry = entry.translate(_BRACES)
                return listing((self.format(entry, *pair) for pair in value.items()), 20)
            case ("if" | "unless") as test, _, text:
                return text if bool(value) == (test == "if") else ""
        return format(value, format_spec)
