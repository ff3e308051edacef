"""How the report spells numbers and names. Templates have these as filters."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from betterworld.core.errors import counted

LEAST_ROWS_SHOWN = 10
"""The page gives no rate for fewer rows than this, since that would tell people's outcomes."""

_ABSENT = "–"


def number(value: float | None, decimals: int = 3) -> str:
    return _ABSENT if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def signed(value: float | None, decimals: int = 3) -> str:
    return _ABSENT if value is None else f"{value:+z,.{decimals}f}".replace("-", "−")


def percent(value: float | None, decimals: int = 1) -> str:
    return _ABSENT if value is None else f"{number(100 * value, decimals)}%"


def short(text: object, most: int = 140) -> str:
    spelled = str(text)
    return spelled if len(spelled) <= most else f"{spelled[: most - 1]}…"


def clipped(value: Any) -> Any:
    """The last guard on the page's size. Markup is our own."""
    return (
        short(value, 1_500) if isinstance(value, str) and not isinstance(value, Markup) else value
    )


FILTERS: dict[str, Callable[..., str]] = {
    "counted": counted,
    "number": number,
    "percent": percent,
    "short": short,
    "signed": signed,
}
