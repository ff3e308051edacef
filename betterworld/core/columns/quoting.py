"""Show a table's values in a message without showing what could identify a person."""

import re
from collections.abc import Mapping

_LONGEST = 40
_SHARED_BY = 10
_FEW_VALUES = 12


def quotable(counts: Mapping[str, int]) -> dict[str, str]:
    """What a message may show for each cell, given the number of rows that hold it.

    A code is shown as it is: a value that several rows share, or one of a few single words. Free
    text, such as a name or an address, is shown by its shape, like `Aaa Aaaaa` or `###-####`.
    """

    def is_code(cell: str, rows: int) -> bool:
        if len(cell) > _LONGEST or "@" in cell:
            return False
        plain = len(re.findall(r"[^\W\d_]+", cell)) <= 1 and len(re.findall(r"\d", cell)) < 7
        return rows >= _SHARED_BY or (plain and len(counts) <= _FEW_VALUES)

    return {cell: cell if is_code(cell, rows) else _shape(cell) for cell, rows in counts.items()}


def _shape(cell: str) -> str:
    masked = (
        "#" if c.isnumeric() else "A" if c.isupper() else "a" if c.isalpha() else c
        for c in cell[:24]
        if c.isprintable()
    )
    return "".join(masked) + "..." * (len(cell) > 24)
