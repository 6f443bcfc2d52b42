"""What a team declares before there is data: labels, comparators and protocols."""

from typing import Any, ClassVar

from pydantic import JsonValue

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name, Text
from troth_contracts.events import Event, Recorded
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms


class LabelDeclared(Label, Event):
    kind = "label.declared"
    about = "label_id"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    label_id: Id

    def earliest_version(self) -> int:
        if self.task == "ranking" or self.range or isinstance(self.maturation_days, float):
            return 2
        return 2 if self.task == "measure" and None in (self.unit, self.meaning) else 1


class LabelRecord(Label, Recorded):
    label_id: Id

    @property
    def label(self) -> Label:
        return Label.model_validate(self.model_dump(include=set(Label.model_fields)))


class ComparatorRequest(Contract):
    name: Name
    configuration: JsonValue = None


class ComparatorDeclared(ComparatorRequest, Event):
    kind = "comparator.declared"
    about = "comparator_id"

    comparator_id: Id


class ComparatorRecord(ComparatorRequest, Recorded):
    comparator_id: Id


class _Protocol(Contract):
    protocol_id: Id
    protocol_fingerprint: Fingerprint
    name: Name
    terms: ProtocolTerms
    notices: tuple[str, ...] = ()
    definition: dict[str, Any] | None = None
    """The id, version and digest of the definition that the terms conform to."""
    pinned_scores: tuple[Id, ...] = ()
    """Under `before_answers`: the comparators' score sets, as sealed before the declaration."""


_TERMS_OF_VERSION_1 = {
    *("schema_version", "name", "provenance", "labels", "metrics", "comparator_ids", "arms"),
    *("margins", "banding_policy", "method", "alpha", "threshold", "ties", "min_units"),
    *("min_class_units", "max_unlabelled_share", "dependence", "slices", "diagnostics", "order"),
    *("practical_effect", "dataset_id", "holdout_id", "independent_unit", "candidates", "looks"),
    *("seed", "temporal_plan", "detection_quality", "definition", "entities_may_span"),
}
"""A reader of version 1 would ignore any other term, and so judge by the wrong rules."""
_METRICS_OF_VERSION_1 = frozenset(
    {"auc", "average_precision", "log_loss", "brier", "accuracy", "precision", "recall", "f1"}
    | {"missed", "macro_f1", "macro_auc", "r2", "mae", "rmse", "mean"}
    | {"precision@list", "recall@list", "alert_precision@budget"}
    | {f"{name}@{percent}pct" for name in ("lift", "capture") for percent in (1, 5, 10)}
)


def _has_later_metrics(terms: ProtocolTerms) -> bool:
    named = {*terms.metrics, *(terms.method.guard or ())}
    if isinstance(terms.definition, dict) and isinstance(
        diagnostic := terms.definition.get("diagnostic_metrics"), list
    ):
        named.update(map(str, diagnostic))
    return bool(named - _METRICS_OF_VERSION_1)


class ProtocolDeclared(_Protocol, Event):
    kind = "protocol.declared"
    about = "protocol_id"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    def earliest_version(self) -> int:
        if _has_later_metrics(self.terms):
            return 2
        plan = self.terms.temporal_plan
        if "silence" in self.terms.arms or (plan and not plan.of_three_instants):
            return 2
        return 1 if self.terms.document().keys() <= _TERMS_OF_VERSION_1 else 2


class WithdrawalRequest(Contract):
    reason: Text


class ProtocolWithdrawn(WithdrawalRequest, Event):
    kind = "protocol.withdrawn"
    about = "protocol_id"

    protocol_id: Id


class Withdrawal(WithdrawalRequest, Recorded):
    protocol_id: Id


class ProtocolRecord(_Protocol, Recorded):
    declared_at: Instant
    entry_hash: str
    """The hash of the ledger entry that declared it, which is ready to post in public."""
    withdrawal: Withdrawal | None = None
