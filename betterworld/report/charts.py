"""The report's two kinds of picture. The macros in charts.html draw them.

A `DotChart` is a list of labelled strips that stretch to any width while their text keeps its
size. A `Panel` is a small plot that is shown beside others like it. A `kind` is a class in
report.css: `better`, `real`, `flagged` or `plain` for colour, and `ring` or `tick` for shape.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

PANEL_SIDE = 200


@dataclass(frozen=True)
class Scale:
    low: float = 0.0
    high: float = 1.0
    step: float = 0.25
    percent: bool = False

    @classmethod
    def around(cls, values: Iterable[float | None], percent: bool = False) -> "Scale":
        """The shortest scale with round ticks that holds 0 and all the values."""
        known = [0.0, *(value for value in values if value is not None)]
        low, high = min(known), max(known) if max(known) - min(known) > 1e-9 else 1.0
        unit = 10.0 ** floor(log10((high - low) / 5))
        step = next(unit * m for m in (1, 2, 5, 10, 20) if unit * m >= (high - low) / 5)
        return cls(floor(low / step + 1e-9) * step, ceil(high / step - 1e-9) * step, step, percent)

    def share(self, value: float) -> float:
        """How far along the scale a value lies. One that is off the scale stops at its end."""
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)

    def at(self, value: float) -> str:
        return f"{100 * self.share(value):.2f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        count = round((self.high - self.low) / self.step)
        values = [round(self.low + place * self.step, 12) + 0.0 for place in range(count + 1)]
        spelled = (f"{100 * value:g}%" if self.percent else f"{value:g}" for value in values)
        return [(v, text.replace("-", "−")) for v, text in zip(values, spelled, strict=True)]


@dataclass(frozen=True)
class Mark:
    """A point, with its interval if it has one."""

    value: float
    kind: str = "better"
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Row:
    """`note` stands under the label, and `figure` gives in digits what the marks show."""

    label: str
    marks: Sequence[Mark]
    figure: str = ""
    note: str = ""
    link: tuple[float, float] | None = None
    """A bar between two values, to show a move."""


@dataclass(frozen=True)
class DotChart:
    rows: Sequence[Row]
    scale: Scale
    axis: str
    """What the scale measures."""
    rule: float | None = None
    band: tuple[float, float] | None = None


@dataclass(frozen=True)
class Series:
    """Points are drawn as a line or, with `dots`, as marks at each x."""

    points: Sequence[tuple[float, Mark]]
    kind: str = "better"
    dots: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    series: Sequence[Series]
    x_label: str
    y_label: str
    note: str = ""
    x_scale: Scale = Scale(step=0.5)
    y_scale: Scale = Scale(step=0.5)
    diagonal: bool = True
    rule: float | None = None

    def x(self, value: float) -> float:
        return round(PANEL_SIDE * self.x_scale.share(value), 1)

    def y(self, value: float) -> float:
        return round(PANEL_SIDE * (1 - self.y_scale.share(value)), 1)
