"""Suggest what a table's columns are for, from their names and values but not their order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from betterworld.core.columns import names
from betterworld.core.columns.values import NO, YES, Kind, loosely
from betterworld.core.findings import Finding


@dataclass(eq=False)
class ColumnOverview:
    """A summary of one column's type and values, from which `init` guesses what it is for."""

    name: str
    kind: Kind
    whole: bool
    """Whether all its values are whole numbers."""
    variety: float = 0.0
    """Different values per row, in the first rows."""
    values: Counter[str] | None = field(default_factory=Counter)
    """None if there are more than MOST_CODES."""
    doubt: Finding | None = None
    rows: int = 0

    def called(self, words: str) -> bool:
        return names.is_called(self.name, words)

    def has(self, fewest: int, most: int) -> bool:
        return self.values is not None and fewest <= len(self.values) <= most

    def shows(self, code: str) -> bool:
        return self.doubt is not None and self.doubt.code == code


@dataclass(frozen=True)
class Roles:
    """The columns suggested as a study's outcome, protected groups, id, weight, score and so on."""

    outcome: ColumnOverview | None
    favourable: str | None
    """None unless the outcome's name or values show which value is good."""
    groups: list[ColumnOverview]
    """Columns that seem to hold protected attributes, the likeliest to group by first."""
    id: ColumnOverview | None
    identifiers: list[ColumnOverview]
    """Other columns that name or number a row and say nothing about it."""
    codes: list[ColumnOverview]
    weight: ColumnOverview | None
    score: ColumnOverview | None


def suggest_roles(columns: Sequence[ColumnOverview], outcome: str | None = None) -> Roles:
    """Guess which columns are the outcome, groups, id and so on. `outcome` names it, if known."""
    columns = sorted(columns, key=lambda column: column.name)
    groups = sorted(filter(_is_protected, columns), key=_protected_rank)
    candidates = [c for c in columns if _may_be_outcome(c) and c not in groups]
    chosen = next((c for c in columns if c.name == outcome), None) or max(
        candidates, key=_likeness_to_outcome, default=None
    )
    rest = [column for column in columns if column is not chosen]
    identifiers = list(filter(_is_identifier, rest))
    # An id that repeats is the one whose rows must stay together.
    named = (c for c in identifiers if c.called(f"{names.ID} {names.PERSON}"))
    person = max(named, key=lambda c: (c.called(names.PERSON), c.variety < 1), default=None)
    numbers = [c for c in rest if c.kind == "number" and c not in identifiers]
    return Roles(
        outcome=chosen,
        favourable=_favourable(chosen) if chosen else None,
        groups=[column for column in groups if column is not chosen],
        id=person,
        identifiers=[column for column in identifiers if column is not person],
        codes=list(filter(_holds_codes, numbers)),
        weight=next((c for c in numbers if re.search("weight|wgt", c.name, re.I)), None),
        score=next((c for c in numbers if c.called("score probability") and not c.whole), None),
    )


def _may_be_outcome(column: ColumnOverview) -> bool:
    """Whether a column has few values and blanks, and its name or a value suggests an outcome."""
    values = column.values or Counter()
    if not column.has(2, 5) or values.total() < column.rows / 2:
        return False
    verdicts = (
        v.startswith(">") or names.is_called(v, f"{names.GOOD} {names.BAD}") for v in values
    )
    return any(_likeness_to_outcome(column)[:3]) or (column.has(2, 3) and any(verdicts))


def _likeness_to_outcome(column: ColumnOverview) -> tuple[bool, bool, int, bool]:
    # A table with no header has only its numbered names to go by, and usually ends in its outcome.
    numbered = re.fullmatch(r"column_([0-9]+)", column.name)
    return (
        column.called(names.OUTCOME),
        column.called(f"{names.GOOD} {names.BAD}"),
        int(numbered[1]) if numbered else 0,
        column.has(2, 2),
    )


def _is_protected(column: ColumnOverview) -> bool:
    if column.kind == "number" and column.called("age"):
        return True
    return column.has(2, 30) and _protected_rank(column) < len(names.PROTECTED.split())


def _protected_rank(column: ColumnOverview) -> int:
    words = names.PROTECTED.split()
    for word, values in ("sex", {"male", "female"}), ("race", {"white", "black"}):
        if values <= set(map(loosely, column.values or ())):
            return words.index(word)
    return next((rank for rank, word in enumerate(words) if column.called(word)), len(words))


def _is_identifier(column: ColumnOverview) -> bool:
    if column.has(0, 12) or not (column.whole or column.kind == "text"):
        return False
    if column.shows("row_counter"):
        return True
    if column.called(names.ID) or column.name.lower() in names.PERSON.split():
        return column.variety > (0.01 if column.called(names.PERSON) else 0.5)
    return (
        column.kind == "text" and column.variety > 0.5 and not (column.has(0, 50) or column.doubt)
    )


def _holds_codes(column: ColumnOverview) -> bool:
    few = column.whole and column.has(3, names.MOST_CODES)
    return column.shows("banded_codes") or (
        few and names.is_called_codes(column.name, names.MOST_CODES)
    )


def _favourable(outcome: ColumnOverview) -> str | None:
    """The value that is good for the person, if the words of the name or the values show it."""
    values = sorted(outcome.values or ())
    good, bad = outcome.called(names.GOOD), outcome.called(names.BAD)
    wanted = YES if outcome.called(names.OUTCOME) else ()
    if good != bad:
        wanted = YES if good != outcome.called(names.NEGATIONS) else NO
    harms = f"{names.BAD} {names.NEGATIONS}"
    harmless = [value for value in values if not names.is_called(value, harms)]
    likely = [
        *(value for value in values if loosely(value) in wanted),
        *(value for value in harmless if names.is_called(value, names.GOOD)),
        *(value for value in values if value.startswith(">") and not bad),
        *(value for value in harmless if len(harmless) == 1 and loosely(value) not in YES),
    ]
    return next(iter(likely), None)
