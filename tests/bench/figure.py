"""One measured figure, with its target if it has one."""

import time
from dataclasses import dataclass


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

    def __str__(self):
        bounds = {">=": self.at_least, "<=": self.at_most}
        target = " ".join(f"{sign} {to:g}" for sign, to in bounds.items() if to is not None)
        mark = "" if not target else "ok" if self.met else "MISSED"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"{mark:6} {self.name}: {value} {self.unit}  {target}  {self.note}".rstrip()


def best_seconds(call, repeat=3):
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
