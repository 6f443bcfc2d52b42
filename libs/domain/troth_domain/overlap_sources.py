"""The entries that bring rows by which a spent holdout is recognised, in the ledger's order."""

from datetime import datetime

from troth_contracts.backtests import BacktestRequested
from troth_contracts.base import Id
from troth_contracts.datasets import DatasetBuilt, ScoresSealed
from troth_contracts.events import Recorded
from troth_contracts.human_checks import is_human_check
from troth_domain.collections import Collection, Stamp, new_record

SourceEvent = DatasetBuilt | ScoresSealed | BacktestRequested


class OverlapSource(Recorded):
    """A dataset that became ready, scores on it, or a backtest that reads its snapshot."""

    dataset_id: Id
    scores_id: Id | None = None
    backtest_id: Id | None = None
    outcomes_as_of: datetime | None = None
    """The backtest reads every event up to then."""


def _id_of(event: SourceEvent) -> str | None:
    if isinstance(event, BacktestRequested) and event.outcomes_as_of is None:
        return None  # A replay reads only its dataset.
    if isinstance(event, ScoresSealed) and is_human_check(event.scorer_id):
        return None  # The judge's scores have keyed the same rows.
    return event.event_subject()


def _evolve(_: OverlapSource | None, event: SourceEvent, stamp: Stamp) -> OverlapSource:
    return new_record(OverlapSource, event, stamp)


OVERLAP_SOURCES = Collection(
    "overlap_source",
    OverlapSource,
    (DatasetBuilt, ScoresSealed, BacktestRequested),
    _evolve,
    id_of=_id_of,
    mutable=False,
)
