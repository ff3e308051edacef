"""How many rows are held and worked on at a time."""

MOST_PART_ROWS = 250_000
_MOST_PART_VALUES = 4_000_000


def part_rows(columns: int) -> int:
    """The rows in a part. A wide table has shorter ones, so that their memory stays the same."""
    return min(MOST_PART_ROWS, _MOST_PART_VALUES // max(columns, 1))
