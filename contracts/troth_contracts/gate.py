"""The baseline gate: a team's policy, a baseline's header, and the result of a comparison."""

from collections.abc import Iterable
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from troth_contracts.base import Contract, Fingerprint, Instant, Name, Text
from troth_metrics.catalog import Objective

BASELINE_FORMAT: Final = "troth.gate.baseline"
BASELINE_VERSION: Final = 2
MOST_LISTED: Final = 1000
"""How many cases a list holds where it explains a result and does not decide it."""

Outcome = Literal["pass", "warn", "fail"]
BypassStatus = Literal["applied", "unused", "lapsed"]
Cause = Literal[
    "not_measured",
    "not_in_baseline",
    "not_finite",
    "cases_missing",
    "nothing_compared",
    "beyond_band",
    "paired_regression",
    "below_best",  # Only in results that release 0.1.0 recorded.
    "within_band",
    "crashed",
    "new_failures",
]


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=("pass", "warn", "fail").index)


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _none_is_empty(value: Any) -> Any:
    return () if value in (None, "") else value


Amount = Annotated[float, Field(ge=0), BeforeValidator(_not_a_switch)]
Reason = Annotated[Text, StringConstraints(strip_whitespace=True)]


class MetricRule(Contract):
    objective: Objective
    tolerance: Amount = 0
    """The regression that still passes, in the metric's own unit."""
    noise: Amount = 0
    """The least width of the band in which a regression only warns."""


class Bypass(Contract):
    metrics: Annotated[tuple[Name, ...], Field(min_length=1)]
    by: Name
    reason: Reason
    baseline: Fingerprint
    """The bypass lapses when this baseline is replaced."""


class GatePolicy(Contract):
    """Which metrics the gate holds to the baseline, and how strictly."""

    schema_version: Literal[1] = 1
    metrics: Annotated[dict[Name, MetricRule], Field(min_length=1)]
    quarantined: Annotated[tuple[str, ...], BeforeValidator(_none_is_empty)] = ()
    bypass: Bypass | None = None

    @model_validator(mode="after")
    def _bypass_names_declared_metrics(self) -> Self:
        if self.bypass and (unknown := set(self.bypass.metrics) - set(self.metrics)):
            raise ValueError(f"the bypass names {sorted(unknown)}, which `metrics` does not list")
        return self


class Provenance(Contract):
    """What produced a set of results."""

    agent_version: Name | None = None
    prompt_version: Name | None = None
    model: Name | None = None
    recordings_digest: Name | None = None


class Reset(Contract):
    """Who decided to start a baseline afresh, and why."""

    by: Name
    reason: Reason


class Aggregate(Contract):
    """One metric over a baseline's cases. A promotion knows no objective, so both extremes stay."""

    mean: float
    cases: Annotated[int, Field(ge=1)]
    highest: float
    lowest: float


class Restarts(Contract):
    """The numbers of the promoted runs at which a metric's two means began."""

    highest: Annotated[int, Field(ge=1)] = 1
    lowest: Annotated[int, Field(ge=1)] = 1


class BaselineHeader(Contract):
    """A baseline without its cases' values."""

    format: Literal["troth.gate.baseline"] = BASELINE_FORMAT
    schema_version: Literal[1, 2] = BASELINE_VERSION
    suite: Name
    dataset_version: Name
    provenance: Provenance
    created_at: Instant
    previous: Fingerprint | None = None
    reset: Reset | None = None
    quarantined: tuple[str, ...] = ()
    crashes: tuple[str, ...] = ()
    """Cases that reported a crash in the last run. They may be absent once it is mended."""
    runs: Annotated[int, Field(ge=1)] = 1
    """The promoted runs since the bootstrap or the last reset, counting that one."""
    restarts: dict[Name, Restarts] = Field(default_factory=dict)
    metrics: Annotated[dict[Name, Aggregate], Field(min_length=1)]

    @model_validator(mode="after")
    def _means_began_at_promoted_runs(self) -> Self:
        if any(max(began.highest, began.lowest) > self.runs for began in self.restarts.values()):
            raise ValueError("`restarts` names a run beyond `runs`")
        return self


class MetricSummary(Contract):
    """One metric's result. Means are over the compared cases, and a regression is a loss."""

    metric: Name
    result: Outcome
    causes: tuple[Cause, ...] = ()
    """Why the metric fails or warns:

    - `beyond_band` fails: the regression is above tolerance + band.
    - `paired_regression` fails: it is above tolerance + noise, and its 95% paired t interval is
      wholly above the tolerance.
    - `not_measured` and `not_in_baseline` fail: one side lacks the metric.
    - `cases_missing`, `not_finite` and `nothing_compared` fail: a case is missing, a value is NaN
      or beyond 1e100, or no case is left.
    - `crashed` fails: a JUnit report has an error outside any test, or in a new one.
    - `within_band` warns: none of those applies, and the regression is above the tolerance.
    - `new_failures` warns: a new JUnit test fails.
    - `below_best` is only in results that release 0.1.0 recorded, as are `best` and
      `fall_from_best`.
    """
    bypassed: bool = False
    objective: Objective
    tolerance: float
    compared: int = 0
    baseline: float | None = None
    current: float | None = None
    regression: float | None = None
    band: float | None = None
    """The larger of `noise` and 1.96 standard errors of the last promoted run's mean. Below 5 cases
    it is `noise` alone.
    """
    paired_interval: tuple[float, float] | None = None
    best: float | None = None
    fall_from_best: float | None = None


class MetricResult(MetricSummary):
    runs: int = 0
    """How many promoted runs are in the mean that `baseline` gives."""
    regressed_cases: list[str] = Field(default_factory=list)
    """Worse than in the last promoted run. The largest change comes first, in each list."""
    improved: int = 0
    improved_cases: list[str] = Field(default_factory=list)
    """Better than in that run. This list and `lost_earlier_cases` stop at 1,000, and `improved` and
    `lost_earlier` count them all.
    """
    lost_earlier: int = 0
    lost_earlier_cases: list[str] = Field(default_factory=list)
    """Where there is a regression: as in the last promoted run, but worse than the mean."""
    missing_cases: list[str] = Field(default_factory=list)
    """With a value in the baseline and none now, which fails the metric."""
    not_finite_cases: list[str] = Field(default_factory=list)
    new_cases: list[str] = Field(default_factory=list)
    """With a value now and none in the baseline. They are not compared."""
    skipped_cases: list[str] = Field(default_factory=list)
    """With a value on neither side."""


class Change(Contract):
    field: str
    baseline: str | None
    current: str | None


class GateResult(Contract):
    """What the gate found: `overall` is pass, warn or fail, and `metrics` say why."""

    schema_version: Literal[1] = 1
    overall: Outcome
    suite: Name
    dataset_version: Name
    baseline_digest: Fingerprint
    metrics: tuple[MetricResult, ...]
    provenance: Provenance
    provenance_changes: tuple[Change, ...]
    quarantined: tuple[str, ...]
    bypass: Bypass | None = None
    bypass_status: BypassStatus | None = None
    repeated_cases: tuple[str, ...] = ()
    crashes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
