"""Format numbers, names and shortened lists for reports."""

from collections.abc import Mapping, Sequence
from math import ceil, floor
from typing import Any

from betterworld.core.cohorts import EVERYONE
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import counted

FOUR_FIFTHS = 0.8
ABSENT = "–"
RECIPE = "That is shown of the training recipe, not of the final model, which saw every row."


def number(value: float | None, decimals: int = 0, sign: str = "") -> str:
    """Format a number with thousands separators; `sign="+"` signs it unless it rounds to 0."""
    if value is None:
        return ABSENT
    return f"{value:{sign if round(value, decimals) else ''}z,.{decimals}f}".replace("-", "−")


def percent(value: float | None, decimals: int = 1) -> str:
    return ABSENT if value is None else f"{number(100 * value, decimals)}%"


def points(value: float, sign: str = "+") -> str:
    """Format a difference between two rates in percentage points, signed by default."""
    return number(100 * value, 1, sign)


def at_least(bound: float) -> str:
    """Format a lower bound in percentage points, rounded down so that it is still a bound."""
    return number(floor(round(1_000 * bound, 6)) / 10, 1)


def at_most(bound: float) -> str:
    """Format an upper bound in percentage points, rounded up so that it is still a bound."""
    return number(ceil(round(1_000 * bound, 6)) / 10, 1)


def ratio(value: float | None) -> str:
    """Format an impact ratio to two decimals, never rounding one under 0.80 up to 0.80."""
    if value is not None and FOUR_FIFTHS - 0.01 < value < FOUR_FIFTHS:
        value = FOUR_FIFTHS - 0.01
    return number(value, 2)


def auc(value: float | None) -> str:
    return number(value, 3)


def short(text: str, most: int = 140) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def quoted(name: str) -> str:
    """Put a user's name for something in quotes, shortened. The name for everyone stays bare."""
    return name if name == EVERYONE else f"“{short(name, 80)}”"


def series(items: Sequence[str], most: int = 3, where: str = "") -> str:
    """Join items as "a, b and c" or, past `most`, as "a, b, c and 4 more in `where`"."""
    shown = [short(item, 120) for item in items[:most]]
    if hidden := len(items) - len(shown):
        shown.append(f"{hidden:,} more in {where}" if where else f"{hidden:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(items: Sequence[str], most: int = 3, where: str = "") -> str:
    """Quote each name and join them as "a, b and c", counting those beyond `most`."""
    return series([quoted(item) for item in items], most, where)


def sentences(*parts: str | None) -> str:
    """Join the sentences that are not empty into one paragraph."""
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    """Capitalise the first letter only: `str.capitalize` would lower the rest of users' names."""
    return text[:1].upper() + text[1:]


def agreeing(count: int, singular: str, plural: str) -> str:
    """A count with the verb form that agrees with it, such as "1 is" or "1,200 are"."""
    return f"{count:,} {singular if count == 1 else plural}"


def people(one: Mapping[str, Any]) -> str:
    """Text such as "300+ people" for a group with fewer distinct people than rows, or else ""."""
    repeated = FEWEST_SHOWN <= one.get("people", 0) < one["rows"] - 1  # One may be rounding.
    return f"{one['people']:,}+ people" if repeated else ""


def covered(one: Mapping[str, Any], noun: str = "row") -> str:
    """Word a group's size, as "1,200 rows" or, if people repeat, "1,200 rows of 300+ people"."""
    return " of ".join(filter(None, [counted(one["rows"], noun), people(one)]))


def warned(count: int) -> str:
    return f"There {'is' if count == 1 else 'are'} {counted(count, 'warning')}." if count else ""


def omitted(count: int, noun: str, file: str, which: str = "") -> str:
    """A sentence on how many items a shortened list leaves out, and their file; "" if none."""
    return f"Not shown: {counted(count, noun)}{which}. See {file}." if count else ""
