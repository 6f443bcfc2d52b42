"""What the verdict service keeps of gates and local runs: figures and counts, and never a case.

The service records what a caller reports, and by whom and when. It does not see the results.
"""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name, Text
from troth_contracts.definitions import DefinitionIdentity
from troth_contracts.events import Event, Recorded
from troth_contracts.gate import (
    Aggregate,
    Bypass,
    BypassStatus,
    MetricSummary,
    Outcome,
    Provenance,
    Reset,
    worst,
)
from troth_contracts.local_runs import ReleasedFigure, RunOutcome, WeightedBy

BaselineAction = Literal["bootstrap", "promote", "reset", "rollback"]


class _OfSuite(Contract):
    suite: Name
    dataset_version: Name
    baseline_digest: Fingerprint
    provenance: Provenance = Field(default_factory=Provenance)
    occurred_at: Instant
    """By the caller's clock. It tells a second action from a repeated request."""


class _Baseline(_OfSuite):
    action: BaselineAction
    reset: Reset | None = None
    metrics: dict[Name, Aggregate] = Field(min_length=1)

    @model_validator(mode="after")
    def _a_reset_is_explained(self) -> Self:
        if (self.action == "reset") != (self.reset is not None):
            raise ValueError("`reset` goes with the action reset, and with no other")
        return self


class BaselineRequest(_Baseline):
    quarantined: tuple[str, ...] = ()


class _RecordedBaseline(_Baseline):
    baseline_id: Id
    quarantine_id: Id | None = None


class BaselineRecorded(_RecordedBaseline, Event):
    kind: ClassVar[str] = "baseline.recorded"
    about: ClassVar[str] = "baseline_id"
    routed_by: ClassVar[tuple[str, ...]] = ("action", "baseline_id")


class BaselineRecord(_RecordedBaseline, Recorded):
    pass


class MetricCounts(MetricSummary):
    regressed: int = Field(default=0, ge=0)
    missing: int = Field(default=0, ge=0)
    new: int = Field(default=0, ge=0)


class _GateResult(_OfSuite):
    overall: Outcome
    metrics: tuple[MetricCounts, ...] = Field(min_length=1)
    bypass_status: BypassStatus | None = None
    run_url: Text | None = None


class GateResultRequest(_GateResult):
    bypass: Bypass | None = None
    quarantined: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.overall != worst(metric.result for metric in self.metrics):
            raise ValueError("`overall` must be the worst of the metrics' results")
        if (self.bypass is None) != (self.bypass_status is None) or (
            self.bypass_status == "applied"
        ) != any(metric.bypassed for metric in self.metrics):
            raise ValueError("`bypass`, `bypass_status` and the metrics' `bypassed` must agree")
        return self


class _RecordedResult(_GateResult):
    result_id: Id
    bypass_id: Id | None = None
    quarantine_id: Id | None = None


class GateCompared(_RecordedResult, Event):
    kind: ClassVar[str] = "gate.compared"
    about: ClassVar[str] = "result_id"
    routed_by: ClassVar[tuple[str, ...]] = ("overall", "result_id")


class GateResultRecord(_RecordedResult, Recorded):
    pass


class _Bypass(Bypass):
    bypass_id: Id
    suite: Name


class BypassDeclared(_Bypass, Event):
    """A bypass, when it is first seen. Each result that it bears on names it."""

    kind: ClassVar[str] = "bypass.declared"
    about: ClassVar[str] = "bypass_id"


class BypassRecord(_Bypass, Recorded):
    pass


class _Quarantine(Contract):
    quarantine_id: Id
    suite: Name
    cases: int
    cases_digest: Fingerprint
    """The blob that holds the cases' names."""


class QuarantineDeclared(_Quarantine, Event):
    """A set of quarantined cases, when it is first seen."""

    kind: ClassVar[str] = "quarantine.declared"
    about: ClassVar[str] = "quarantine_id"


class QuarantineRecord(_Quarantine, Recorded):
    pass


class QuarantinedCases(Contract):
    schema_version: Literal[1] = 1
    cases: tuple[str, ...]


class LocalRunRequest(Contract):
    name: Name
    protocol: DefinitionIdentity
    overall: RunOutcome
    report_fingerprint: Fingerprint
    units: int | None = Field(default=None, ge=0)
    weighted_by: WeightedBy | None = None
    metrics: tuple[ReleasedFigure, ...] = ()
    occurred_at: Instant


class _RecordedRun(LocalRunRequest):
    run_id: Id


class LocalRunRecorded(_RecordedRun, Event):
    kind: ClassVar[str] = "run.recorded"
    about: ClassVar[str] = "run_id"
    routed_by: ClassVar[tuple[str, ...]] = ("overall", "run_id")


class LocalRunRecord(_RecordedRun, Recorded):
    protocol_digest: Fingerprint
