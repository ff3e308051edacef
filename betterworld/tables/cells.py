"""Parse text cells as numbers, dates or booleans, giving both readings of an ambiguous format."""

from collections.abc import Sequence

import polars as pl

from betterworld.core.columns.values import NO, YES, Value, label
from betterworld.tables.sheet import PADDING

MARKERS = (
    *("na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n", "?", ".", "-", "--", "–"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""Missing values among numbers, dates and booleans. Among text they are values like any other."""

TRUTHS = dict.fromkeys((*YES, "1.0", "1,0"), True) | dict.fromkeys((*NO, "0.0", "0,0"), False)
MOMENT = pl.Datetime("us")

IN_DOUBT = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_SPACES = " '’"
_CLOCKS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
)
_DAY = (
    r"^([0-9]{1,4}|[A-Za-z]{3,9})[-/. ]+([0-9]{1,2}|[A-Za-z]{3,9})[-/., ]+([0-9]{1,4})(?:[T ]+|$)"
)
_RUN_TOGETHER = r"^([0-9]{1,2})([A-Za-z]{3})([0-9]{4})(?::|$| )"
"""As SAS and Stata write a day: 05APR2022."""
MONTHS = {
    r"^([A-Za-z]{3,9})[-/. ]*((?:19|20)[0-9]{2})$": "1 $1 $2",
    r"^((?:19|20)[0-9]{2})-([01][0-9])$": "$1 $2 1",
}
"""Jun-2017 and 2017-06, each with how to write its first day."""
_CALENDARS = {
    r"^[0-9]{4} [0-9]": ("%Y %m %d", "%Y %m %d"),
    r"^[0-9]+ [A-Za-z]+ [0-9]{4}": ("%d %B %Y", "%d %B %Y"),
    r"^[A-Za-z]+ [0-9]+ [0-9]{4}": ("%B %d %Y", "%B %d %Y"),
    r"^[0-9]{1,2} [0-9]+ [0-9]{4}": ("%d %m %Y", "%m %d %Y"),
}


def tidy(text: pl.Series, *, coded: bool = False) -> pl.Series:
    """Strip padding, give accents one form, and make an empty cell null.

    If `coded`, repetitive text that needs none of this comes as Categorical.
    """
    if text.dtype == pl.Categorical or (len(text) > 2_000 and text.head(1_000).n_unique() < 250):
        text = text.cast(pl.Categorical) if coded else text
        distinct = text.unique().cast(pl.String)
        if _tidied(distinct).equals(distinct):
            return text if coded else text.cast(pl.String)
    return _tidied(text.cast(pl.String))


def _tidied(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars(PADDING)
    if not text.str.len_bytes().equals(text.str.len_chars()):
        text = text.str.normalize("NFC")
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


def without(values: pl.Series, missing: Sequence[Value]) -> pl.Series:
    """Replace with null the values (text, numbers or dates) that are listed in `missing`."""
    if not missing or values.dtype == pl.Boolean:
        return values
    listed = pl.Series([label(value).strip() for value in missing])
    if values.dtype.is_temporal():
        listed = as_dates(listed, None)[0]
    elif values.dtype.is_numeric():
        listed = listed.cast(values.dtype, strict=False)
    absent = values.is_in(listed.drop_nulls().implode()).fill_null(False)
    return values.set(absent, None) if absent.any() else values


def bare_numbers(text: pl.Series) -> pl.Series | None:
    """The cells as numbers, if each is empty or a plain finite number, like -1.5.

    Otherwise None, as also if every point among them could be grouping thousands.
    """
    empty = text.null_count() + (text == "").sum()
    for dtype in pl.Int64, pl.Float64:
        for cells in text.head(20), text:
            values = cells.cast(dtype, strict=False)
            if values.null_count() > empty:
                break
        else:
            is_clear = dtype == pl.Int64 or (values.is_finite().all() and _shows_point(text))
            return values if is_clear else None
    return None


def _shows_point(text: pl.Series) -> bool:
    """Whether any number has a dot that must be a decimal point, as 1.5 has and 1.234 has not."""
    return any(
        (cells.str.contains(".", literal=True) & ~cells.str.contains(IN_DOUBT)).any()
        for cells in (text.head(100), text)
    )


def is_marker(text: pl.Series) -> pl.Series:
    """A mask of the cells that hold a usual missing-value marker, such as NA, null or #N/A."""
    return text.str.to_lowercase().is_in(MARKERS).fill_null(False)


def as_truths(text: pl.Series) -> pl.Series:
    """Parse text such as yes, no, true or 0 as booleans. Any other text becomes null."""
    return text.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)


def as_numbers(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Parse text as numbers twice: with a decimal point, and with a comma. Failures are null."""
    bare = (
        text.str.normalize("NFKC")
        .str.replace("−", "-", literal=True)
        # Ledgers write a negative amount in brackets, or with the sign behind it.
        .str.replace(r"^([$€£¥₹]?) ?\((.+)\)$|^(.+[0-9])-$", "-$1$2$3")
        .str.replace(r"^([-+]?) ?[$€£¥₹] ?| ?[$€£¥₹]$", "$1")
        .str.replace(r" ?%$", "e-2")
    )
    return _with_mark(bare, ".", ","), _with_mark(bare, ",", ".")


def as_dates(text: pl.Series, form: str | None) -> tuple[pl.Series, pl.Series]:
    """Parse text as dates twice: day first, and month first. Failures are null."""
    days = text.str.replace(_RUN_TOGETHER, "$1 $2 $3 ")
    for month, first_day in MONTHS.items():
        days = days.str.replace(month, first_day)
    spaced = days.str.replace(_DAY, "$1 $2 $3 ").str.strip_suffix(" UTC").str.strip_chars_end()
    spaced = spaced.set(~days.str.contains(_DAY).fill_null(False), None)
    readings = [_parsed(text, form)] * 2 if form else [text.clear(len(text)).cast(MOMENT)] * 2
    for shape, forms in _CALENDARS.items():
        fits = spaced.str.contains(shape).fill_null(False)
        if fits.any():
            parsed = {each: _parsed(spaced.set(~fits, None), each) for each in set(forms)}
            readings = [parsed[f].fill_null(r) for f, r in zip(forms, readings, strict=True)]
    return readings[0], readings[1]


def _with_mark(text: pl.Series, mark: str, other: str) -> pl.Series:
    # India groups by twos above the thousands: 6,20,000.
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if other == "," else ""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+{lakhs}"
    fits = text.str.contains(
        rf"^[-+]?(?:(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"
    )
    digits = text.str.replace_all(f"[{other}{_SPACES}]", "").str.replace(mark, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None)


def _parsed(text: pl.Series, day: str) -> pl.Series:
    moments = text.clear(len(text)).cast(MOMENT)
    for clock in _CLOCKS:
        left = text.set(moments.is_not_null(), None)
        if left.null_count() == len(left):
            break
        found = left.str.to_datetime(day + clock, time_unit="us", strict=False)
        moments = moments.fill_null(found.dt.replace_time_zone(None))
    if "%Y" not in day:
        return moments
    # That would take the 24 of 01/02/24 for the year 24.
    return moments.set(~text.str.contains("[0-9]{4}").fill_null(False), None)
