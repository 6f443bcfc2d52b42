"""Interval plots: an estimate and its interval, against the bounds that they must lie within."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from troth_contracts.evidence import Interval
from troth_reports.plots.axis import Axis


@dataclass(frozen=True)
class IntervalPlot:
    """With no estimate nothing is drawn, and `reason` may say why."""

    unit: Hashable
    estimate: float | None
    ci: Interval | None
    bounds: tuple[float | None, float | None] = (0, None)
    """What the interval must lie above, and below."""
    reason: str | None = None
    signed: bool = True
    digits: int = 0
    axis: Axis = field(default_factory=Axis)

    @property
    def lines(self) -> list[float]:
        return [bound for bound in self.bounds if bound is not None]

    def place(self, value: float, clearance: float) -> float:
        """From 0 to 1 along the axis, or a little beyond. However close a value is to a bound, it
        is drawn at least `clearance` from it, on its own side."""
        share = self.axis.share(value)
        for line in self.lines:
            if value != line and abs(share - self.axis.share(line)) < clearance:
                return self.axis.share(line) + (clearance if value > line else -clearance)
        return share


def on_shared_axes(plots: Sequence[IntervalPlot]) -> list[IntervalPlot]:
    """The plots, with one axis for all that have the same unit."""
    numbers: dict[Hashable, list[float | None]] = defaultdict(list)
    for plot in plots:
        numbers[plot.unit] += [*plot.bounds, plot.estimate, *(plot.ci or ())]
    axes = {unit: Axis.spanning(found) for unit, found in numbers.items()}
    return [replace(plot, axis=axes[plot.unit]) for plot in plots]
