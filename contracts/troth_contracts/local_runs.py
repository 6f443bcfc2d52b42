"""A local run: its config, its private report, and the receipt that may be shared."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field, JsonValue

from troth_contracts.base import Contract, Fingerprint, Name, Text
from troth_contracts.columns import Column, ColumnsHold, Independent, ReadOptions
from troth_contracts.definitions import DefinitionIdentity, Perturbation, ProtocolDefinition
from troth_contracts.evidence import Evidence, Interval
from troth_contracts.labels import ClassName, ClassValues
from troth_contracts.protocol import MAX_SLICES, Weighting
from troth_contracts.quality import QualityOutcome, QualityPolicy, QualityResult
from troth_contracts.report import Report

RECEIPT_FORMAT: Final = "troth.local.receipt"
WeightedBy = Literal["column", "entity"]
RunOutcome = Literal["pass", "fail", "investigate", "measured"]


class RunColumns(Contract):
    truth: Column | None = Field(default=None, description="A measure has none.")
    model: Column = Field(description="With {class} in it, a probability for each class.")
    reference: Column | None = None
    holds: ColumnsHold | None = Field(
        default=None, description="Settles a column that could be scores or predicted classes."
    )
    """If the scores do not fit the threshold, the diagnostic metrics that need it are left out."""
    entity: Column | None = Field(default=None, description="Without it, each row is one unit.")
    split: Column | None = Field(default=None, description="Only test rows are judged.")
    weight: Column | None = Field(default=None, description="How much each row counts.")
    """A receipt then has `weighted_by` and `effective_units`, and its minimums are of effective
    sizes. The same goes for `weighting: entity`.
    """
    slices: dict[Name, Column] = Field(default={}, max_length=MAX_SLICES)
    """The definition's slice names, each with its column."""


class Outputs(Contract):
    """The files to write. All but `receipt` are private, and hold the whole definition."""

    json_report: Text | None = Field(default=None, alias="json")
    markdown: Text | None = None
    html: Text | None = None
    receipt: Text | None = None


class ReleasePolicy(Contract):
    """Giving one opts in to a receipt. What it leaves out is as the definition says."""

    min_units: int | None = None
    """It may be raised. Below it, or below `min_cell`, no receipt is written."""
    min_cell: int | None = None
    """It may be raised. A cell is a slice's label or, where there are classes, one class within it,
    counted in entities. One small cell withholds its whole slice, even if that label is not listed,
    and so does a label with a single class.
    """
    require_audit: bool | None = None
    """It may be turned on, and not off. The audit checks that no row lacks an outcome or a score,
    that the model's scores vary and are no copy of the outcomes, and that no test entity is in
    another split.
    """
    slices: dict[Name, tuple[ClassName, ...]] = Field(
        default={}, description="For each slice, the labels that may be shown."
    )
    include_protocol: bool = False
    """Adds the definition's id, version, digest, metrics and primary metric."""
    signing_key: Text | None = Field(default=None, description="The path of a private key file.")
    """`troth audit key new FILE` makes one. The signature is Ed25519, in a DSSE envelope."""


class LocalRunConfig(ReadOptions):
    """Paths are relative to the config's file."""

    schema_version: Literal[1] = 1
    name: Name = "local run"
    protocol: Text | None = None
    """A reference or a definition's file. If `--protocol` is given too, the digests must match."""
    table: Text
    columns: RunColumns
    independent: Independent = False
    weighting: Weighting = None
    classes: tuple[ClassName, ...] | None = None
    """In order, where a multiclass definition leaves them open."""
    positive_values: ClassValues | None = None
    """How the table writes a binary definition's positive class. Only these are then positive."""
    negative_values: ClassValues | None = None
    settings: dict[Name, JsonValue] = Field(
        default={}, description="Fields of the definition that the run relies on. They must agree."
    )
    quality: QualityPolicy | None = None
    """Added to the definition's rules."""
    release: ReleasePolicy | None = None
    perturbation: Perturbation | None = None
    outputs: Outputs = Field(default_factory=Outputs)


class AuditCheck(Contract):
    check: Literal["complete", "scores_vary", "scores_are_not_outcomes", "test_entities_are_new"]
    passed: bool
    detail: str


class LocalReport(Contract):
    """Private: it names slices, bounds and small cells."""

    schema_version: Literal[1] = 1
    name: Name
    preregistered: Literal[False] = False
    overall: RunOutcome
    protocol: DefinitionIdentity
    definition: ProtocolDefinition
    dataset_fingerprint: Fingerprint
    entity_column: Column | None = Field(default=None, description="Without it, a row is a unit.")
    weighted_by: WeightedBy | None = None
    weight_column: Column | None = None
    evidence: Evidence
    comparison: Report | None = Field(default=None, description="On the primary metric alone.")
    quality: QualityResult | None = None
    audit: tuple[AuditCheck, ...]

    def document(self) -> dict[str, Any]:
        """An undefined number stays in it as null, as in every report."""
        return super().document() | {
            "evidence": self.evidence.model_dump(mode="json"),
            "comparison": self.comparison and self.comparison.document(),
        }


class ReleasedProtocol(DefinitionIdentity):
    metrics: tuple[Name, ...]
    primary_metric: Name


class ReleasedFigure(Contract):
    metric: Name
    of: Literal["model", "reference", "improvement"]
    value: float
    ci: Interval | None = None


class ReleasedSlice(Contract):
    slice: Name
    label: Name
    units: int
    effective_units: int | None = None
    metrics: tuple[ReleasedFigure, ...]


class LocalReceipt(Contract):
    """Everything that leaves the machine. A field that is not here cannot leak."""

    preregistered: Literal[False] = False
    protocol: ReleasedProtocol | None = None
    units: int
    weighted_by: WeightedBy | None = None
    effective_units: int | None = None
    metrics: tuple[ReleasedFigure, ...]
    slices: tuple[ReleasedSlice, ...] = ()
    withheld_slices: tuple[Name, ...] = ()
    quality: QualityOutcome | None = None
    audit_passed: bool | None = None
    perturbation: Perturbation | None = None
    signer: Annotated[str, Field(max_length=1000)] | None = None


class ReceiptFile(Contract):
    format: Literal["troth.local.receipt"] = RECEIPT_FORMAT
    schema_version: Literal[1] = 1
    receipt: LocalReceipt
    digest: Fingerprint
    envelope: dict[str, JsonValue] | None = Field(default=None, description="DSSE, if signed.")
