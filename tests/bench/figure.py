"""One measured figure, with its target if it has one."""

import time
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def met(self):
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    @property
    def target(self):
        bounds = {"at least": self.at_least, "at most": self.at_most}
        return " and ".join(f"{word} {to:g}" for word, to in bounds.items() if to is not None)

    @property
    def result(self):
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"{value} {self.unit}".strip()

    def __str__(self):
        mark = "" if not self.target else "ok" if self.met else "MISSED"
        return f"{mark:6} {self.name}: {self.result}  {self.target}  {self.note}".rstrip()

    def row(self):
        target = self.target + ("" if self.met else ", **missed**")
        cells = (cell.replace("|", "\\|") for cell in (self.name, self.result, target, self.note))
        return f"| {' | '.join(cells)} |"


def median_seconds(call, repeat=3):
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)
