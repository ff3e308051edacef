"""First guesses at what a table's columns are for, from their names and values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from betterworld.core.columns.values import Kind, loosely

MOST_CODES = 200

_OUTCOME = "outcome target label y class result"
_GOOD = "repaid paid approved accepted admitted hired passed graduate graduated success survived"
_BAD = "default defaulted fraud churn readmitted readmission dropout died death failed recid bad"
_PROTECTED = "sex gender race ethnicity ethnic religion disability nationality marital marriage age"
_CODE = (
    "id code type category status zip zipcode postcode region state branch mode course education "
    "qualification occupation country"
)
_AMOUNT = "num number count years age grade amount rate score"
_ID = "id nbr no number key uuid ssn"
_PERSON = "person patient customer applicant student client member user household employee"


@dataclass(eq=False)
class Profile:
    name: str
    kind: Kind
    whole: bool
    """Whether all its values are integers."""
    variety: float = 0.0
    """Different values per row, in the first rows."""
    values: Counter[str] | None = field(default_factory=Counter)
    """None if there are more than MOST_CODES."""

    def called(self, words: str) -> bool:
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower()
        return not set(re.findall("[a-z]+", spaced)).isdisjoint(words.split())

    def has(self, fewest: int, most: int) -> bool:
        return self.values is not None and fewest <= len(self.values) <= most


@dataclass(frozen=True)
class Roles:
    outcome: Profile | None
    favourable: str | None
    groups: list[Profile]
    """Columns that seem to hold protected attributes, the likeliest to group by first."""
    id: Profile | None
    identifiers: list[Profile]
    """Other columns that name a row and say nothing about it."""
    codes: list[Profile]
    weight: Profile | None
    score: Profile | None


def suggest_roles(columns: Sequence[Profile], outcome: str | None = None) -> Roles:
    """`outcome` is the name of that column, if it is known."""
    groups = sorted(filter(_is_protected, columns), key=_protected_rank)
    candidates = [c for c in reversed(columns) if c.has(2, 5) and c not in groups]
    chosen = next((c for c in columns if c.name == outcome), None) or max(
        candidates,
        key=lambda c: (c is columns[-1]) + 2 * c.called(_OUTCOME) + c.called(f"{_GOOD} {_BAD}"),
        default=None,
    )
    rest = [column for column in columns if column is not chosen]
    identifiers = list(filter(_is_identifier, rest))
    # An id that repeats is the one whose rows must stay together.
    named = (c for c in identifiers if c.called(f"{_ID} {_PERSON}"))
    person = max(named, key=lambda c: (c.called(_PERSON), c.variety < 1), default=None)
    numbers = [c for c in rest if c.kind == "number" and c not in identifiers]
    codes = (c for c in numbers if c.whole and c.has(3, MOST_CODES) and not c.called(_AMOUNT))
    return Roles(
        outcome=chosen,
        favourable=_favourable(chosen) if chosen else None,
        groups=[column for column in groups if column is not chosen],
        id=person,
        identifiers=[column for column in identifiers if column is not person],
        codes=[column for column in codes if column.called(f"{_CODE} {_PROTECTED}")],
        weight=next((c for c in numbers if re.search("weight|wgt", c.name, re.I)), None),
        score=next((c for c in numbers if c.called("score probability") and not c.whole), None),
    )


def _is_protected(column: Profile) -> bool:
    if column.kind == "number" and column.called("age"):
        return True
    return column.has(2, 30) and _protected_rank(column) < len(_PROTECTED.split())


def _protected_rank(column: Profile) -> int:
    words = _PROTECTED.split()
    for word, values in ("sex", {"male", "female"}), ("race", {"white", "black"}):
        if values <= set(map(loosely, column.values or ())):
            return words.index(word)
    return next((rank for rank, word in enumerate(words) if column.called(word)), len(words))


def _is_identifier(column: Profile) -> bool:
    if column.has(0, 12) or not (column.whole or column.kind == "text"):
        return False
    if column.called(_ID) or column.name.lower() in _PERSON.split():
        return column.variety > (0.01 if column.called(_PERSON) else 0.5)
    return column.kind == "text" and column.variety > 0.5 and not column.has(0, 50)


def _favourable(outcome: Profile) -> str | None:
    """The value that reads as good or, if none does, the first in order."""
    wanted = "0 no n false f" if outcome.called(_BAD) else "1 yes y true t"
    good = f"{wanted} {_GOOD} good pass".split()
    values = sorted(outcome.values or ())
    likely = [v for v in values if loosely(v) in good] + [v for v in values if v.startswith(">")]
    return next(iter(likely + values), None)
