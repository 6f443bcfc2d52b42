"""Issuing a receipt for each look at a holdout, and saying what a look would be worth."""

import asyncio
from functools import partial

from troth_contracts.datasets import DatasetRecord
from troth_contracts.errors import NotFound
from troth_contracts.holdouts import AccessRecord, HoldoutStatus, Look, Outlook, OutsideLookRequest
from troth_domain import holdouts, target_sets
from troth_domain.attempts import NO_ATTEMPTS
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS, table_of
from troth_domain.holdouts import ACCESSES, RESTARTS, LookState, TakeLook
from troth_domain.overlap_sources import OVERLAP_SOURCES
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import MODELS
from troth_domain.scores import SCORES
from troth_domain.standing import EVENTS, History, left_out
from troth_protocol_registry.handlers.attempts import load_attempts, study_receipts
from troth_protocol_registry.overlap.tracker import OverlapTracker
from troth_protocol_registry.studies.history import as_looks, load_study_history
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime


class Looks:
    def __init__(self, runtime: Runtime, overlaps: OverlapTracker) -> None:
        self._runtime = runtime
        self._overlaps = overlaps
        # The ledger orders receipts. Taking turns only spares this process's own conflicts.
        self._turn = asyncio.Lock()

    async def take(self, caller: Caller, look: Look, holdout: str | None = None) -> AccessRecord:
        """The look's receipt. `holdout` is for an outside look that names no dataset."""
        load = partial(self._load, look, holdout)
        runtime = self._runtime.within(caller.project)
        async with self._turn:
            done = await runtime.execute(TakeLook(caller, look), holdouts.take, load)
            return await runtime.get(ACCESSES, look.access_id, at=done.position)

    async def preview(self, project: str, look: Look) -> Outlook:
        records = await self._runtime.within(project).current()
        return holdouts.preview(look, await self._load(look, None, records))

    async def status(self, records: ReadModel, dataset: DatasetRecord) -> HoldoutStatus:
        if dataset.study:
            return HoldoutStatus(state="of_a_study")
        if dataset.counts and not dataset.counts.splits.get("test"):
            return HoldoutStatus(state="no_test_rows")
        history = await _load_history(self._overlaps, dataset, records)
        under = {each.protocol_id for each in history.in_this_project(history.accesses)}
        protocols = await records.get_each(PROTOCOLS, sorted(filter(None, under)))
        return holdouts.status(history, [*protocols.values()])

    async def record_outside(
        self, caller: Caller, name: str, request: OutsideLookRequest
    ) -> AccessRecord:
        records = await self._runtime.within(caller.project).current()
        holdout, datasets = await load_holdout(records, name)
        look = holdouts.outside_look(caller, holdout, datasets, request)
        return await self.take(caller, look, holdout)

    async def _load(
        self, look: Look, holdout: str | None, records: ReadModel
    ) -> LookState | AccessRecord:
        """It also stores the blob of left-out targets that the look's standing will name."""
        state = await load_look(self._overlaps, look, holdout, records)
        history = state.history if isinstance(state, LookState) else None
        if history and (targets := left_out(look, history)):
            await asyncio.to_thread(self._runtime.blobs.put, target_sets.encode(targets))
        return state


async def load_holdout(records: ReadModel, name: str) -> tuple[str, list[DatasetRecord]]:
    """The holdout that a name or a dataset's id stands for, and its datasets.

    A misspelt holdout is refused, since a look recorded under it would protect nothing.
    """
    if dataset := await records.find(DATASETS, name):
        if dataset.holdout_id is None:
            return name, [dataset]
        name = dataset.holdout_id
    datasets = await records.list(DATASETS, holdout_id=name)
    if not datasets and not any(p.terms.holdout_id == name for p in await records.list(PROTOCOLS)):
        raise NotFound(
            "holdout_not_found",
            f"No dataset or protocol names the holdout {name[:200]!r}. For a dataset that names "
            "none, give the dataset's id.",
        )
    return name, list(datasets)


async def load_look(
    overlaps: OverlapTracker, look: Look, holdout: str | None, records: ReadModel
) -> LookState | AccessRecord:
    """The look's receipt if it has one, and otherwise all that bears on its standing."""
    if receipt := await records.find(ACCESSES, look.access_id):
        return receipt
    if look.dataset_id is None:
        if holdout is None:
            raise NotFound("dataset_not_found", "A look must name a dataset or a holdout.")
        return LookState(holdout, await _count_accesses(records, holdout))
    dataset = await records.get(DATASETS, look.dataset_id)
    protocol, attempts = None, 0
    if look.protocol_id is not None and look.purpose != "winnability":
        protocol = await records.get(PROTOCOLS, look.protocol_id)
        # A study's later looks repeat its number, so under such terms the last is not the highest.
        last = await records.list(
            ACCESSES,
            limit=None if dataset.study and dataset.study.look == 1 else 1,
            protocol_id=look.protocol_id,
            purpose="confirmatory",
        )
        attempts = max((each.standing.protocol_attempt for each in last), default=0)
    model = await records.get(MODELS, look.model_id) if look.model_id else None
    earlier, in_study = NO_ATTEMPTS, []
    if model and dataset.study:
        receipts = await study_receipts(records, dataset.study.study_id, dataset.study.look - 1)
        in_study = [each.standing for each in receipts]
        history = await load_study_history(overlaps, dataset, records)
    else:
        history = await _load_history(overlaps, dataset, records)
    is_numbered = any(each.confirmatory for each in in_study)
    if model and protocol and look.purpose == "confirmatory" and not is_numbered:
        earlier = await load_attempts(records, model, protocol)
    return LookState(
        holdout=dataset.holdout,
        accesses=await _count_accesses(records, dataset.holdout),
        history=history,
        protocol=protocol,
        attempts=attempts,
        model=model,
        artifact_attempts=earlier,
        earlier_in_study=in_study,
        scores=list((await records.get_each(SCORES, look.scores_ids)).values()),
    )


async def _count_accesses(records: ReadModel, holdout: str) -> int:
    last = await records.list(ACCESSES, limit=1, holdout_id=holdout)
    return last[0].ordinal if last else 0


async def _load_history(
    overlaps: OverlapTracker, dataset: DatasetRecord, records: ReadModel
) -> History:
    """Rows are recognised in every project, and a holdout's name only in its own."""
    table_of(dataset)
    everywhere = records.everywhere()
    found = await as_looks(await overlaps.of(dataset), everywhere)
    books = await everywhere.get_each(OVERLAP_SOURCES, [id_ for id_, of in found if of == EVENTS])
    others = {(id_ in books and books[id_].dataset_id) or id_ for id_, _ in found}
    related = await everywhere.get_each(DATASETS, sorted(others - {dataset.dataset_id}))
    if dataset.holdout_id is not None:
        siblings = await records.list(DATASETS, holdout_id=dataset.holdout_id)
        related |= {d.dataset_id: d for d in siblings if d.dataset_id != dataset.dataset_id}
    # A dataset's earliest receipts may predate the naming of its holdout.
    names = {
        (d.project, name)
        for d in (dataset, *related.values())
        for name in (d.dataset_id, d.holdout)
    }
    accesses = await everywhere.list(ACCESSES, holdout_id={name for _, name in names})
    return History(
        dataset,
        related,
        [access for access in accesses if (access.project, access.holdout_id) in names],
        found,
        max((restart.position for restart in await everywhere.list(RESTARTS)), default=0),
    )
