"""Decide which recorded outcomes count as favourable, and refuse what is not yes or no."""

import re
from collections.abc import Mapping, Sequence

from betterworld.core.columns.quoting import quotable
from betterworld.core.columns.values import NO, YES, Value, label, loosely
from betterworld.core.errors import InputError, counted, listing, suggestion
from betterworld.core.findings import Finding

MOST_OUTCOME_VALUES = 1_000

_TRUTHS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
_NUMBER = re.compile(r"-?[0-9.]+(e[-+]?[0-9]+)?")
_YES_OR_NO = "An outcome must be yes or no, and not a count or an amount."
_MAKE_ONE = "make a column of true and false by comparing it with a threshold."
_FOR_COUNTS = (
    "Set data.favourable to the values that count as success, such as 0 for a count of bad "
    f"events, or {_MAKE_ONE}"
)
_NO_OUTCOME = re.compile(
    r"[?.–-]*|#.*[!?]|#?n[./]?a|nan|null|<na>|\\n|missing|(.*\W)?unknown(\W.*)?|unk|unspecified"
    r"|undetermined|pending|tb[cd]|censored|lost to follow.?up|no[ _](data|answer|outcome|record)"
    r"|not[ _](yet[ _])?(available|applicable|known|observed|provided|recorded|reported|stated)"
)
_TURNED_AWAY = re.compile("declined|denied|rejected|refused|withdrawn|unobserved|not.?booked")
_THIRD_VALUE = re.compile(r"none|-[19]+|9+")


def outcome_of(value: str | None, good: Sequence[Value] | None, bad: Sequence[Value]) -> int | None:
    """Encode a recorded outcome: 1 if favourable, None if it means "unknown", and otherwise 0.

    Yes, TRUE and 1.0 are one value, which is favourable by default.
    """
    if (meaning := _meaning(value or "")) in _meanings(good):
        return 1
    return None if _NO_OUTCOME.fullmatch(meaning) and meaning not in _meanings(bad) else 0


def check_outcomes(
    name: str,
    counts: Mapping[str | None, int],
    favourable: Sequence[Value] | None,
    unfavourable: Sequence[Value] = (),
    keys_proven: bool = False,
    unobserved: bool = False,
    failures_proven: bool = False,
) -> list[Finding]:
    """Refuse outcomes that would be miscounted, and say how any other values were counted.

    If `keys_proven`, an earlier table held the favourable values, so one that is absent is no typo.
    If `failures_proven`, it counted every other value as a failure, even one like "Withdrawn".
    """
    good, bad = _meanings(favourable), {_meaning(label(value)) for value in unfavourable}
    ranked = sorted(counts.items(), key=lambda seen: (-seen[1], seen[0] or ""))
    unseen = {v for v in counts if unobserved and outcome_of(v, favourable, unfavourable) is None}
    known = {value or "": rows for value, rows in ranked if value not in unseen}
    meanings = set(map(_meaning, known))
    found = f'Outcome column "{name}" has {counted(len(known), "value")}: {_listed(known)}.'

    def refusal(message: str, key: str = "data.favourable") -> InputError:
        return InputError(message, key=key, column=name)

    if both := sorted(good & bad):
        raise refusal(f"{listing(both)} cannot be both favourable and in data.unfavourable.")
    if favourable is None and len(meanings - bad) > 2 and all(map(_NUMBER.fullmatch, meanings)):
        raise refusal(f"{found} {_YES_OR_NO} {_FOR_COUNTS}")
    unrecorded = _unrecorded(meanings) - good - bad
    if unobserved and not failures_proven and len(meanings - good) > 1:
        unrecorded |= set(filter(_TURNED_AWAY.match, meanings - good - bad))
    if gaps := {value: rows for value, rows in known.items() if _meaning(value) in unrecorded}:
        cure = "list them in data.missing" if unobserved else "set data.unobserved = true"
        raise refusal(
            f'Outcome column "{name}" has no value in {counted(sum(gaps.values()), "row")} of '
            f"{sum(known.values()):,}: {_listed(gaps)}. If those outcomes were never seen, as for "
            f"declined applicants, {cure}. If they do count as failures, list those values in "
            "data.unfavourable.",
            "data.missing" if unobserved else "data.unobserved",
        )
    plain_failures = meanings <= {"0", "1", *bad} or (keys_proven and len(meanings) == 1)
    if not (meanings & good or plain_failures) or (
        favourable is None and meanings - bad - {"0", "1"}
    ):
        raise refusal(f"{found} Set data.favourable to the ones that count as success.")
    absent = [label(v) for v in favourable or () if _meaning(label(v)) not in meanings]
    if absent and len(meanings) > 1 and not keys_proven:
        hint = suggestion(absent[0], quotable(known).values()) or " Correct it, or take it out."
        raise refusal(f'{found} data.favourable lists "{absent[0]}", which it never holds.{hint}')
    if len(meanings) > 1 and meanings <= good and not keys_proven:
        raise refusal(f"{found} All count as favourable. Take some out of data.favourable.")
    if len(meanings - good - bad) > 1:
        others = {value: rows for value, rows in known.items() if _meaning(value) not in good}
        return [Finding.of("several_unfavourable", name, values=_tallies(others))]
    return []


def check_variety(name: str, values: int) -> None:
    """Raise InputError if the outcome has over 1,000 distinct values, before they fill memory."""
    if values > MOST_OUTCOME_VALUES:
        raise InputError(
            f'Outcome column "{name}" has over {MOST_OUTCOME_VALUES:,} different values. '
            f"{_YES_OR_NO} Set data.outcome to such a column, or {_MAKE_ONE}",
            key="data.outcome",
            column=name,
        )


def _unrecorded(meanings: set[str]) -> set[str]:
    """The values that seem to stand for an outcome which nobody knows."""
    found = set(filter(_NO_OUTCOME.fullmatch, meanings))
    rest = meanings - found
    # These are outcomes in their own right, unless they come on top of a complete pair.
    extra = set(filter(_THIRD_VALUE.fullmatch, rest))
    if {"0", "1"} <= rest:
        extra |= {value for value in rest if not _NUMBER.fullmatch(value)}
    return found | extra if len(rest - extra) == 2 else found


def _meaning(value: str) -> str:
    bare = loosely(value)
    return _TRUTHS.get(bare, bare)


def _meanings(favourable: Sequence[Value] | None) -> set[str]:
    return {_meaning(label(value)) for value in favourable or (1,)}


def _listed(counts: Mapping[str, int]) -> str:
    return listing(_tallies(counts), 6)


def _tallies(counts: Mapping[str, int]) -> list[str]:
    shown = quotable(counts)
    return [f"{shown[value] or 'blank'} ({rows:,})" for value, rows in counts.items()]
