"""The report: evidence, the verdict drawn from it, and all that is needed to check both."""

from typing import Any, Literal

from troth_contracts.base import Contract, Fingerprint, Instant, Seed
from troth_contracts.evidence import (
    Curves,
    Evidence,
    Guard,
    Interval,
    Measurement,
    NotEvaluated,
    Omittable,
    ReadinessCheck,
    SafeguardStatus,
    Scope,
    Unbounded,
)
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms, Provenance
from troth_contracts.quality import QualityRule

__all__ = [
    "Basis",
    "Conclusion",
    "Criterion",
    "EarlierLook",
    "Evidence",
    "FamilyMember",
    "Measurement",
    "NotConfirmatory",
    "Overall",
    "ReadinessCheck",
    "Recompute",
    "Report",
    "Result",
    "SafeguardStatus",
    "Standing",
    "Verdict",
]

Overall = Literal["pass", "fail", "incomplete"]
ErrorControl = Literal["interval", "unbounded", "none"]
"""Intervals limit the chance of a false pass; they do, but for rare extremes of something that has
no bound; or nothing does."""
Result = Literal["pass", "fail", "not_evaluated"]
Conclusion = Literal["benefit", "harm", "equivalent", "inconclusive", "insufficient_evidence"]
NotConfirmatory = Literal[
    "reused_holdout",
    "holdout_predates_protocol",
    "seed_not_as_declared",
    "validation_split",
    "not_preregistered",
    "leakage",
]


ProvedOrder = Literal["before_outcomes_supplied", "before_outcomes_occurred"]
MatchedBy = Literal["holdout", "ids", "cases", "scores", "features", "events"]


class EarlierLook(Contract):
    """A look that exposed some of these test targets, or shares their holdout."""

    access_id: str
    dataset: str
    """Its name, or the holdout's for an outside look at a whole holdout."""
    dataset_id: Omittable[str] = None
    partition: str
    purpose: str
    actor: str
    time: Instant
    matched_by: MatchedBy
    share: float
    """Of these test targets, as far as its rows show."""


class Standing(Contract):
    """What the ledger says of this look at the test targets."""

    confirmatory: bool
    not_confirmatory_because: tuple[NotConfirmatory, ...] = ()
    prior_test_accesses: int = 0
    seen_share: float = 0
    protocol_attempt: int = 1
    artifact_attempt: Omittable[int] = None
    """From 2, after this artifact has failed on this label. It lowers the alpha."""
    earlier_looks: Omittable[tuple[EarlierLook, ...]] = None
    """The first five of the looks that count, or else of those whose targets are left out."""
    seen_targets_left_out: Omittable[int] = None
    """How many test targets are not judged, since their outcomes were seen in other datasets."""
    seen_targets_fingerprint: Omittable[Fingerprint] = None
    """The blob that says which they are."""
    proved_order: Omittable[ProvedOrder] = None
    """What a study's predictions were sealed before. Only `outcome_at` can show the second."""

    def with_leakage(self) -> "Standing":
        """The ledger cannot show leakage. It is found in the rows, and only lowers a standing."""
        because = tuple(dict.fromkeys((*self.not_confirmatory_because, "leakage")))
        return self.model_copy(update={"confirmatory": False, "not_confirmatory_because": because})


class Basis(Contract):
    """What was judged. A comparison made with no server has no ids and no time."""

    protocol_id: str | None = None
    dataset_id: str | None = None
    model_id: str | None = None
    created_at: Instant | None = None
    completed_at: Instant | None = None
    split: Literal["validation", "test"] = "test"
    target_set_fingerprint: Fingerprint | None = None
    protocol_fingerprint: Fingerprint
    dataset_fingerprint: Fingerprint | None = None
    scores_fingerprints: dict[str, dict[str, Fingerprint]] = {}
    """By scorer, then by run. The run of a scorer that has only one is the empty string."""
    entity_column: Omittable[str] = None
    """The user's column whose values are the units."""
    weight_column: Omittable[str] = None
    """The user's column by which the rows are weighted."""
    erased_entities: int | None = None
    erasures_fingerprint: Fingerprint | None = None
    seen_targets: Omittable[str] = None
    """Which test targets are left out: a bit for each in the dataset's order, lowest first, then
    zlib and Base64."""
    human_check_key: Omittable[str] = None
    """The key under which the units with human marks were drawn."""
    names: dict[str, str] = {}
    """What people call "model" and each comparator id."""


Shortfall = Literal["worse", "below_margin", "outside_bar", "too_little_data", "runs_rule"]


class Criterion(Contract):
    """One thing that had to hold. Its figures mean what those of a `Comparison` do."""

    label: str
    metric: str
    arm: str | None
    """None for a bar or a gap, which need no reference."""
    result: Result
    reason: NotEvaluated | None = None
    detail: str | None = None
    model: float | None = None
    reference: float | None = None
    difference: float | None = None
    improvement: float | None = None
    ci: Interval | None = None
    margin: float | None
    at_least: Omittable[float] = None
    at_most: Omittable[float] = None
    gap: Omittable[str] = None
    """The slice column of a gap. `at_most` then bounds the difference in both directions."""
    p_value: float | None = None
    units: int
    unanswered: int = 0
    shortfall: Shortfall | None = None
    units_needed: int | None = None
    slice: str | None = None
    scope: Omittable[Scope] = None
    guard: Omittable[Guard] = None
    unbounded: Omittable[Unbounded] = None
    rule: Literal["beat", "hold"] | None = None
    p_adjusted: float | None = None
    simultaneous_ci: Interval | None = None
    conclusion: Conclusion | None = None

    @property
    def estimate(self) -> float | None:
        """The figure that `ci` is an interval of."""
        return self.improvement if self.arm else self.difference if self.gap else self.model

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """What the interval must lie above, and below."""
        if self.arm:
            return self.margin, None
        return -self.at_most if self.gap and self.at_most else self.at_least, self.at_most


class FamilyMember(Contract):
    label: str
    metric: str
    candidate: str
    reference: str
    slice: str | None = None
    role: Literal["criterion", "diagnostic"]
    improvement: float | None = None
    p_value: float | None = None
    p_adjusted: float
    simultaneous_ci: Interval | None = None
    conclusion: Conclusion
    reason: NotEvaluated | None = None
    units: int


class Recompute(Contract):
    engine: str
    method_version: str
    """The method that judged."""
    declared_method_version: Omittable[str] = None
    """The method that the protocol was declared under, where that is an earlier one."""
    seed: Seed
    protocol_fingerprint: Fingerprint
    dataset_fingerprint: Fingerprint | None = None
    scores_fingerprints: dict[str, dict[str, Fingerprint]] = {}
    calls: tuple[str, ...]


class Verdict(Standing):
    overall: Overall
    criteria: tuple[Criterion, ...]
    error_control: ErrorControl
    unseen_share: Omittable[float] = None
    """Where error control is `unbounded`: it cannot speak for extreme units rarer than this."""
    protocol_fingerprint: Fingerprint
    provenance: Provenance
    recompute: Recompute
    undecided_rules: Omittable[tuple[QualityRule, ...]] = None
    """Its definition's quality rules, where a release that ignored them declared the protocol."""
    spent_no_look: Omittable[Literal[True]] = None
    """Nothing could be decided, so the report shows no figure, and the holdout is still unspent."""


class Report(Contract):
    schema_version: Literal[1] = 1
    evidence: Evidence
    verdict: Verdict
    evaluation_basis: Basis
    family: tuple[FamilyMember, ...] = ()
    curves: tuple[Curves, ...] = ()
    safeguards: tuple[SafeguardStatus, ...] = ()
    readiness: tuple[ReadinessCheck, ...] = ()
    terms: ProtocolTerms
    labels: dict[str, Label]

    def document(self) -> dict[str, Any]:
        """A report is read as it was stored, so an undefined number stays in it as null."""
        document = self.model_dump(mode="json")
        labels = {label_id: label.document() for label_id, label in self.labels.items()}
        return {**document, "terms": self.terms.document(), "labels": labels}
