"""The entries that bring rows by which a spent holdout is recognised, in the ledger's order."""

from datetime import datetime

from troth_contracts.backtests import BacktestRequested
from troth_contracts.base import Id
from troth_contracts.datasets import DatasetBuilt, ScoresSealed
from troth_contracts.erasures import KeptSketchesRecord, SketchesKept
from troth_contracts.events import Recorded
from troth_contracts.human_checks import is_human_check
from troth_contracts.studies import OutcomesSupplied
from troth_domain.collections import Collection, Stamp, new_record, write_once
from troth_ledger.canonical import content_id

SourceEvent = DatasetBuilt | ScoresSealed | BacktestRequested | OutcomesSupplied

_FEWEST_OUTCOMES = 20
"""Fewer cannot agree with another table's beyond chance. A look's dataset has them later."""


class OverlapSource(Recorded):
    """A ready dataset, scores on it, a backtest that reads its snapshot, or a study's outcomes."""

    dataset_id: Id | None = None
    batch_id: Id | None = None
    scores_id: Id | None = None
    backtest_id: Id | None = None
    outcomes_as_of: datetime | None = None
    """The backtest reads every event up to then."""


def batch_owner(study_id: str, position: int) -> str:
    """What the index calls a batch of outcomes, in the place of a dataset's id."""
    return f"{study_id}@{position}"


def batch_of(owner: str) -> tuple[str, int] | None:
    """The inverse of `batch_owner`, or None for any other owner."""
    study_id, _, position = owner.partition("@")
    return (study_id, int(position)) if position else None


def _id_of(event: SourceEvent) -> str | None:
    if isinstance(event, BacktestRequested) and event.outcomes_as_of is None:
        return None  # A replay reads only its dataset.
    if isinstance(event, ScoresSealed) and is_human_check(event.scorer_id):
        return None  # The judge's scores have keyed the same rows.
    if isinstance(event, OutcomesSupplied):
        return event.batch_id if event.rows >= _FEWEST_OUTCOMES and not event.closing else None
    return event.event_subject()


def _evolve(_: OverlapSource | None, event: SourceEvent, stamp: Stamp) -> OverlapSource:
    return new_record(OverlapSource, event, stamp)


OVERLAP_SOURCES = Collection(
    "overlap_source",
    OverlapSource,
    (DatasetBuilt, ScoresSealed, BacktestRequested, OutcomesSupplied),
    _evolve,
    id_of=_id_of,
    mutable=False,
)
KEPT_SKETCHES = write_once("kept_sketches", KeptSketchesRecord, SketchesKept)


def kept_id(source: OverlapSource, key_id: str) -> str:
    source_id = source.batch_id or source.scores_id or source.backtest_id or source.dataset_id
    return content_id("ske", [source_id, key_id])
