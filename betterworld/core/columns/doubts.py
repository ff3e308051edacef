"""Signs that a column is being misread, such as dates held as text or codes taken for amounts.

Each is reported as a warning. Reading the table fails on those that would spoil a result.
"""

import re
import time
from collections.abc import Collection, Sequence

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.columns.names import DATE, ID, MOST_CODES, is_called, is_called_codes
from betterworld.core.columns.values import SECONDS_A_DAY
from betterworld.core.findings import Finding

_MONTH = (
    "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    "(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?(?![a-z])"
)
_YEAR = "(?:19|20)[0-9]{2}"
CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|(?:USD|EUR|GBP|INR|JPY|CHF|CAD|AUD|CNY|Rs|kr)\.?)"
_LOOKS: dict[str, re.Pattern[str]] = {
    "text_like_dates": re.compile(
        rf".*(?:[0-9][\W_]*(?:st|nd|rd|th)?[\W_]*{_MONTH}|\b{_MONTH}\W*[0-9]).*"
        rf"|{_YEAR}(?:[-/. 年][0-9]{{1,2}}|\W?[QWMH][0-9]{{1,2}}|[0-9]{{4}}[T _][0-9]+)(?:\D.*)?"
        rf"|(?:[QWH]?[0-9]{{1,2}}[-/. ]+){{1,2}}{_YEAR}(?:\D.*)?"
        r"|[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{2}(?: .*)?"
        rf"|[0-9]{{1,2}}\.? [^\W\d]{{3,10}}\.? {_YEAR}(?: .*)?",
        re.IGNORECASE,
    ),
    "text_like_amounts": re.compile(
        rf"[-+−(<>~ ]*{CURRENCY}?[-−( ]*(?!0[0-9])[0-9][0-9.,'’ ]*(?: ?[^\W\d]{{1,8}}\.?)?"
        r"[-+)%/$€£¥₹* ]*"
    ),
}
_ADDRESS = re.compile(
    r"\S@\S+\.\w"
    r"|\d\w?,? .*\b(?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|ct"
    r"|close|place|pl|terrace|crescent|square|rue)\b"
    r"|(?:stra(?:ss|ß)e|str\.|straat|weg|\b(?:calle|rua|via) \D+) ?\d",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Z][0-9][0-9.]*|0[0-9]+")
"""Like V57 or 0389, which no amount is."""
_MOST_SLIPS = 5
_DAY_1980 = 3_652
_SERIAL_1970, _SERIAL_2000 = 25_569, 36_526
"""How a spreadsheet numbers the first days of these years."""
_MOSTLY = 0.6
_FIRST_ROWS = 1_000


def text_doubt(name: str, cells: Sequence[str], refused: bool = False) -> Finding | None:
    """A warning if most of a sample of a text column's values look like dates, or like amounts."""
    for code, look in _LOOKS.items():
        if sum(len(c) < 50 and bool(look.fullmatch(c)) for c in cells) > _MOSTLY * len(cells):
            return Finding.of(code, name, refused=refused)
    return None


def are_codes(name: str, cells: Collection[str]) -> bool:
    """Whether text that looks like amounts is rather ids or postcodes, by its name or its form."""
    if is_called(name, f"{ID} phone") or is_called_codes(name, MOST_CODES + 1):
        return True
    if sum(bool(_CODE.fullmatch(cell)) for cell in cells) > _MOST_SLIPS:
        return True
    if all(cell.isdigit() for cell in cells):
        return len(set(map(len, cells))) == 1
    # Amounts share a few units, while the letters of 1234 AB vary.
    return len({unit for cell in cells for unit in re.findall(r"\d ?([A-Z]+)$", cell)}) > 12


def are_addresses(cells: Sequence[str]) -> bool:
    """Whether most of a sample of a column's text is email or street addresses."""
    return sum(bool(_ADDRESS.search(cell[:200])) for cell in cells) > len(cells) / 2


def number_doubt(name: str, sample: Floats, is_grouped: bool) -> Finding | None:
    """A warning if whole numbers seem to be spreadsheet dates, or codes that would be binned."""
    if not _are_whole(sample):
        return None
    earliest = 1_000 if is_called(name, DATE) else _SERIAL_2000
    if earliest <= sample.min() and _SERIAL_1970 < sample.max() < _SERIAL_1970 + _today() + 366:
        return Finding.of("numbers_like_dates", name)
    if is_grouped and _may_be_codes(name, sample):
        return Finding.of("banded_codes", name)
    return None


def numbers_rows(values: Floats, ordered: Floats, distinct: int) -> bool:
    """Whether a column is just a row counter, given its values in table order and also sorted.

    They do if they go far by equal steps, or never repeat where chance would repeat them. The
    months of each person's loan go by equal steps too, but soon start again.
    """
    first = values[:_FIRST_ROWS]
    if len(first) < 20 or not _are_whole(first):
        return False
    repeats_by_chance = len(ordered) ** 2 / (2 * (float(ordered[-1]) - float(ordered[0]) + 1))
    steps = np.diff(first.astype(np.float64))
    step = np.median(steps)
    counts_on = step and np.mean(steps == step) > 0.98 and distinct > min(len(ordered) / 10, 500)
    return bool(counts_on or (distinct == len(ordered) and repeats_by_chance > 9))


def days_to_come(ordered: Floats) -> int:
    """How many of these sorted days are in the future, in any time zone."""
    return len(ordered) - int(np.searchsorted(ordered, _today() + 2))


def future_doubt(name: str, rows: int, earliest: float) -> Finding:
    """Build the warning that a column has dates in the future in this many rows.

    If it has dates in the 1970s too, those of the 1960s may have been read a century late.
    """
    return Finding.of("future_dates", name, rows=rows, century=earliest < _DAY_1980)


def _may_be_codes(name: str, sample: Floats) -> bool:
    values, counts = np.unique(sample, return_counts=True)
    if is_called_codes(name, len(values)):
        return True
    # Codes are handed out in blocks, such as 1 to 6 and 21 to 27. A measurement only thins out.
    common = values[counts >= max(3, len(sample) / 500)]
    runs = np.split(common, np.flatnonzero(np.diff(common) > 5) + 1)
    blocks = [run for run in runs if len(run) > 2 and np.ptp(run) < 1.5 * len(run)]
    several = len(blocks) > 1 and len(values) <= MOST_CODES
    return several and bool(np.isin(sample, np.hstack(blocks)).mean() > 0.8)


def _today() -> float:
    return time.time() // SECONDS_A_DAY


def _are_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all())
