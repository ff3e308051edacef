"""A report's content (`Account`) and its building blocks. Every figure in it is already text.

A chart is a column of a table. So each plotted number stands beside its digits, and the axis,
being in the table's head, is printed again on every sheet that the table reaches.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, floor, log10
from typing import Literal

Tone = Literal["plain", "right", "off", "unknown"]


@dataclass(frozen=True)
class Axis:
    """A chart's scale, with round ticks. A dashed line is drawn at `rule`."""

    title: str
    low: float
    high: float
    step: float
    rule: float | None = None
    factor: float = 1
    """What the ticks' labels are multiplied by: 100 for percentages."""

    @classmethod
    def around(
        cls, title: str, values: Iterable[float | None], rule: float | None = None, factor: int = 1
    ) -> "Axis":
        """The shortest axis that holds 0, the dashed reference line `rule` and all the values."""
        return cls.holding(title, [0.0, *values], rule, factor)

    @classmethod
    def holding(
        cls, title: str, values: Iterable[float | None], rule: float | None = None, factor: int = 1
    ) -> "Axis":
        """The shortest round-ticked axis that holds the values and `rule`; it need not reach 0."""
        known = [value for value in (rule, *values) if value is not None]
        low, high = min(known), max(known) if max(known) - min(known) > 1e-9 else min(known) + 1
        unit = 10.0 ** floor(log10((high - low) / 4))
        step = next(unit * m for m in (1, 2, 2.5, 5, 10, 20) if unit * m >= (high - low) / 4)
        ends = floor(low / step + 1e-9) * step, ceil(high / step - 1e-9) * step
        return cls(title, *ends, step, rule, factor)

    def at(self, value: float) -> str:
        """A value's position along the axis as a CSS percentage, clipped to 0% and 100%."""
        return f"{min(max((value - self.low) / (self.high - self.low), 0.0), 1.0):.2%}"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        count = round((self.high - self.low) / self.step)
        values = [round(self.low + place * self.step, 12) + 0.0 for place in range(count + 1)]
        return [(value, _tick(self.factor * value)) for value in values]


def _tick(value: float) -> str:
    size, suffix = (1e6, "m") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e3 else (1, "")
    return f"{value / size:g}{suffix}".replace("-", "−")


@dataclass(frozen=True)
class Mark:
    """One row of a chart: a bar from `lower` to `upper`, a dot, and a ring for what was before."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    before: float | None = None
    tone: Tone = "plain"


@dataclass(frozen=True)
class Cell:
    """A table's cell, with a note in small type."""

    text: str
    note: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Row:
    """A report table's row: a name, cells, and a mark for each chart. A name alone is a heading."""

    name: Cell
    cells: Sequence[Cell] = ()
    marks: Sequence[Mark] = ()
    trend: Sequence[tuple[str, str, Tone]] = ()
    """A `sparkline`, if the table has a head for one."""


def sparkline(
    series: Sequence[tuple[float | None, bool]], base: float
) -> list[tuple[str, str, Tone]]:
    """Turn (value, is failing) pairs into a sparkline's x%, y% and colour. Its range has `base`."""
    known = {place: base - value for place, (value, _) in enumerate(series) if value is not None}
    across, down = Axis("", 0, max(len(series) - 1, 1), 1), Axis.around("", known.values())
    return [
        (across.at(x), down.at(y), "off" if series[x][1] else "plain") for x, y in known.items()
    ]


@dataclass(frozen=True)
class Grid:
    """A table in a report, perhaps with chart columns. With no rows, only `omitted` is shown."""

    heads: Sequence[str]
    rows: Sequence[Row]
    axes: Sequence[Axis] = ()
    omitted: str = ""
    """How many rows are left out, and where they are."""
    trend: str = ""
    """The head of a column for the rows' sparklines."""

    @property
    def texts(self) -> list[list[str]]:
        """The rows as plain text, each as long as `heads`."""
        rows = ([row.name, *(row.cells or [Cell("")] * len(self.heads[1:]))] for row in self.rows)
        return [[f"{c.text} ({c.note})" if c.note else c.text for c in row] for row in rows]

    @cached_property
    def widths(self) -> list[float]:
        """About how many letters each column of cells needs, to share a phone's width by. Ranges
        may take two lines, and heads and notes are in smaller type."""
        widths = []
        for place, head in enumerate(self.heads[1:]):
            cells = [row.cells[place] for row in self.rows if row.cells]
            small = [*head.split(), *(cell.note[:12] for cell in cells)]
            letters = max(len(cell.text[:12]) for cell in cells), 0.7 * max(map(len, small))
            widths.append(2 + max(letters))
        return widths


@dataclass(frozen=True)
class Plot:
    """A scatter plot of labelled points, with a line through some of them."""

    across: Axis
    up: Axis
    points: dict[str, tuple[float, float]]
    line: Sequence[tuple[float, float]]

    @property
    def labels(self) -> dict[tuple[float, float], list[str]]:
        """The labels to draw at each position. Points that nearly coincide share the first's."""
        found: dict[tuple[float, float], list[str]] = {}
        reach = self.across.step / 6, self.up.step / 3
        for label, (x, y) in self.points.items():
            near = (at for at in found if abs(at[0] - x) < reach[0] and abs(at[1] - y) < reach[1])
            found.setdefault(next(near, (x, y)), []).append(label)
        return found


@dataclass(frozen=True)
class Terms:
    """A definition list in a report: names, each with its meaning or its value."""

    entries: dict[str, str]


@dataclass(frozen=True)
class Quotes:
    """A report block of texts that are quoted word for word, such as warnings."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Conclusion:
    """A conclusion in words, at the head of the evidence for it."""

    text: str


Block = str | Conclusion | Grid | Plot | Terms | Quotes
"""A string is a paragraph, and an empty one is passed over."""


@dataclass(frozen=True)
class Section:
    """A section of a report: a title, a conclusion, and the text and tables that support it."""

    id: str
    title: str
    conclusion: str
    blocks: Sequence[Block]

    @property
    def grids(self) -> Iterator[Grid]:
        return (block for block in self.blocks if isinstance(block, Grid) and block.rows)


@dataclass
class Answer:
    """A labelled item in a report's summary, such as "Next step". Empty lines are dropped."""

    label: str
    lines: Sequence[str]
    brief: int = 1
    """How many of the lines the terminal gives."""
    listed: bool = False
    """Whether the lines are a list, and not a paragraph."""
    picture: Grid | None = None

    def __post_init__(self) -> None:
        self.lines = [line for line in self.lines if line]


@dataclass(frozen=True)
class Account:
    """A whole report, before rendering: an opening summary that stands alone, then its sections."""

    kind: str
    """Which command's result this is, in words."""
    subject: str
    created: str
    status: str
    tone: Tone
    headline: str
    lead: str
    answers: Sequence[Answer]
    sections: Sequence[Section]
    identity: dict[str, str] = field(default_factory=dict)
    """What ties a filed first page to its model and its data."""
    overview: Grid | None = None
    """A table for the terminal to give in place of the picture."""

    @property
    def heading(self) -> str:
        return f"{self.status}. {self.headline}."
