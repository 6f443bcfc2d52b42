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
    """Each is a name, `band`, and the `min_score` from which it applies."""
    list_size: Count | None = None
    """How many rows the `@list` metrics take from the top."""
    alert_budget: Count | None = None
    """How many rows `alert_precision@budget` takes, and how many alerts a backtest allows."""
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
    """`beat`: the model's worst run is better than the reference's best. `hold`: it is no worse
    than the reference's worst.
    """


class Unanswered(Contract):
    """A target that the model leaves unanswered takes the reference's answer, up to a share.

    References never fall back. Past `max_share`, the model's scores are refused.
    """

    fallback: Literal["reference"] = "reference"
    max_share: Share = 0.05


class Method(Contract):
    """How intervals are worked out. A setting that the chosen kind would ignore is refused.

    `block_length`, `normal_differences_assumed` and `unanswered` may also stand beside `method`.
    `alpha`, `dependence`, `min_units`, `min_class_units`, `practical_effect` and `ties` may also
    stand inside it. The fingerprint is the same either way.
    """

    kind: MethodKind = "bootstrap"
    """`delong` judges `auc`, `mcnemar` judges `accuracy` or the `mean` of 0/1 values, and
    `paired_t` judges `mean`. Those three need one row for each entity, and take no weights. `runs`
    judges a model by the worst of its pinned runs.
    """
    version: Name | None = Field(default=None, description="The registry fills this in.")
    """It rises whenever the same inputs could give other numbers. A protocol of an earlier method
    is judged by the current one, and a later one is refused.
    """
    resamples: int = Field(default=2000, ge=100, le=MAX_RESAMPLES)
    """It must also be at least 4 x `looks` / `alpha`."""
    stratify: bool = False
    """Each class keeps its number of entities in every resample. An entity with rows of several
    classes goes with the last, which for a binary label is the positive one. It applies to `auc`,
    `recall`, `specificity`, `fpr`, `balanced_accuracy` and `recall@fpr`. Any other metric moves
    with the classes' shares, so its resamples let them vary.
    """
    interval: Literal["guarded", "percentile", False] = "guarded"
    """`percentile` is the plain bootstrap. `false` is only for `runs`, and limits no error."""
    block_length: Count | None = Field(default=None, description="In anchors; serial dependence.")
    normal_differences_assumed: bool = False
    """`paired_t` needs it, and `dependence: independent`."""
    unanswered: Unanswered | None = None
    runs: Unordered[RunPair] | None = Field(default=None, max_length=MAX_RUNS)
    """For `runs`: the runs that count. An arm's one score set stands in for every run."""
    slices: Unordered[RunSlice] | None = Field(default=None, max_length=MAX_SLICES)
    """For `runs`: the slices that decide."""
    guard: Unordered[Name] | None = None
    """For `runs`: metrics that must hold on every slice."""

    @field_validator("interval", mode="before")
    @classmethod
    def _true_is_the_default(cls, value: object) -> object:
        return "guarded" if value is True else value


class Slice(Contract):
    """Results for each value of one of the dataset's slice columns. They never decide.

    The column's name alone will do. It may have up to 200 values. A top k is taken within the
    slice.
    """

    column: Name
    min_units: int = Field(default=20, ge=2, le=10**9)
    """A smaller slice shows only its size."""

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, value: object) -> object:
        return {"column": value} if isinstance(value, str) else value


class DeclaredCriterion(Contract):
    """Something that a model must show: a margin over each reference, a bar, or a small gap.

    A bar is `at_least`, `at_most` or both, on the model's own value. With `gap`, `at_most` bounds
    the difference between any two values of that slice column, in both directions. A top k is taken
    within the slice.

    A protocol has at most 1,000 criteria and diagnostics, counting every value and pair, so a `gap`
    takes up to 45 values. More are refused before a look is spent.
    """

    metric: Name
    label: Name | None = Field(default=None, description="Default: each that the metric fits.")
    margin: float | None = Field(default=None, description="Default: 0, if there is no bar.")
    relative_margin: float | None = Field(
        default=None, description="In place of `margin`: a share of the reference's own value."
    )
    """That value is taken at the harder end of its interval."""
    at_least: float | None = None
    at_most: float | None = None
    where: dict[Name, ClassName] | None = Field(
        default=None, min_length=1, max_length=MAX_SLICES, description="Slice columns and values."
    )
    """Values match in any case of letters. If a column has blanks, the criterion must hold both
    without those targets and with them.
    """
    each: Name | None = Field(default=None, description="A slice column, judged on every value.")
    """A blank is a value of its own, here and in `gap`."""
    gap: Name | None = Field(default=None, description="A slice column, whose values are compared.")
    min_units: int | None = Field(
        default=None, ge=2, le=10**9, description="For each slice. Default: the protocol's."
    )
    """The column's entry in `slices` can raise it."""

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
    """A model that is allowed to be judged. `configuration` is any JSON."""

    configuration: JsonValue = None
    name: Name | None = None


class DetectionQuality(Contract):
    """A bar that the injection harness holds a scorer to. It decides no verdict."""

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
    """How a model will be judged.

    The fingerprint is taken with defaults filled in and lists sorted.
    """

    schema_version: Literal[1] = 1
    name: Name
    provenance: Provenance
    """What kind of data the verdict is about."""
    labels: Unordered[Name] = Field(min_length=1)
    """Label ids. Every metric must fit a label, and every label have a metric."""
    metrics: Unordered[Name] = Field(
        default=(), description="With `margins`, the short form of criteria on the whole set."
    )
    criteria: Unordered[DeclaredCriterion] | None = None
    """What must hold. Give these, `metrics` or a `definition`."""
    comparator_ids: Unordered[Name] = ()
    """The references whose scores you supply. A margin needs a comparator or an arm."""
    arms: Unordered[Arm] = ()
    """The references that Troth fits itself."""
    margins: dict[Name, float] = Field(default={}, max_length=100)
    """By metric, the improvement to clear, or else 0. A negative one tests non-inferiority."""
    banding_policy: BandingPolicy | None = None
    method: Method = Field(default_factory=Method)

    alpha: float = Field(default=0.05, ge=1e-4, le=0.5)
    """Intervals are two-sided, at level 1 - `alpha` / `looks`."""
    threshold: float = 0.5
    """A binary score at or above it is a yes."""
    thresholds: Thresholds | None = Field(
        default=None, description='In place of `threshold`: by "model", a comparator or an arm.'
    )
    payoffs: Payoffs | None = None
    """For `profit`. No mistake may pay more than the right answer."""
    ties: Ties = "shared"
    """Equal scores across the cut of a top k count pro rata, or the lower keys go first."""
    min_units: int = Field(default=20, ge=2, le=10**9)
    """The fewest units that get an interval. Under weights, their effective number."""
    min_class_units: Count = 10
    """The fewest entities in each class that a metric rests on. It never counts as less than 2."""
    max_unlabelled_share: float = Field(default=0, ge=0, lt=1)
    """The share of the test targets, and of their weight, that may lack an outcome. Censored
    targets do not count.
    """
    dependence: Dependence | None = None
    """The bootstrap always resamples whole entities. `serial` resamples blocks of anchors instead,
    counts anchors as units, and needs `block_length`.
    """
    weighting: Weighting = None
    weight: Name | None = Field(default=None, description="The dataset's column of row weights.")
    """Any other dataset is `weights_not_as_declared`. With neither this nor `weighting`, rows count
    by any weights that were sealed with them, unless the protocol is from release 0.1.0.
    """
    slices: Unordered[Slice] = Field(
        default=(), description=f"New terms may have at most {MAX_SLICES}."
    )
    diagnostics: Unordered[Diagnostic] = ()
    practical_effect: float = Field(default=0, ge=0)
    """The smallest improvement that matters to a `conclusion`. It decides no verdict."""
    human_check: HumanCheck | None = None

    order: Order = "before_data"
    """What the protocol must come before: the dataset, the model's answers, or a study's
    outcomes.
    """
    dataset_id: Id | None = None
    """The dataset that a `before_answers` protocol pins."""
    holdout_id: Name | None = None
    """The dataset must have the same. Datasets with one holdout id share their looks."""
    independent_unit: Name | None = None
    """Says what an entity is, for the record."""
    entities_may_span: TrueOrUnset = Field(
        default=None, description="The verdict speaks only for entities that the model knows."
    )
    """Test entities may then be in other splits too, without counting as leakage."""
    candidates: tuple[Candidate, ...] | None = Field(
        default=None, min_length=1, max_length=MAX_CRITERIA
    )
    """A model with any other configuration is refused (`candidate_not_frozen`)."""
    looks: int = Field(default=1, ge=1, le=100)
    """How many evaluations of one holdout are confirmatory."""
    sequential: Sequential | None = Field(default=None, description="With before_outcomes.")
    seed: Seed | None = None
    """The only seed that can be confirmatory."""
    temporal_plan: TemporalPlan | None = None
    """The dataset must have the same."""
    detection_quality: Unordered[DetectionQuality] = ()
    definition: Name | dict[str, JsonValue] | None = Field(
        default=None, description="troth://ID@VERSION, or a whole definition."
    )
    """Terms that are left out come from it, and terms that contradict it are refused. So `metrics`
    is its primary metric alone, although `criteria` may add to it. Its quality rules become
    criteria, and `sample_size` becomes `min_units`. Its release and table rules, other than
    `max_unlabelled_share`, apply only to local runs. The stored protocol holds it whole.
    """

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
