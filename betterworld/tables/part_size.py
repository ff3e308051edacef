"""How many rows are held and worked on at a time."""

MOST_PART_ROWS = 250_000
_MOST_PART_VALUES = 4_000_000
_FEWEST_PART_ROWS = 2_000
"""Each part costs something for every column, so ever shorter parts would cost the square."""


def part_rows(columns: int) -> int:
    """How many rows to process at a time: fewer for a wide table, so that memory stays the same."""
    return min(MOST_PART_ROWS, max(_MOST_PART_VALUES // max(columns, 1), _FEWEST_PART_ROWS))
