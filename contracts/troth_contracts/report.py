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
    """Why the verdict is exploratory, if it is."""
    prior_test_accesses: int = 0
    """How many earlier looks count against this holdout."""
    seen_share: float = 0
    """The share of the test targets whose outcomes had been exposed."""
    protocol_attempt: int = 1
    """Its place among all of the protocol's evaluations."""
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
    """The reference: a comparator's id or an arm. None for a bar or a gap, which need none."""
    result: Result
    reason: NotEvaluated | None = None
    """Why it is `not_evaluated`. It is the first of these that applies:

    - `metric_not_applicable`: a decision metric on a label that is not binary, or a metric that
      needs probabilities and has none.
    - `slice_not_in_dataset`: its slice column is absent.
    - `reference_failed`, `reference_skipped_label`: an arm could not be fitted, or was skipped for
      this label.
    - `runs_not_as_pinned`: the sealed runs are not the pinned ones, or there are several and none
      is pinned.
    - `missing_scores`: a scorer left labelled targets unanswered.
    - `unknown_outcomes`: more than `max_unlabelled_share` of the outcomes are unknown.
    - `single_class`: all outcomes are alike.
    - `too_few_units`: it is below a minimum support, and `detail` says which.
    - `degenerate_interval`: the interval has no width.
    - `reference_below_chance`: on the whole set, the reference's scores run against the outcomes
      (one-sided, at 0.5%), as another class's probability does. Predicted classes are exempt unless
      the metric ranks, since a set may be chosen for a reference's mistakes.
    """
    detail: str | None = None
    model: float | None = None
    reference: float | None = None
    difference: float | None = None
    improvement: float | None = None
    """The model less the reference, with the sign reversed where lower is better."""
    ci: Interval | None = None
    """The interval of `improvement`, or for a bar of `model`, or for a gap of `difference`."""
    margin: float | None
    at_least: Omittable[float] = None
    at_most: Omittable[float] = None
    gap: Omittable[str] = None
    """The slice column of a gap. `at_most` then bounds the difference in both directions."""
    p_value: float | None = None
    units: int
    unanswered: int = 0
    shortfall: Shortfall | None = None
    """Why it failed:

    - `worse`: the whole interval is below zero, and none of it above the margin.
    - `below_margin`: none of the interval is above the margin, but it reaches zero or more.
    - `outside_bar`: none of the interval is inside the bar.
    - `too_little_data`: the interval spans the margin or a bar.
    - `runs_rule`: the worst run did not beat or hold.
    """
    units_needed: int | None = None
    """How many units would settle it four times in five, if the difference stayed as it is."""
    slice: str | None = None
    scope: Omittable[Scope] = None
    guard: Omittable[Guard] = None
    """Set where the deciding bound lies over 1.25 times as far out as the normal curve would put
    it. It says whether `unseen_cases` or a `long_tail` put it there.
    """
    unbounded: Omittable[Unbounded] = None
    """What has no known limit, so that a few cases which the sample lacks could outweigh it."""
    rule: Literal["beat", "hold"] | None = None
    p_adjusted: float | None = None
    simultaneous_ci: Interval | None = None
    conclusion: Conclusion | None = None
    """This and the two fields before it are those of its `FamilyMember`."""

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
    """One of the m comparisons that are read together: each criterion with a margin, and each
    diagnostic.

    Below, a is `alpha` / `looks`. If the declared resamples are too few for the level 1 - a / m,
    the family draws up to 20,000 of its own, so its `p_value` may differ from the criterion's.
    """

    label: str
    metric: str
    candidate: str
    reference: str
    slice: str | None = None
    role: Literal["criterion", "diagnostic"]
    improvement: float | None = None
    p_value: float | None = None
    """Two-sided."""
    p_adjusted: float
    """By Holm's method, in which a member with no evidence counts as 1."""
    simultaneous_ci: Interval | None = None
    """At level 1 - a / m."""
    conclusion: Conclusion
    """What may be claimed:

    - `benefit`, `harm`: the verdict is confirmatory, `p_adjusted` is at most a, and the
      simultaneous interval lies wholly beyond plus or minus `practical_effect`.
    - `equivalent`: the verdict is confirmatory, and that interval lies wholly inside it.
    - `insufficient_evidence`: the member was not evaluated.
    - `inconclusive`: anything else.
    """
    reason: NotEvaluated | None = None
    units: int


class Recompute(Contract):
    """What it takes to work the report out again.

    `troth_judging.recomputing.recompute(report, targets, scorers)` measures and concludes again
    from the sealed tables, under the method that judged, and lists every disagreement. Counts and
    codes must be equal, and other numbers within 1e-12 relative or 1e-15 absolute. Sentences are
    not compared.
    """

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
    """The decision, and the standing of the look that it rests on."""

    overall: Overall
    """`fail` if any criterion fails, `pass` if all pass, and otherwise `incomplete`."""
    criteria: tuple[Criterion, ...]
    error_control: ErrorControl
    """`interval` limits the chance of a false pass to about alpha / 2. `unbounded` does so but for
    extreme units rarer than `unseen_share`. `none` limits nothing.
    """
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
    """An evaluation's evidence and verdict. An undefined number is null, never NaN.

    As CSV it is UTF-8 with a byte-order mark, and its column `role` marks each row as a
    `criterion`, `diagnostic`, `slice` or `look`. Text that a spreadsheet would run as a formula
    gets a leading apostrophe. The CSV and the HTML page give the report's id, dataset and ledger
    position.
    """

    schema_version: Literal[1] = 1
    evidence: Evidence
    """No row of it depends on scorers that the row does not name."""
    verdict: Verdict
    evaluation_basis: Basis
    family: tuple[FamilyMember, ...] = ()
    curves: tuple[Curves, ...] = ()
    """For binary labels, from 40 targets up. Someone who holds the scores learns how many of each
    step were positive, which is one reason why an evaluation counts as a look.
    """
    safeguards: tuple[SafeguardStatus, ...] = ()
    readiness: tuple[ReadinessCheck, ...] = ()
    """Checks that never decide."""
    terms: ProtocolTerms
    """The protocol in full, so that the report can be read and checked alone."""
    labels: dict[str, Label]

    def document(self) -> dict[str, Any]:
        """A report is read as it was stored, so an undefined number stays in it as null."""
        document = self.model_dump(mode="json")
        labels = {label_id: label.document() for label_id, label in self.labels.items()}
        return {**document, "terms": self.terms.document(), "labels": labels}
