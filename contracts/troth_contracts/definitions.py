"""A protocol definition: rules with no data, paths or ids, that anyone can apply to a table."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from troth_contracts.base import Contract, Fingerprint, Name, Seed, Text
from troth_contracts.labels import ClassName, Label, Range
from troth_contracts.metrics import MetricName
from troth_contracts.protocol import MAX_RESAMPLES, BandingPolicy, Payoffs, Unordered, Weighting
from troth_contracts.quality import QualityPolicy, QualityRule
from troth_metrics.catalog import METRICS, Objective
from troth_metrics.scored import Task, Ties

SCHEME = "troth://"
ID_PATTERN = r"[a-z0-9][a-z0-9._-]{0,62}/[a-z0-9][a-z0-9._-]{0,62}"
VERSION_PATTERN = r"(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})"

DefinitionId = Annotated[str, StringConstraints(pattern=f"^{ID_PATTERN}$")]
Version = Annotated[str, StringConstraints(pattern=f"^{VERSION_PATTERN}$")]
Reference = Annotated[str, StringConstraints(pattern=f"^{SCHEME}{ID_PATTERN}@{VERSION_PATTERN}$")]


class DefinitionIdentity(Contract):
    id: DefinitionId
    version: Version
    digest: Fingerprint

    @property
    def reference(self) -> str:
        return f"{SCHEME}{self.id}@{self.version}"


class TableSchema(Contract):
    """What a table must be like, whatever its columns are called."""

    entity: Literal["optional", "required"] = "optional"
    rows_per_entity: Literal["any", "one"] = "any"
    values: Literal["any", "probability", "zero_or_one"] = "any"
    max_unlabelled_share: float = Field(default=0, ge=0, lt=1)


class DefinedMethod(Contract):
    kind: Literal["bootstrap", "delong", "mcnemar", "paired_t"] = "bootstrap"
    interval: Literal["guarded", "percentile"] = "guarded"
    resamples: int = Field(default=2000, ge=100, le=MAX_RESAMPLES)
    stratify: bool = False
    normal_differences_assumed: bool = False
    seed: Seed = 0
    alpha: float = Field(default=0.05, ge=1e-4, le=0.5)
    min_units: int = Field(default=20, ge=2, le=10**9)
    min_class_units: int = Field(default=10, ge=1, le=10**9)


class ComparisonSettings(Contract):
    reference: Literal["optional", "required"] = "optional"
    margin: float = 0


class DefinedSlices(Contract):
    required: Unordered[Name] = ()
    optional: Unordered[Name] = ()
    min_units: int = Field(default=20, ge=2, le=10**9)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)


class ReleaseMinimums(Contract):
    min_units: int = Field(default=20, ge=20, le=10**9)
    min_cell: int = Field(default=5, ge=5, le=10**9)
    require_audit: bool = False


class Perturbation(Contract):
    """The scales of the Laplace noise that a receipt's figures get.

    The noise comes from the operating system's secret source. The receipt then has no interval,
    improvement or quality result.
    """

    scale: float = Field(gt=0, le=1e100, description="In each metric's own unit.")
    count_scale: float = Field(default=2, gt=0, le=1e9)


class Compatible(Contract):
    """The `schema_version`s of the artifacts that may be made under the definition."""

    report: tuple[int, ...] = (1,)
    receipt: tuple[int, ...] = (1,)


class Withdrawal(Contract):
    """A withdrawn version stays listed, and its use is refused with the replacement's name."""

    reason: Text
    replaced_by: Reference


class ProtocolDefinition(Contract):
    """Rules with no data, paths or ids.

    Its identity is its id, its version, and the SHA-256 of its canonical JSON with defaults filled
    in, so layout and key order do not matter. Two different definitions with one id and version are
    refused, whether in packages or in files.
    """

    schema_version: Literal[1] = 1
    id: DefinitionId
    version: Version
    """Any change needs a new one: major for a changed meaning, minor for an addition, and patch for
    a correction.
    """
    description: Text | None = None

    task: Task
    classes: tuple[ClassName, ...] | None = Field(
        default=None, description="In order. A multiclass definition may leave them to each run."
    )
    unit: Name | None = None
    meaning: Text | None = None
    objective: Objective | None = None
    clip: Annotated[float, Field(gt=0)] | None = None
    range: Range | None = None
    table: TableSchema = Field(default_factory=TableSchema)

    primary_metric: MetricName
    diagnostic_metrics: Unordered[MetricName] = ()
    """Reported, and never deciding."""
    threshold: float = 0.5
    thresholds: dict[Literal["model", "reference"], float] | None = Field(
        default=None, min_length=1, description="`reference` stands for every comparator."
    )
    payoffs: Payoffs | None = None
    ties: Ties = "shared"
    weighting: Weighting = None
    banding_policy: BandingPolicy | None = None
    method: DefinedMethod = Field(default_factory=DefinedMethod)
    comparison: ComparisonSettings = Field(default_factory=ComparisonSettings)
    slices: DefinedSlices = Field(default_factory=DefinedSlices)

    quality: QualityPolicy | None = None
    perturbation: Perturbation | None = None
    release: ReleaseMinimums = Field(default_factory=ReleaseMinimums)
    compatible: Compatible = Field(default_factory=Compatible)
    withdrawn: Withdrawal | None = Field(default=None, description="Not part of the digest.")

    @property
    def reference(self) -> str:
        return f"{SCHEME}{self.id}@{self.version}"

    @property
    def metrics(self) -> tuple[str, ...]:
        return (self.primary_metric, *self.diagnostic_metrics)

    def label(self, name: str, **fields: object) -> Label:
        own = self.model_dump(
            include={"task", "classes", "unit", "meaning", "objective", "clip", "range"}
        )
        return Label.model_validate({"name": name, **own, **fields})

    def check_quality(self, rules: Iterable[QualityRule]) -> None:
        for rule in rules:
            if rule.metric not in (None, self.primary_metric):
                raise ValueError(
                    f"a quality rule bounds {rule.metric}, but only the primary metric "
                    f"({self.primary_metric}) decides"
                )
            if METRICS[self.primary_metric].is_signed:
                raise ValueError(
                    f"a quality rule needs a better direction, and {self.primary_metric} has none"
                )
            if rule.slice not in (None, *self.slices.names):
                raise ValueError(f"a quality rule names the undeclared slice {rule.slice!r}")

    @model_validator(mode="before")
    @classmethod
    def _default_classes(cls, fields: object) -> object:
        if isinstance(fields, dict) and fields.get("task") == "binary":
            return {**fields, "classes": fields.get("classes") or ("0", "1")}
        return fields

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        open_classes = self.task == "multiclass" and self.classes is None
        self.label("outcome", **({"classes": ("a", "b")} if open_classes else {}))
        for names, what in ((self.metrics, "metric"), (self.slices.names, "slice")):
            if len(set(names)) < len(names):
                raise ValueError(f"a {what} is listed twice")
        for name in self.metrics:
            if self.task not in METRICS[name].tasks:
                raise ValueError(f"{name} is not a metric of the {self.task} task")
            if not METRICS[name].suits(self.method.kind):
                raise ValueError(f"the {self.method.kind} method cannot judge {name}")
            if METRICS[name].needs_payoffs and self.payoffs is None:
                raise ValueError(f"{name} needs `payoffs`")
            size = METRICS[name].top_size
            if size and not getattr(self.banding_policy, size, None):
                raise ValueError(f"{name} needs `banding_policy.{size}`")
        self.check_quality(self.quality or ())
        return self
