"""An evaluation, from its request to its verdict. A trial is the same on the validation split."""

from typing import Any, Literal

from troth_contracts.base import Contract, Fingerprint, Id, Name, Seed
from troth_contracts.events import Event, Job, JobFailed, JobStarted, Recorded
from troth_contracts.files import StoredTable
from troth_contracts.holdouts import Outlook
from troth_contracts.protocol import Provenance
from troth_contracts.report import (
    Basis,
    ErrorControl,
    Measurement,
    Overall,
    ProvedOrder,
    Report,
    Standing,
)


class EvaluationRequest(Contract):
    model_id: Id
    protocol_id: Id
    seed: Seed | None = None


class Inputs(Contract):
    """All that decides a report's numbers. The report's id is derived from it."""

    protocol_id: Id
    model_id: Id
    dataset_id: Id
    split: Literal["validation", "test"]
    seed: Seed
    scores_ids: tuple[Id, ...]
    erasures_fingerprint: Fingerprint | None = None
    method_version: str
    study_id: Id | None = None


class Outcome(Contract):
    """The ids that every later event about an evaluation repeats."""

    report_id: Id
    protocol_id: Id
    model_id: Id
    dataset_id: Id
    study_id: Id | None = None
    """The study that this evaluation ends, if any."""


class EvaluationRequested(Inputs, Event):
    kind = "evaluation.requested"
    about = "report_id"

    report_id: Id


class EvaluationStarted(JobStarted):
    kind = "evaluation.started"
    about = "report_id"

    report_id: Id


class EvaluationMeasured(Outcome, Event):
    kind = "evaluation.measured"
    about = "report_id"

    access_id: Id
    standing: Standing
    findings: Fingerprint
    """The blob that holds the measurement and its basis."""
    safeguard_scores: dict[str, StoredTable] = {}


class EvaluationFailed(Outcome, JobFailed):
    kind = "evaluation.failed"
    about = "report_id"
    routed_by = ("protocol_id",)


class CriteriaCounts(Contract):
    total: int
    passed: int
    failed: int
    not_evaluated: int


class _Verdict(Outcome):
    report_fingerprint: Fingerprint
    """The hash of the stored report."""
    artifact_digest: Name | None = None
    """As it was given with the model, or null."""
    protocol_fingerprint: Fingerprint
    """The hash of the terms. Pin the one that you expect."""
    provenance: Provenance
    """What kind of data the protocol declares."""
    overall: Overall
    confirmatory: bool
    """The terms were fixed first, and the holdout was unspent."""
    not_confirmatory_because: tuple[str, ...]
    """The reasons, if it is exploratory."""
    criteria: CriteriaCounts
    access_id: Id
    """The record of this look at the holdout."""
    trusted_references: bool | None = None
    """Whether a steward sealed, or Troth fitted, every reference. Release 0.1.0 did not say."""
    weighted: bool = False
    """Rows count by the dataset's weights, or each entity alike."""
    spent_no_look: bool = False
    """It is `incomplete` and its report shows no figure, so the holdout can be judged again."""
    error_control: ErrorControl | None = None
    """What the intervals can claim, as in the report. Release 0.1.0 did not say."""
    unseen_share: float | None = None
    """Where that is `unbounded`, the verdict cannot speak for extreme units rarer than this."""
    entities_may_span: bool = False
    """The protocol declares it, so the verdict speaks only for entities that the model knows."""
    undecided_rules: int | None = None
    """How many quality rules of the protocol's definition did not decide, because release 0.1.0
    declared it. That release's own events do not say."""
    proved_order: ProvedOrder | None = None
    """What a study's predictions were shown to come before."""


class VerdictIssued(_Verdict, Event):
    """The `data` of a verdict's event. Later releases only add fields."""

    kind = "verdict.issued"
    about = "report_id"
    routed_by = ("standing", "overall", "protocol_id")

    @property
    def standing(self) -> str:
        return "confirmatory" if self.confirmatory else "exploratory"

    def document(self) -> dict[str, Any]:
        """Subscribers can count on every field being there."""
        return self.model_dump(mode="json") | {"project": self.project}


class VerdictDeclined(Outcome, Event):
    """The measurement cannot be read, so the evaluation service fails the job."""

    kind = "verdict.declined"
    about = "report_id"

    reason: str


class VerdictRecord(_Verdict, Recorded):
    pass


class TrialRequested(EvaluationRequested):
    kind = "trial.requested"


class TrialStarted(EvaluationStarted):
    kind = "trial.started"


class TrialFailed(EvaluationFailed):
    kind = "trial.failed"


class TrialCompleted(Outcome, Event):
    kind = "trial.completed"
    about = "report_id"

    report_fingerprint: Fingerprint
    overall: Overall
    confirmatory: Literal[False] = False
    access_id: Id


class EvaluationRecord(Inputs, Job):
    """An index row."""

    report_id: Id
    measured_position: int | None = None
    safeguard_scores: dict[str, StoredTable] = {}
    declined: str | None = None
    report_fingerprint: Fingerprint | None = None
    overall: Overall | None = None
    confirmatory: bool | None = None


class Evaluation(EvaluationRecord):
    report: Report | None = None


class SmallestGain(Contract):
    """The least improvement that one criterion's data would have to show, as an estimate."""

    label: str
    metric: str
    arm: str | None = None
    slice: str | None = None
    units: int
    margin: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    gap: str | None = None
    gain: float | None = None
    """In the metric's unit, with the margin. For a bar or a gap, how far inside it the value must
    be. Null if the units are likely to be too few."""
    standard_deviations: float | None = None
    """In place of `gain`, for a measure of unknown spread: how far above the margin, at least."""


class EvaluationCheck(Outlook):
    """What evaluating would do, found without spending a look."""

    report_id: Id
    already_requested: bool
    obstacles: tuple[str, ...]
    """Why it cannot be a confirmatory pass, whatever the outcomes are."""
    smallest_gains: tuple[SmallestGain, ...] = ()
    untrusted_references: tuple[str, ...] = ()
    """For a model with a digest: the comparators whose scores no steward has sealed."""


class Findings(Contract):
    """What the evaluation service hands to the verdict service, as a blob."""

    schema_version: Literal[1] = 1
    measurement: Measurement
    basis: Basis
