"""Decide which recorded outcomes count as favourable, and refuse what is not yes or no."""

import re
from collections.abc import Mapping, Sequence

from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.values import Value, label, loosely
from betterworld.core.errors import InputError, counted, listing

MOST_OUTCOME_VALUES = 1_000

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y"), "1"),
    **dict.fromkeys(("false", "f", "no", "n"), "0"),
}
_NUMBER = re.compile(r"-?[0-9.]+(e[-+]?[0-9]+)?")
_YES_OR_NO = "An outcome must be yes or no, and not a count or an amount."
_MAKE_ONE = "make a column of true and false by comparing it with a threshold."
_UNKNOWN = ("na", "n/a", "nan", "null", "<na>", "\\n", "?", "", "#n/a")


def is_favourable(value: str | None, favourable: Sequence[Value] | None) -> bool:
    """Whether an outcome is favourable. Yes, TRUE and 1.0 are one value, favourable by default."""
    return value is not None and _meaning(value) in _meanings(favourable)


def check_outcomes(
    name: str, counts: Mapping[str | None, int], favourable: Sequence[Value] | None
) -> list[str]:
    """Refuse outcomes that cannot be learned from, and say how any other values were counted."""
    good = _meanings(favourable)
    ranked = sorted(counts.items(), key=lambda seen: (-seen[1], seen[0] or ""))
    known = {v: n for v, n in ranked if v is not None and _meaning(v) not in set(_UNKNOWN) - good}
    if unknown := sum(counts.values()) - sum(known.values()):
        raise InputError(
            f'Outcome column "{name}" has no value in {counted(unknown, "row")} of '
            f"{sum(counts.values()):,}. Remove those rows, or fill in their outcomes."
        )
    meanings = set(map(_meaning, known))
    found = f'Outcome column "{name}" has {counted(len(known), "value")}: {_listed(known)}.'
    if len(meanings) == 1:
        raise InputError(f"{found} Learning needs rows with a favourable outcome and rows without.")
    if favourable is None and len(meanings) > 2 and all(map(_NUMBER.fullmatch, meanings)):
        raise InputError(f"{found} {_yes_or_no(known)}")
    if not meanings & good or (favourable is None and meanings != {"0", "1"}):
        raise InputError(f"{found} Set data.favourable to the ones that count as success.")
    if meanings <= good:
        raise InputError(f"{found} All count as favourable. Take some out of data.favourable.")
    warnings = []
    if absent := [label(v) for v in favourable or () if _meaning(label(v)) not in meanings]:
        warnings.append(f'data.favourable lists {listing(absent)}, which "{name}" never holds.')
    if len(meanings - good) > 1:
        others = {value: rows for value, rows in known.items() if _meaning(value) not in good}
        warnings.append(f'These values of "{name}" all count as unfavourable: {_listed(others)}.')
    return warnings


def check_variety(name: str, values: int) -> None:
    """Refuse an outcome with too many values to count, before they fill the memory."""
    if values > MOST_OUTCOME_VALUES:
        raise InputError(
            f'Outcome column "{name}" has over {MOST_OUTCOME_VALUES:,} different values. '
            f"{_YES_OR_NO} Set data.outcome to such a column, or {_MAKE_ONE}"
        )


def _yes_or_no(counts: Mapping[str, int]) -> str:
    """The cure for an outcome that holds more than two numbers."""
    if sum(list(counts.values())[2:]) == 1:
        return (
            "If the odd row holds totals, remove it. Otherwise set data.favourable to the values "
            "that count as success."
        )
    return (
        f"{_YES_OR_NO} Set data.favourable to the values that count as success, such as 0 for a "
        f"count of bad events, or {_MAKE_ONE}"
    )


def _meaning(value: str) -> str:
    bare = loosely(value)
    return _TRUTHS.get(bare, bare)


def _meanings(favourable: Sequence[Value] | None) -> set[str]:
    return {_meaning(label(value)) for value in favourable or (1,)}


def _listed(counts: Mapping[str, int]) -> str:
    shown = quotable(counts)
    return listing((f"{shown[value]} ({rows:,})" for value, rows in counts.items()), 6)
