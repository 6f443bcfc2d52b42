"""Starting and stopping a study, adding its batches, and waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from troth_contracts.calendars import Calendar
from troth_contracts.errors import InvalidArgument
from troth_contracts.studies import (
    BatchRecord,
    ClosingRequest,
    OutcomesRequest,
    PredictionsRequest,
    Study,
    StudyRecord,
    StudyUpdate,
)
from troth_domain import studies
from troth_domain.admission import check_not_withdrawn
from troth_domain.collections import part_of
from troth_domain.commands import Caller
from troth_domain.erasures import ERASURES
from troth_domain.protocols import PROTOCOLS
from troth_domain.studies import (
    BATCHES,
    STUDIES,
    AddBatch,
    EndorseBatches,
    StartState,
    StartStudy,
    StopStudy,
)
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.studies.loading import level_index, load_work
from troth_protocol_registry.studies.work import CheckedBatch, Source, StudyWork
from troth_records.loading import labels_of
from troth_runtime.commands import loader
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime, contended

_TRIES = 20
_DAY = timedelta(days=1)


async def load_start(command: StartStudy, records: ReadModel) -> StartState:
    protocol = await records.get(PROTOCOLS, command.request.protocol_id)
    labels = await labels_of(records, protocol.terms.labels)
    return StartState(protocol, labels, await records.find(STUDIES, command.study_id))


async def start(runtime: Runtime, command: StartStudy) -> Study:
    quota = runtime.settings.quota_of(command.caller.project)
    async with runtime.quota_lock(STUDIES):
        if quota.running_jobs is not None:
            records = await runtime.current()
            running = await records.list(STUDIES, status="running")
            if studies.start(command, await load_start(command, records)):
                quota.check_jobs("study", [each.study_id for each in running], "troth study stop")
        done = await runtime.execute(command, studies.start, partial(load_start, command))
    return await _as_it_stands(runtime, command.study_id, done.position)


async def stop(runtime: Runtime, study_id: str, command: StopStudy) -> Study:
    done = await runtime.execute(command, studies.stop, loader(STUDIES, study_id))
    return await _as_it_stands(runtime, study_id, done.position)


async def wait_for(runtime: Runtime, study_id: str, seconds: float, until_idle: bool) -> Study:
    """The study once it has ended or, if asked, is idle. Otherwise as it is after `seconds`."""
    clock = asyncio.get_running_loop().time
    deadline, heard = clock() + seconds, None
    while True:
        study = await _as_it_stands(runtime, study_id, heard)
        if study.status != "running" or (left := deadline - clock()) <= 0:
            return study
        if until_idle and study.is_idle:
            return study
        heard = 0
        with runtime.projector.watching(study.report_id or study_id) as positions:
            if (await runtime.records().get(STUDIES, study_id)).looks == study.looks:
                with suppress(TimeoutError):
                    heard = await asyncio.wait_for(positions.get(), min(left, 0.5))


async def add_predictions(
    context: RegistryContext,
    caller: Caller,
    study_id: str,
    source: Source,
    request: PredictionsRequest,
) -> StudyUpdate:
    async def check(work: StudyWork, _: ReadModel) -> CheckedBatch:
        studies.check_owner(caller, work.study, "seal predictions for")
        by_steward, records = caller.has("steward"), context.runtime.records()
        erased = await _unendorsed_with_erased_rows(records, work.study) if by_steward else []
        return await context.workers.run(work.predictions, source, request, by_steward, erased)

    return await _add(context, caller, study_id, check)


async def _unendorsed_with_erased_rows(records: ReadModel, study: StudyRecord) -> list[BatchRecord]:
    if not (study.unendorsed_batches and await records.list(ERASURES, limit=1)):
        return []
    batches = await records.list(BATCHES, study_id=study.study_id, holds="predictions")
    return [batch for batch in batches if batch.table.erased and not batch.by_steward]


async def add_outcomes(
    context: RegistryContext,
    caller: Caller,
    study_id: str,
    source: Source,
    request: OutcomesRequest,
) -> StudyUpdate:
    async def check(work: StudyWork, _: ReadModel) -> CheckedBatch:
        return await context.workers.run(work.outcomes, source, request)

    return await _add(context, caller, study_id, check)


async def close(
    context: RegistryContext, caller: Caller, study_id: str, request: ClosingRequest
) -> StudyUpdate:
    now = await context.runtime.now()

    async def check(work: StudyWork, records: ReadModel) -> CheckedBatch:
        study = work.study
        zone = request.timezone or (study.key_columns and study.key_columns.timezone) or "UTC"
        through = Calendar(zone).instant(request.complete_through, end_of_day=True)
        # Today's date names the end of today, and a sender's clock may be ahead of the ledger's.
        if through > now + _DAY:
            raise InvalidArgument(
                "complete_through_in_future",
                f"Outcomes cannot be complete through {through:%Y-%m-%d}, which is still to come.",
            )
        batches = await _to_close(records, study, through, now)
        return await context.workers.run(work.close, batches, min(through, now), request.rest)

    return await _add(context, caller, study_id, check)


async def _to_close(
    records: ReadModel, study: StudyRecord, through: datetime, now: datetime
) -> Sequence[BatchRecord]:
    """The batches of predictions after the last that was closed, which had matured by then."""
    found: list[BatchRecord] = []
    after = study.closed_position
    while page := await load_predictions(study.study_id, after, records):
        for batch in page:
            is_known = batch.position <= study.last_batch_position
            if not (is_known and studies.closes(study, batch, through, now)):
                return found
            found.append(batch)
        after = page[-1].position
    return found


async def _add(
    context: RegistryContext,
    caller: Caller,
    study_id: str,
    check: Callable[[StudyWork, ReadModel], Awaitable[CheckedBatch]],
) -> StudyUpdate:
    """Check a table against the study's batches, and again if another is added meanwhile."""
    runtime, load = context.runtime, loader(STUDIES, study_id)
    async with context.studies.turn(study_id):
        for _ in range(_TRIES):
            records = await runtime.current()
            studies.check_takes_batches(study := await load(records))
            check_not_withdrawn(await records.get(PROTOCOLS, study.protocol_id))
            work = await load_work(runtime, context.holdout_key, records, study)
            await level_index(runtime, context.workers, work)
            checked = await check(work, records)
            position = runtime.projector.cursor.position
            if checked.event:
                command = AddBatch(caller, checked.event)
                done = await runtime.execute(command, studies.add_batch, load, records)
                if not done.events:
                    continue
                position = done.position
            endorsed = 0
            if checked.repeats and study.unendorsed_batches and caller.has("steward"):
                endorsed = await _endorse(
                    runtime, study_id, EndorseBatches(caller, checked.repeats)
                )
            now = await _as_it_stands(runtime, study_id, None if endorsed else position)
            if checked.event:
                context.studies.index_ahead(replace(work, study=part_of(now, StudyRecord)))
            if now.awaiting == "look":
                context.studies.wake()
            return StudyUpdate(**dict(now), **checked.counts, endorsed_batches=endorsed)
    raise contended()


async def _endorse(runtime: Runtime, study_id: str, command: EndorseBatches) -> int:
    endorsed, after, last = 0, min(command.repeats) - 1, max(command.repeats)
    while after < last:
        load = partial(load_predictions, study_id, after)
        done = await runtime.execute(command, studies.endorse, load)
        endorsed, after = endorsed + len(done.events), done.state[-1].position
    return endorsed


async def load_predictions(study_id: str, after: int, records: ReadModel) -> Sequence[BatchRecord]:
    """A page of the study's batches of predictions, oldest first."""
    return await records.list(
        BATCHES, study_id=study_id, holds="predictions", after=after, oldest_first=True, limit=100
    )


async def _as_it_stands(runtime: Runtime, study_id: str, at: int | None) -> Study:
    return studies.progress(await runtime.get(STUDIES, study_id, at=at), await runtime.now())
