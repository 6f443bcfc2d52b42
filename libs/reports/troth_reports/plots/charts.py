"""Line charts as plain geometry. The templates turn them into SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from troth_contracts.backtests import PERFECT, RANDOM
from troth_contracts.protocol import MODEL
from troth_reports.plots.axis import Axis

Point = tuple[float, float]
Tick = tuple[float, str]

_COLOURS, _DASHES = 5, 7
"""They have no common factor, so 35 references in a row each get a style of their own."""
_UNIT = Axis(0, 1)


@dataclass(frozen=True)
class Series:
    name: str
    style: str
    line: Sequence[Point]
    band: Sequence[Point] = ()
    dots: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    up: str
    series: Sequence[Series]
    x: Axis = _UNIT
    y: Axis = _UNIT
    guide: Sequence[Point] = ((0, 0), (1, 1))
    """The line of no skill, of perfect calibration or of no difference."""
    x_in_days: bool = False
    width: int = 300
    left, top, height = 48, 10, 220

    def place(self, point: Point) -> Point:
        x, y = self.x.share(point[0]), self.y.share(point[1])
        return round(self.left + x * self.width, 1), round(self.top + (1 - y) * self.height, 1)

    def points(self, line: Iterable[Point]) -> str:
        return " ".join("{},{}".format(*self.place(point)) for point in line)

    @property
    def x_ticks(self) -> list[Tick]:
        step = next((step for step in (1, 2, 5, 15, 30) if self.x.high <= 7 * step), 60)
        days = sorted({1, *range(step, int(self.x.high) + 1, step)})
        ticks = [(day, str(day)) for day in days] if self.x_in_days else _percentages(self.x)
        return [(self.place((value, 0))[0], text) for value, text in ticks]

    @property
    def y_ticks(self) -> list[Tick]:
        return [(self.place((0, value))[1], text) for value, text in _percentages(self.y)]


def _percentages(axis: Axis) -> list[Tick]:
    steps = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
    step = next((step for step in steps if (axis.high - axis.low) / step <= 6), 1)
    multiples = range(math.ceil(axis.low / step), math.floor(axis.high / step + 1e-9) + 1)
    return [(n * step, f"{100 * n * step:g}%") for n in multiples]


def round_values(axis: Axis, most: int) -> list[float]:
    """Evenly spaced multiples of 1, 2 or 5 times a power of ten, with at most so many steps."""
    least = (axis.high - axis.low) / most
    power = 10.0 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
    return [n * step for n in range(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)]


def line_style(scorer: str, scorers: Sequence[str]) -> str:
    """A scorer looks the same in every chart of a page."""
    others = sorted(set(scorers) - {MODEL, RANDOM, PERFECT})
    if scorer not in others:
        return f"s-{scorer}"
    place = others.index(scorer)
    return f"s{place % _COLOURS + 1} d{place % _DASHES + 1}"
