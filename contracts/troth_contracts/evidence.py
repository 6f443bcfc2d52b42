"""What was measured. A `Measurement` is all that the verdict service knows of the data."""

from typing import Annotated, Literal, TypeVar

from pydantic import Field

from troth_contracts.base import Contract, Seed

Interval = tuple[float, float]

_T = TypeVar("_T")
Omittable = Annotated[_T | None, Field(exclude_if=lambda value: value is None)]
"""A field that reports gained after 0.1.0. It is left out where it is None, so that a stored
report keeps its fingerprint when it is read and written again."""

NotEvaluated = Literal[
    "metric_not_applicable",
    "slice_not_in_dataset",
    "reference_failed",
    "reference_skipped_label",
    "runs_not_as_pinned",
    "missing_scores",
    "unknown_outcomes",
    "single_class",
    "too_few_units",
    "degenerate_interval",
    "reference_below_chance",
]
"""Why there is no evidence. The first that applies, in this order, is the one reported."""
Guard = Literal["unseen_cases", "long_tail"]
"""What sets a bound, where the variation in the sample does not: the allowance for a kind of case
that the sample may have missed, or for an unbounded loss's tail."""
Unbounded = Literal["loss", "weight", "entity_size"]
"""What has no known limit, so that a few cases which the sample lacks could outweigh it."""


class Support(Contract):
    """What one label's numbers rest on.

    `units` counts entities, or anchors under serial dependence. The rest count targets.
    """

    label: str
    targets: int
    units: int
    unlabelled: int = 0
    censored: int = 0
    class_targets: tuple[int, ...] | None = None
    queries_without_relevant: Omittable[int] = None
    """Of a ranking label: the queries that have no relevant item, and so score 0."""
    effective_units: Omittable[float] = None
    """Set if the figures are weighted: how many equal units these are worth, by Kish's formula."""
    weightless: Omittable[int] = None
    """Targets of weight 0, which are in no other count."""


class Estimate(Contract):
    """One scorer's value of one metric."""

    label: str
    metric: str
    scorer: str
    value: float | None = None
    ci: Interval | None = None
    reason: NotEvaluated | None = None


class Scope(Contract):
    """Which of a protocol's `criteria` a row answers, and on which targets. It can be hashed."""

    criterion: int
    """Its place in `terms.criteria`, from 0."""
    each: Omittable[str] = None
    """The value of the `each` column. A blank cell is the empty string."""
    pair: Omittable[tuple[str, str]] = None
    """The two values of the `gap` column."""
    or_blank: Omittable[Literal[True]] = None
    """Targets with a blank in a `where` column are counted in, since they may belong."""


class Comparison(Contract):
    """A candidate against a reference on the same targets. `ci` is that of `improvement`.

    With no `arm`, it is the model alone. For a bar, `ci` is that of `model`. For a gap, `model` and
    `reference` are its values on two slices, and `ci` is that of their `difference`.
    """

    label: str
    metric: str
    arm: str | None
    candidate: str = "model"
    slice: str | None = None
    scope: Omittable[Scope] = None
    model: float | None = None
    reference: float | None = None
    difference: float | None = None
    improvement: float | None = None
    ci: Interval | None = None
    standard_error: float | None = None
    p_value: float | None = None
    units: int
    unanswered: int = 0
    reason: NotEvaluated | None = None
    detail: str | None = None
    reference_ci: Omittable[Interval] = None
    """Of the reference's own value, where the margin is a share of it."""
    guard: Omittable[Guard] = None
    unbounded: Omittable[Unbounded] = None

    @property
    def estimate(self) -> float | None:
        """The figure that `ci` is an interval of."""
        if self.arm is not None:
            return self.improvement
        return self.difference if self.scope and self.scope.pair else self.model


class SliceValues(Contract):
    """What the data holds for one of `terms.criteria`, which says how many rows it has."""

    criterion: int
    each: tuple[str, ...] = ()
    gap: tuple[str, ...] = ()
    blanks: bool = False
    """Some targets are left out of `where` by nothing but a blank cell."""


class SliceEvidence(Contract):
    column: str
    value: str | None = None
    support: tuple[Support, ...]
    metrics: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...]


class RunValues(Contract):
    """One metric on one slice for every pinned run, as exact fractions such as "19/28".

    Null is an undefined value, such as the precision of a run that flags nothing. `reason` says why
    the runs cannot be compared at all; `pooled.reason`, why there is no interval over them.
    """

    model_runs: tuple[str | None, ...] = ()
    reference_runs: tuple[str | None, ...] = ()
    reason: NotEvaluated | None = None
    pooled: Comparison


class Leakage(Contract):
    """Judged targets whose outcomes a model could know without predicting them."""

    shared_entities: int
    """Entities that are in an earlier split too, where neither time nor the protocol allows it."""
    early_outcomes: int
    """Outcomes that came before the anchor at which they are predicted."""


Decision = Literal["continue", "pass", "fail", "incomplete"]


class Look(Contract):
    """One look of a study. It holds no estimate, so anyone may see it while the study runs."""

    look: int
    units: int
    """Rows, with those of every earlier look."""
    z_boundary: float
    alpha: float
    """Two-sided, of this look's intervals: twice the normal tail beyond `z_boundary`."""
    decision: Decision


class LookEvidence(Look):
    """A look with each criterion's figures, which only the study's report shows."""

    comparisons: tuple[Comparison, ...]

    def without_figures(self) -> Look:
        return Look(**{name: getattr(self, name) for name in Look.model_fields})


class JudgeBias(Contract):
    """How a judge treats one scorer."""

    scorer: str
    judge: float
    """The judge's own mean, on every unit."""
    bias: float
    """The judge's score less the human mark, on the marked units."""
    ci: Interval | None = None
    marks_worth: int
    """How many human marks would give as narrow an interval with no judge: of the model's
    improvement on this scorer, or for the model, of its own value."""


class HumanMarks(Contract):
    """With these, every other figure estimates what people would say of all the units."""

    units: int
    judge: tuple[JudgeBias, ...] = ()


class Evidence(Contract):
    """The same bytes whatever the row order, file format, thread count or worker."""

    level: float
    support: tuple[Support, ...]
    metrics: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...] = ()
    slices: tuple[SliceEvidence, ...] = ()
    runs: tuple[RunValues, ...] = ()
    slice_values: Omittable[tuple[SliceValues, ...]] = None
    leakage: Omittable[Leakage] = None
    left_out: Omittable[dict[str, int]] = None
    """The dataset's rows that its temporal plan put in no split, by the reason."""
    looks: Omittable[tuple[LookEvidence, ...]] = None
    """Every look of a study. All the other evidence is that of the last."""
    human_marks: Omittable[HumanMarks] = None


class Curves(Contract):
    """Coarse summaries for drawing. Each step between two points pools at least 20 targets."""

    label: str
    scorer: str
    roc: tuple[Interval, ...]
    gains: tuple[Interval, ...]
    calibration: tuple[Interval, ...] = ()


class SafeguardStatus(Contract):
    arm: str
    label: str
    status: Literal["fitted", "skipped", "failed"]
    reason: str | None = None


class ReadinessCheck(Contract):
    check: Literal["G1", "G2", "G3", "G4", "G5", "G6"]
    name: str
    status: Literal["pass", "warn", "fail", "acknowledged", "not_evaluated"]
    label: str | None = None
    reason: str | None = None
    detail: str
    value: float | None = None
    threshold: float | None = None


class Measurement(Contract):
    """`family` repeats each comparison, and adds each diagnostic, at the simultaneous level."""

    schema_version: Literal[1] = 1
    method_version: str
    seed: Seed
    evidence: Evidence
    family: tuple[Comparison, ...] = ()
    curves: tuple[Curves, ...] = ()
    safeguards: tuple[SafeguardStatus, ...] = ()
    readiness: tuple[ReadinessCheck, ...] = ()
