"""Report which features account for the gap in mean score of the least selected group."""

import polars as pl

from betterworld.core.decisions.headline import Impact
from betterworld.report import wording as w
from betterworld.report.account import Axis, Cell, Grid, Mark, Row, Section

_MOST_PARTS = 10
_KEY = (
    "The parts add up to the gap. They come from a smooth imitation of the score, whose columns "
    "add on the log odds, and are no proof of cause. Accuracy is what a part takes off the mean "
    "squared error, in thousandths: under 0, it makes the score worse."
)


def section(drivers: pl.DataFrame | None, lowest: Impact | None, note: str = "") -> Section | None:
    if drivers is None or lowest is None:
        return None
    if (own := drivers.filter(attribute=lowest.attribute, group=lowest.group)).is_empty():
        return None
    shown, gap = own.head(_MOST_PARTS), float(own["gap"].sum())
    rows = [
        Row(
            Cell(name),
            [Cell(w.points(part)), Cell(w.number(gain and 1_000 * gain, 1))],
            [Mark(part)],
        )
        for name, part, gain in shown["feature", "gap", "accuracy"].rows()
    ]
    left = w.omitted(own.height - shown.height, "part", "audit/drivers.parquet")
    axis = Axis.around("Percentage points", shown["gap"], 0, 100)
    conclusion = (
        f"The mean score of {w.quoted(lowest.group)} is {w.points(abs(gap), '')} percentage points "
        f"{'below' if gap < 0 else 'above'} that of {w.quoted(own['reference'][0])}. The largest "
        f"part is {w.quoted(own['feature'][0])}."
    )
    table = Grid(["Part", "Of the gap", "Accuracy"], rows, [axis], left)
    return Section("drivers", "What drives the gap", conclusion, [note, _KEY, table])
