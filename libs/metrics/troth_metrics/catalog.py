"""The catalog of metrics, and the decorators that add to it."""

import math
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from importlib import import_module
from itertools import product
from string import Formatter
from typing import Any, Literal

from troth_metrics import builtin
from troth_metrics.replicates import Array, Replicates
from troth_metrics.scored import Later, Scored, Task

Objective = Literal["maximize", "minimize"]
Compute = Callable[[Scored], Later[Replicates]]
"""Asks `Scored` for what it needs, and returns the step that finishes once that is resampled."""

PRIMARY_METRIC: dict[Task, str] = {
    "binary": "auc",
    "multiclass": "macro_f1",
    "regression": "r2",
    "measure": "mean",
    "ranking": "ndcg@10",
}
_CALIBRATION_ERROR = re.compile(r"(?i)([em]ce|(\w+[ _])?calibration([ _]error)?)(@.*)?")


@dataclass(frozen=True)
class Metric:
    """One metric's function, and the traits by which terms are checked and reports are worded."""

    compute: Compute
    tasks: tuple[Task, ...]
    objective: Objective | None = "maximize"
    """None where the label declares it."""
    negated: Compute | None = None
    """Minus the metric, for one that is best at zero. `objective` is then that of its size."""
    lowest: float | None = 0.0
    highest: float | None = 1.0
    """The range of values. None is unbounded."""
    in_label_units: bool = False
    """It has the unit of its label, so the label's `clip` bounds it."""
    top_percent: float | None = None
    top_size: Literal["list_size", "alert_budget"] | None = None
    """A decision metric takes its k from a percentage of the targets or from the banding policy."""
    at_threshold: bool = False
    """On a binary label, it looks only at which scores reach the threshold."""
    ranks: bool = False
    """It looks only at the order of the scores, so a constant scorer is no more than chance."""
    rests_on: Literal["each_class", "positives", "negatives", "everyone"] = "each_class"
    """Which classes of a label must have `min_class_units` before it gets an interval."""
    within_classes: bool = False
    """It is made of rates within each class, so how common the classes are does not move it."""
    is_count: bool = False
    """It is a number of targets, and so grows with them."""
    needs_flags: bool = False
    """It is undefined for a scorer with no score at the threshold."""
    quantile: float | None = None
    """Its level, if it is a quantile of the values."""
    needs_payoffs: bool = False
    needs_series: bool = False
    """It looks at each row's previous outcome, so the rows need times."""
    needs_probabilities: bool = False
    """On a label that has classes."""
    undefined: tuple[str, str] | None = None
    """The reason and the sentence to report where its value is undefined."""
    classical: Mapping[str, Callable[[Scored], Array]] = field(default_factory=dict)
    """For each classical method that can judge it, what each row contributes to its value."""
    meaning: str = ""
    """The docstring of the function that registered it, which the reference shows."""
    name: str = ""
    template: str = ""
    arguments: Mapping[str, float] = field(default_factory=dict)
    """The catalog fills these three: "lift@5pct", "lift@{percent}pct" and {"percent": 5}."""

    @property
    def is_decision(self) -> bool:
        return self.top_percent is not None or self.top_size is not None

    @property
    def is_signed(self) -> bool:
        """Whether it has no better direction, so that the scorer nearer to zero is the better."""
        return self.negated is not None

    @property
    def is_list(self) -> bool:
        return self.top_size is not None

    @property
    def span(self) -> float | None:
        """The largest improvement that is possible, where there is one."""
        if self.lowest is None or self.highest is None:
            return None
        return self.highest - self.lowest

    def needs_probabilities_for(self, task: Task) -> bool:
        return self.needs_probabilities and task in ("binary", "multiclass")

    def fewest_units(self, alpha: float) -> int:
        """With fewer than this, no order statistic bounds a quantile. Other metrics have 0."""
        return 0 if self.quantile is None else units_to_bound(self.quantile, alpha)

    def suits(self, method: str) -> bool:
        return method == "bootstrap" or method in self.classical


def units_to_bound(level: float, alpha: float) -> int:
    """How many independent values it takes for their extremes to bound a quantile."""
    return math.ceil(math.log(alpha / 2) / math.log1p(-min(level, 1 - level)))


@dataclass(frozen=True)
class Parameter:
    """A number in a metric's name. It has one spelling, so that equal terms have one id."""

    kind: type[int] | type[float]
    listed: tuple[float, ...]
    """The values that messages suggest, and that the tests and benchmarks run."""
    allows: Callable[[Any], bool] | None = None
    """Which other values it may take. With None, it takes only those listed."""
    rule: str = "a number"
    """What `allows` asks, in words."""

    def spell(self, value: float) -> str:
        return format(Decimal(repr(self.kind(value))), "f").removesuffix(".0")

    def parse(self, text: str) -> float | None:
        try:
            value = self.kind(text)
        except ValueError:
            return None
        allowed = value in self.listed or (self.allows is not None and self.allows(value))
        return value if allowed and self.spell(value) == text else None


def between_0_and_1(listed: float) -> Parameter:
    return Parameter(float, (listed,), lambda value: 0 < value < 1, "a number between 0 and 1")


@dataclass(frozen=True)
class _Family:
    """The metrics whose names fit one template. A plain metric is a family of one."""

    template: str
    parameters: Mapping[str, Parameter]
    build: Callable[..., Metric]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        parts = Formatter().parse(self.template)
        number = "(?P<{}>[0-9][0-9.]*)"
        return re.compile(
            "".join(re.escape(text) + (number.format(k) if k else "") for text, k, _, _ in parts)
        )

    def listed(self) -> Iterator[Metric]:
        for values in product(*(parameter.listed for parameter in self.parameters.values())):
            yield self._member(dict(zip(self.parameters, values, strict=True)))

    def find(self, name: str) -> Metric | None:
        if not (match := self.pattern.fullmatch(name)):
            return None
        parsed = {key: self.parameters[key].parse(text) for key, text in match.groupdict().items()}
        arguments = {key: value for key, value in parsed.items() if value is not None}
        return self._member(arguments) if len(arguments) == len(parsed) else None

    def _member(self, arguments: Mapping[str, float]) -> Metric:
        spelt = {key: self.parameters[key].spell(value) for key, value in arguments.items()}
        name = self.template.format(**spelt)
        built = self.build(**arguments)
        meaning = self.build.__doc__ or built.compute.__doc__ or ""
        return replace(
            built, name=name, template=self.template, arguments=arguments, meaning=meaning
        )


class Catalog(Mapping[str, Metric]):
    """Metrics by name. It iterates over the listed names, and finds any that a family allows."""

    def __init__(self) -> None:
        self._families: list[_Family] = []
        self._listed: dict[str, Metric] = {}

    def add(
        self, template: str, parameters: Mapping[str, Parameter], build: Callable[..., Metric]
    ) -> None:
        added = _Family(template, parameters, build)
        members = {member.name: member for member in added.listed()}
        taken = [name for name in members if name in self]
        if taken := taken or [name for name in self if added.find(name)]:
            raise ValueError(f"The metric {taken[0]} is registered twice.")
        self._families.append(added)
        self._listed |= members

    def __getitem__(self, name: str) -> Metric:
        if name in self._listed:
            return self._listed[name]
        for each in self._families:
            if each.parameters and (found := each.find(name)):
                return found
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._listed))

    def __len__(self) -> int:
        return len(self._listed)

    def why_unknown(self, name: str) -> str:
        """What to tell someone who asked for a name that is no metric's."""
        if _CALIBRATION_ERROR.fullmatch(name):
            return (
                f"There is no metric {name!r}, because calibration error has no valid interval: "
                "its estimate is too high by an amount that depends on the bins and the sample's "
                "size. It is readiness check G4, which decides nothing. Judge bias or brier."
            )
        stem = re.match("[^0-9]*", name.lower())
        for each in self._families:
            start = each.template.partition("{")[0]
            if each.parameters and stem and stem[0].rstrip("-.kn") in (start, start[:-1]):
                rules = " and ".join(parameter.rule for parameter in each.parameters.values())
                return (
                    f"There is no metric {name!r}. Write it as {next(each.listed()).name}, with "
                    f"{rules} and no needless zeros."
                )
        # A name that is only half alike is another metric, and no misspelling.
        close = [it for it in self if it in name.lower().split("_")]
        close += [it for it in get_close_matches(name.lower(), self, cutoff=0.7) if it not in close]
        close += [it for it in self if it not in close and sorted(it) == sorted(name.lower())]
        return f"There is no metric {name!r}. Choose from {', '.join(close or self)}."

    def patterns(self) -> list[str]:
        """A regular expression for each family that has more members than it lists."""
        return [
            re.sub(r"\?P<\w+>", "", f"^{each.pattern.pattern}$")
            for each in self._families
            if any(parameter.allows for parameter in each.parameters.values())
        ]


METRICS = Catalog()


def metric(name: str, *tasks: Task, **traits: Any) -> Callable[[Compute], Compute]:
    """Register a function as a metric of these tasks. `traits` are fields of `Metric`.

    @metric("brier", "binary", objective="minimize", needs_probabilities=True)
    def brier(scored):
        return scored.average((scored.values - scored.truth) ** 2, limits=(0, 1))
    """

    def register(compute: Compute) -> Compute:
        METRICS.add(name, {}, lambda: Metric(compute, tasks, **traits))
        return compute

    return register


def family(
    template: str, **parameters: Parameter
) -> Callable[[Callable[..., Metric]], Callable[..., Metric]]:
    """Register a function that builds a `Metric` from the numbers in its name.

    @family("lift@{percent}pct", percent=Parameter(int, (1, 5, 10)))
    def lift(percent):
        return Metric(compute, ("binary",), highest=100 / percent, top_percent=percent)
    """

    def register(build: Callable[..., Metric]) -> Callable[..., Metric]:
        METRICS.add(template, parameters, build)
        return build

    return register


# Last, because these modules import the names above.
for _module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}."):
    import_module(_module.name)
