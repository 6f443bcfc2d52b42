"""Requesting a backtest, and asking what a request would do."""

import asyncio
from functools import partial

from troth_backtest import engines
from troth_contracts.backtests import BacktestCheck, BacktestRecord, BacktestRequest
from troth_contracts.bundles import BundleRecord
from troth_contracts.calendars import EACH_ANCHOR
from troth_contracts.errors import TooLarge
from troth_domain import backtests
from troth_domain.backtests import (
    BACKTEST_JOBS,
    BACKTESTS,
    FULL_BOOK,
    BacktestState,
    RequestBacktest,
    snapshot_of,
)
from troth_domain.commands import Caller
from troth_domain.datasets import build_of
from troth_domain.job_inputs import JobInputs
from troth_records.access import preview
from troth_records.job_inputs import load_inputs, with_events, with_scores
from troth_records.loading import bundle_of
from troth_records.snapshots import check_files
from troth_runtime.commands import Load
from troth_runtime.context import WorkerContext
from troth_runtime.jobs import memory
from troth_runtime.jobs.requests import request_job
from troth_runtime.projection.read_model import ReadModel
from troth_timeline.backtest.cutoffs import (
    Period,
    full_book_cutoffs,
    next_on_schedule,
    replay_cutoffs,
    tested_span,
)
from troth_timeline.backtest.terms import alert_budget, binary_labels, thresholds
from troth_timeline.version import BACKTEST_VERSION

_BYTES_TO_INDEX_AN_EVENT = 200


async def load_request(
    command: RequestBacktest, subject: str | BundleRecord, records: ReadModel
) -> BacktestState:
    inputs = await load_inputs(records, command.request.protocol_id, subject)
    inputs = await with_events(records, inputs)
    inputs = await with_scores(
        records, inputs, "test", of_model=command.request.engine != FULL_BOOK
    )
    job_id = command.job_id(inputs)
    return BacktestState(job_id, inputs, await records.find(BACKTESTS, job_id))


async def request(context: WorkerContext, caller: Caller, body: BacktestRequest) -> BacktestRecord:
    command, load = await _resolve(context, caller, body)
    check = partial(_check_snapshot, context, command)
    return await request_job(
        context.runtime, BACKTEST_JOBS, command, backtests.request, load, check
    )


async def check(context: WorkerContext, caller: Caller, body: BacktestRequest) -> BacktestCheck:
    """It appends nothing, and shows no outcome."""
    command, load = await _resolve(context, caller, body)
    state = await load(context.runtime.records())
    if would_launch := bool(backtests.request(command, state)):
        await _check_snapshot(context, command, state)
    look = state.inputs.look(state.job_id, "backtest", command.spec(state.inputs).seed)
    outlook = await preview(context.runtime, look, caller.subject)
    return BacktestCheck(
        **dict(outlook), backtest_id=state.job_id, already_requested=not would_launch
    )


async def _resolve(
    context: WorkerContext, caller: Caller, body: BacktestRequest
) -> tuple[RequestBacktest, Load[BacktestState]]:
    """Fix the bundle and the cutoffs, which no later event can change."""
    records = await context.runtime.current()
    subject = await bundle_of(records, body.bundle_id, body.slot) or body.model_id or ""
    inputs = await load_inputs(records, body.protocol_id, subject)
    alert_at = _thresholds(body, inputs)
    labels = binary_labels(inputs.labels)
    backtests.check_possible(inputs, body.engine)
    asked, timely = body.cutoffs or body.every, body.counting == "timely"
    run, blobs = context.workers.run, context.runtime.blobs

    async def useful_windows() -> list[float]:
        if body.useful_within_days or not timely:
            return [body.useful_within_days] if body.useful_within_days else []
        if all(label.rule for label in labels.values()):
            return [label.horizon_days or 0 for label in labels.values()]
        return await run(engines.default_windows, blobs, inputs)

    outcomes_as_of = None
    if body.engine == FULL_BOOK:
        clock, build = snapshot_of(inputs).censor_clock, build_of(inputs.dataset)
        at_events = asked == EACH_ANCHOR and not build.every
        cutoffs, outcomes_as_of = full_book_cutoffs(
            asked,
            build,
            clock,
            labels.values(),
            useful_days=max(await useful_windows(), default=None),
            event_times=await run(engines.later_events, blobs, inputs) if at_events else (),
        )
    else:
        if (built := inputs.dataset.build) and asked != EACH_ANCHOR:
            window = built.window.start, built.window.end
            period = Period(window, tested_span(built, inputs.labels.values()))
        else:
            period = await run(engines.period_of_anchors, blobs, inputs)
        shortest = None if asked else min(await useful_windows(), default=None)
        cutoffs = replay_cutoffs(asked, period, inputs.dataset.calendar, shortest)
    scheduled = timely and not body.cutoffs
    following = next_on_schedule(cutoffs, inputs.dataset.calendar) if scheduled else None
    command = RequestBacktest(
        caller, body, cutoffs, outcomes_as_of, BACKTEST_VERSION, alert_at, following
    )
    return command, partial(load_request, command, subject)


def _thresholds(body: BacktestRequest, inputs: JobInputs) -> dict[str, float] | None:
    """By scorer id, or None where the protocol's budget applies."""
    terms = inputs.protocol.terms
    if asked := body.alert_at or (terms.banding_policy and terms.banding_policy.alert_at):
        return thresholds(asked, inputs.names, terms.arms)
    alert_budget(terms)
    return None


async def _check_snapshot(
    context: WorkerContext, command: RequestBacktest, state: BacktestState
) -> None:
    if command.request.engine != FULL_BOOK:
        return
    snapshot = snapshot_of(state.inputs)
    # No receipt is given while a book waits to be indexed, and that takes all its events.
    if snapshot.events > (most := memory.budget().each // _BYTES_TO_INDEX_AN_EVENT):
        raise TooLarge(
            "too_many_events",
            f"Snapshot {snapshot.name!r} has {snapshot.events:,} events, and there is memory for "
            f"a full book of {most:,}. Replay the sealed scores, or ask an admin to give the "
            "registry and the backtest service more.",
        )
    await asyncio.to_thread(check_files, context.runtime.blobs, snapshot)
