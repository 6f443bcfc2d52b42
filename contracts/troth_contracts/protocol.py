"""The terms of a protocol: how a model will be judged. This is the body of POST /v1/protocols.

These models fix the shape of the terms and put them in one canonical form. Whether they make sense
together is decided by `troth_domain.terms.resolve_terms`.
"""

import json
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from troth_contracts.base import Contract, Id, Name, Seed
from troth_contracts.columns import TemporalPlan
from troth_contracts.labels import ClassName
from troth_metrics.scored import Ties

MODEL = "model"
"""The scorer id of the model under test, beside comparator ids and the names of arms."""

MAX_CRITERIA = 1_000
MAX_RESAMPLES = 100_000
MAX_RUNS = 100
MAX_SLICES = 20
_BAR = ("at_least", "at_most")

Provenance = Literal["fixture", "design-partner", "production"]
Arm = Literal["prevalence", "recency", "frequency", "silence", "linear", "gbdt"]
Order = Literal["before_data", "before_answers", "before_outcomes"]
MethodKind = Literal["bootstrap", "delong", "paired_t", "mcnemar", "runs"]
Dependence = Literal["independent", "clustered", "serial"]
Weighting = Annotated[
    Literal["row", "entity"] | None,
    Field(description="What counts alike. Unset, each row does, unless the rows have weights."),
]
Share = Annotated[float, Field(ge=0, le=1)]
TrueOrUnset = Annotated[bool | None, AfterValidator(lambda value: value or None)]
"""False is stored as unset, so that terms keep the fingerprint they had without the field."""
Count = Annotated[int, Field(ge=1, le=10**9)]


def _sort_key(item: str | Contract) -> str:
    return item if isinstance(item, str) else json.dumps(item.document(), sort_keys=True)


def _in_order(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted(items, key=_sort_key))


T = TypeVar("T")
Unordered = Annotated[tuple[T, ...], Field(max_length=MAX_CRITERIA), AfterValidator(_in_order)]
"""A list whose order means nothing. It is sorted, so that its order changes no fingerprint."""


class Band(Contract):
    band: Name
    min_score: float


Thresholds = Annotated[
    dict[Name, float],
    Field(
        min_length=1,
        max_length=100,
        description='For a backtest, the score from which each scorer alerts: by "model", a '
        "comparator's name or id, or an arm.",
    ),
]


Payoff = Annotated[float, Field(ge=-1e15, le=1e15)]


class Payoffs(Contract):
    """What one target earns, by its outcome and the scorer's answer. A cost is negative."""

    tp: Payoff = Field(default=0, description="A positive that is flagged.")
    fp: Payoff = Field(default=0, description="A negative that is flagged.")
    fn: Payoff = Field(default=0, description="A positive that is not flagged.")
    tn: Payoff = Field(default=0, description="A negative that is not flagged.")


class BandingPolicy(Contract):
    """How scores become actions: named bands, and the sizes of the lists that people work."""

    bands: tuple[Band, ...] = Field(default=(), max_length=100)
    list_size: Count | None = None
    alert_budget: Count | None = None
    alert_at: Thresholds | None = None

    @field_validator("bands")
    @classmethod
    def _highest_first(cls, bands: tuple[Band, ...]) -> tuple[Band, ...]:
        return tuple(sorted(bands, key=lambda band: (-band.min_score, band.band)))


class RunPair(Contract):
    """One run of the model, and the run of the reference that it is paired with."""

    model: Name
    reference: Name


class RunSlice(Contract):
    """The targets whose slice columns equal `where`, and the rule that decides on them."""

    name: Name
    where: dict[Name, Name] = Field(default={}, max_length=MAX_SLICES)
    rule: Literal["beat", "hold"]


class Unanswered(Contract):
    """A target that the model leaves unanswered takes the reference's answer, up to a share."""

    fallback: Literal["reference"] = "reference"
    max_share: Share = 0.05


class Method(Contract):
    kind: MethodKind = "bootstrap"
    version: Name | None = Field(default=None, description="The registry fills this in.")
    resamples: int = Field(default=2000, ge=100, le=MAX_RESAMPLES)
    stratify: bool = False
    interval: Literal["guarded", "percentile", False] = "guarded"
    block_length: Count | None = Field(default=None, description="In anchors; serial dependence.")
    normal_differences_assumed: bool = False
    unanswered: Unanswered | None = None
    runs: Unordered[RunPair] | None = Field(default=None, max_length=MAX_RUNS)
    slices: Unordered[RunSlice] | None = Field(default=None, max_length=MAX_SLICES)
    guard: Unordered[Name] | None = None

    @field_validator("interval", mode="before")
    @classmethod
    def _true_is_the_default(cls, value: object) -> object:
        return "guarded" if value is True else value


class Slice(Contract):
    """Results for each value of one of the dataset's slice columns. They never decide."""

    column: Name
    min_units: int = Field(default=20, ge=2, le=10**9)

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, value: object) -> object:
        return {"column": value} if isinstance(value, str) else value


class DeclaredCriterion(Contract):
    """Something that a model must show: a margin over each reference, a bar, or a small gap.

    A bar is `at_least`, `at_most` or both, on the model's own value. With `gap`, `at_most` bounds
    the difference between any two values of that slice column.
    """

    metric: Name
    label: Name | None = Field(default=None, description="Default: each that the metric fits.")
    margin: float | None = Field(default=None, description="Default: 0, if there is no bar.")
    relative_margin: float | None = Field(
        default=None, description="In place of `margin`: a share of the reference's own value."
    )
    at_least: float | None = None
    at_most: float | None = None
    where: dict[Name, ClassName] | None = Field(
        default=None, min_length=1, max_length=MAX_SLICES, description="Slice columns and values."
    )
    each: Name | None = Field(default=None, description="A slice column, judged on every value.")
    gap: Name | None = Field(default=None, description="A slice column, whose values are compared.")
    min_units: int | None = Field(
        default=None, ge=2, le=10**9, description="For each slice. Default: the protocol's."
    )

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        if all(value.get(name) is None for name in ("margin", "relative_margin", *_BAR, "gap")):
            return {**value, "margin": 0}
        return value

    @property
    def has_bar(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def has_margin(self) -> bool:
        return self.margin is not None or self.relative_margin is not None

    @property
    def columns(self) -> tuple[str, ...]:
        """The slice columns that it reads."""
        return tuple(filter(None, (*(self.where or ()), self.each, self.gap)))


class Diagnostic(Contract):
    """A further pair of the protocol's scorers. It joins the family, and never decides."""

    candidate: Name
    reference: Name


class Candidate(Contract):
    configuration: JsonValue = None
    name: Name | None = None


class DetectionQuality(Contract):
    label: Name
    metric: Literal["alert_precision@budget", "precision@list", "recall@list"]
    min_value: Share


class Sequential(Contract):
    """A study's size, and how often it is looked at on the way there."""

    max_units: Count = Field(description="Rows, even where an entity has several.")
    looks: int = Field(default=1, ge=1, le=100)

    def units_at(self, look: int) -> int:
        """How many rows a look takes, counting the looks from 1."""
        return -(-self.max_units * look // self.looks)


class HumanCheck(Contract):
    """People mark a random subset of the units, and their marks correct the judge's scores."""

    units: int = Field(ge=2, le=10**6)


class ProtocolTerms(Contract):
    schema_version: Literal[1] = 1
    name: Name
    provenance: Provenance
    labels: Unordered[Name] = Field(min_length=1)
    metrics: Unordered[Name] = Field(
        default=(), description="With `margins`, the short form of criteria on the whole set."
    )
    criteria: Unordered[DeclaredCriterion] | None = None
    comparator_ids: Unordered[Name] = ()
    arms: Unordered[Arm] = ()
    margins: dict[Name, float] = Field(default={}, max_length=100)
    banding_policy: BandingPolicy | None = None
    method: Method = Field(default_factory=Method)

    alpha: float = Field(default=0.05, ge=1e-4, le=0.5)
    threshold: float = 0.5
    thresholds: Thresholds | None = Field(
        default=None, description='In place of `threshold`: by "model", a comparator or an arm.'
    )
    payoffs: Payoffs | None = None
    ties: Ties = "shared"
    min_units: int = Field(default=20, ge=2, le=10**9)
    min_class_units: Count = 10
    max_unlabelled_share: float = Field(default=0, ge=0, lt=1)
    dependence: Dependence | None = None
    weighting: Weighting = None
    weight: Name | None = Field(default=None, description="The dataset's column of row weights.")
    slices: Unordered[Slice] = Field(
        default=(), description=f"New terms may have at most {MAX_SLICES}."
    )
    diagnostics: Unordered[Diagnostic] = ()
    practical_effect: float = Field(default=0, ge=0)
    human_check: HumanCheck | None = None

    order: Order = "before_data"
    dataset_id: Id | None = None
    holdout_id: Name | None = None
    independent_unit: Name | None = None
    entities_may_span: TrueOrUnset = Field(
        default=None, description="The verdict speaks only for entities that the model knows."
    )
    candidates: tuple[Candidate, ...] | None = Field(
        default=None, min_length=1, max_length=MAX_CRITERIA
    )
    looks: int = Field(default=1, ge=1, le=100)
    sequential: Sequential | None = Field(default=None, description="With before_outcomes.")
    seed: Seed | None = None
    temporal_plan: TemporalPlan | None = None
    detection_quality: Unordered[DetectionQuality] = ()
    definition: Name | dict[str, JsonValue] | None = Field(
        default=None, description="troth://ID@VERSION, or a whole definition."
    )

    @model_validator(mode="before")
    @classmethod
    def _settings_in_either_place(cls, value: object) -> object:
        """A statistical setting may stand inside `method` or beside it. Both give one form."""
        if not isinstance(value, dict) or not isinstance(value.get("method", {}), dict):
            return value
        terms, method = dict(value), dict(value.get("method", {}))
        for names, source, home in ((_OF_TERMS, method, terms), (_OF_METHOD, terms, method)):
            for name in names & source.keys():
                if home.setdefault(name, source[name]) != source.pop(name):
                    raise ValueError(f"{name} is given twice, with different values: keep one")
        return {**terms, "method": method}

    @model_validator(mode="after")
    def _metrics_come_from_somewhere(self) -> Self:
        if not self.metrics and not self.criteria and self.definition is None:
            raise ValueError("metrics is required, such as [auc], or criteria or a definition")
        return self

    @field_validator("criteria")
    @classmethod
    def _none_is_unset(cls, criteria: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return criteria or None

    def with_candidates_sorted(self) -> Self:
        """Done once, when terms are declared, and never when they are read: 1.0 is stored as 1,
        which can sort elsewhere, and the terms would then lose their fingerprint."""
        return self.model_copy(update={"candidates": _in_order(self.candidates or ()) or None})

    def threshold_of(self, scorer: str) -> float:
        return (self.thresholds or {}).get(scorer, self.threshold)

    @property
    def references(self) -> tuple[str, ...]:
        """Every comparator and arm, in the order of the criteria."""
        return tuple(sorted((*self.comparator_ids, *self.arms)))

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """Every metric that decides, however it is declared."""
        written = (criterion.metric for criterion in self.criteria or ())
        return tuple(sorted({*self.metrics, *(self.method.guard or ()), *written}))

    @property
    def slice_columns(self) -> tuple[str, ...]:
        """Every slice column that is read, whether it decides or not."""
        columns = {part.column for part in self.slices}
        columns.update(column for part in self.method.slices or () for column in part.where)
        columns.update(column for one in self.criteria or () for column in one.columns)
        return tuple(sorted(columns))

    @property
    def alpha_per_look(self) -> float:
        return self.alpha / self.looks

    def at_alpha(self, alpha: float) -> Self:
        """The terms as one look of a study applies them."""
        return self.model_copy(update={"alpha": alpha, "looks": 1})


_OF_TERMS = {"alpha", "dependence", "min_units", "min_class_units", "practical_effect", "ties"}
_OF_METHOD = {"block_length", "normal_differences_assumed", "unanswered"}
