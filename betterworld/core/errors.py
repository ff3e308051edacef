"""The failures that a user can act on, each with the exit code that the command line gives it."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any

from betterworld.core.text import printable


class BetterworldError(Exception):
    """The base class of the package's errors. The message names the cause and the cure."""

    exit_code = 1

    def __str__(self) -> str:
        # It may quote users' text, and Prefect and Python print it as it is.
        return printable(super().__str__())


class InputError(BetterworldError, ValueError):
    """The data or the settings are wrong, so trying again would not help.

    `key` is the study key that it is about, such as "data.weight", and `column` the table's
    column. Each is None if there is none.
    """

    exit_code = 2
    template: tuple[str, dict[str, Any]] | None = None
    """The template and the values of its message, if `templates.input_error` made it."""

    def __init__(self, message: str, *, key: str | None = None, column: str | None = None) -> None:
        super().__init__(message)
        self.key, self.column = key, column


class NotLearnableError(BetterworldError):
    """Raised when the declared correction of risks cannot be learned from 0/1 outcomes."""

    exit_code = 3


class DamageError(BetterworldError):
    """A stored file is missing, or is no longer what was written."""

    exit_code = 4


class BetterworldWarning(UserWarning):
    """The package's warning: the work went on, using a fallback that the message states."""

    def __str__(self) -> str:
        return printable(super().__str__())


def listing(names: Iterable[str], most: int = 8) -> str:
    """Join names for a message that stays short however many there are."""
    rest = iter(names)
    # A long name loses its middle, since the end of a path is what tells it from others.
    shown = ", ".join(
        name if len(name) <= 80 else f"{name[:37]}...{name[-40:]}" for name in islice(rest, most)
    )
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' for the known name nearest to a misspelt one, or "" if none is near."""
    spelled = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spelled, n=1)
    return f' Did you mean "{spelled[nearest[0]]}"?' if nearest else ""


def counted(count: int, noun: str) -> str:
    """A count with its noun in the singular or plural, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
