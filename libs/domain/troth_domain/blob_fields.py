"""What each digest in an event stands for. A field that is not listed here keeps its blob for ever.

tests/unit/domain/test_holdings.py fails for a field that can hold a digest and is not listed.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple, get_args

from troth_contracts.base import Contract
from troth_contracts.files import StoredTable


class Use(Enum):
    NONE = auto()
    """A fingerprint, or a blob that is never read through this field."""
    KEPT = auto()
    """A blob that holds no entity's key."""
    UPLOAD = auto()
    PINNED = auto()
    """An upload that a snapshot rests on."""
    TABLE = auto()
    HANDOUT = auto()
    """Events under opaque ids. They go with their roster."""
    ROSTER = auto()
    ALERTS = auto()
    """A document with each label's `keys`."""
    LIST = auto()
    """An erasure's list."""


USES: dict[str, Use] = {
    "_File.digest": Use.UPLOAD,
    "_Snapshot.file_digests": Use.PINNED,
    "_Snapshot.table": Use.TABLE,
    "Build.observations": Use.TABLE,
    "DatasetBuilt.table": Use.TABLE,
    "_Scores.blob": Use.TABLE,
    "ScoresStepped.answer": Use.TABLE,
    "_Batch.table": Use.TABLE,
    "EvaluationMeasured.safeguard_scores": Use.TABLE,
    "ScoringSealed.answer": Use.TABLE,
    "_Replacement.table": Use.TABLE,
    "ScoringBatch.events": Use.HANDOUT,
    "ScoringBatch.roster": Use.ROSTER,
    "InjectionTestCompleted.control_alerts": Use.ALERTS,
    "_Erasure.digest": Use.LIST,
    "_Replacement.rewritten": Use.KEPT,
    "DatasetBuilt.sketch": Use.KEPT,
    "KeptSketch.blob": Use.KEPT,
    "ScoringBatch.features": Use.KEPT,
    "Standing.seen_targets_fingerprint": Use.KEPT,
    "EvaluationMeasured.findings": Use.KEPT,
    "_Verdict.report_fingerprint": Use.KEPT,
    "TrialCompleted.report_fingerprint": Use.KEPT,
    "BacktestCompleted.report_fingerprint": Use.KEPT,
    "InjectionTestCompleted.result_fingerprint": Use.KEPT,
    "_Quarantine.cases_digest": Use.KEPT,
    "_Dataset.file_digest": Use.NONE,
    "_Replacement.blob": Use.NONE,
    "FileRemoved.digest": Use.NONE,
    "BacktestInputs.erasures_fingerprint": Use.NONE,
    "Build.erasures_fingerprint": Use.NONE,
    "Bypass.baseline": Use.NONE,
    "DefinitionIdentity.digest": Use.NONE,
    "InjectionInputs.erasures_fingerprint": Use.NONE,
    "Inputs.erasures_fingerprint": Use.NONE,
    "KeyColumns.layout": Use.NONE,
    "LocalRunRequest.report_fingerprint": Use.NONE,
    "_Bundle.bundle_fingerprint": Use.NONE,
    "_OfSuite.baseline_digest": Use.NONE,
    "_Protocol.protocol_fingerprint": Use.NONE,
    "_Scores.scores_fingerprint": Use.NONE,
    "_Verdict.protocol_fingerprint": Use.NONE,
}
"""By the class that declares the field, and its name."""


class Named(NamedTuple):
    """A blob that an event names."""

    use: Use
    blob: str
    table: StoredTable | None = None


def blobs_named(value: object, use: Use = Use.NONE) -> Iterator[Named]:
    """Those in an event, at any depth."""
    if isinstance(value, StoredTable):
        yield Named(use, value.blob, value)
        if value.erased and value.erased.gaps:
            yield Named(Use.KEPT, value.erased.gaps)
    elif isinstance(value, Contract):
        for name, key in digest_fields(type(value)).items():
            yield from blobs_named(getattr(value, name), USES.get(key or "", Use.KEPT))
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from blobs_named(item, use)
    elif isinstance(value, str) and use is not Use.NONE and value.startswith("sha256:"):
        yield Named(use, value)


@cache
def digest_fields(model: type[Contract]) -> dict[str, str | None]:
    """The fields that can hold a digest. Each has its key in `USES`, unless it is only deeper."""
    model.model_rebuild()
    found: dict[str, str | None] = {}
    for name, field in model.model_fields.items():
        parts = list(parts_of([field.annotation, *field.metadata]))
        if any(it is StoredTable or "sha256" in (getattr(it, "pattern", "") or "") for it in parts):
            declaring = [it for it in model.__mro__ if name in vars(it).get("__annotations__", ())]
            found[name] = f"{declaring[-1].__name__}.{name}"
        elif any(digest_fields(it) for it in parts if is_contract(it)):
            found[name] = None
    return found


def parts_of(annotations: Any) -> Iterator[Any]:
    for each in annotations:
        yield each
        yield from parts_of(get_args(each))


def is_contract(part: object) -> bool:
    return isinstance(part, type) and issubclass(part, Contract)
