"""/v1/baselines, and under it results, bypasses, quarantines and runs."""

import asyncio
from typing import Annotated, Any

from troth_contracts.api import Page
from troth_contracts.events import Event
from troth_contracts.gate import Outcome
from troth_contracts.gate_records import (
    BaselineAction,
    BaselineRecord,
    BaselineRequest,
    BypassRecord,
    GateResultRecord,
    GateResultRequest,
    LocalRunRecord,
    LocalRunRequest,
    QuarantinedCases,
    QuarantineRecord,
)
from troth_contracts.local_runs import RunOutcome
from troth_runtime.auth import Author
from troth_runtime.node import Node
from troth_runtime.paging import Paged
from troth_runtime.projection.rules import Kind, R
from troth_runtime.projection.view import View
from troth_runtime.routing import api_router, running
from troth_verdict.baselines import decide
from troth_verdict.baselines.projection import BASELINES, BYPASSES, QUARANTINES, RESULTS, RUNS

router = api_router("baselines")
Here = Annotated[Node, running("verdict")]


async def _record(node: Node, actor: str, request: decide.Request, kind: Kind[R], last: Event) -> R:
    """One append, so that no result is on the ledger without its bypass and its quarantine."""
    events: list[tuple[Kind[Any], Event | None]] = []
    if request.quarantined:
        await asyncio.to_thread(node.blobs.put, decide.quarantine_blob(request))
        events.append((QUARANTINES, decide.quarantine_declared(request)))
    if isinstance(request, GateResultRequest):
        events.append((BYPASSES, decide.bypass_declared(request)))
    events.append((kind, last))

    async def those_that_are_new(view: View) -> list[Event]:
        return [e for of, e in events if e and not await view.find(of, e.event_subject())]

    return await node.record(actor, those_that_are_new, kind, last.event_subject())


@router.post("/results")
async def record_gate_result(
    request: GateResultRequest, caller: Author, node: Here
) -> GateResultRecord:
    return await _record(node, caller.subject, request, RESULTS, decide.gate_compared(request))


@router.get("/results")
async def list_gate_results(
    node: Here,
    paging: Paged,
    suite: str | None = None,
    overall: Outcome | None = None,
    baseline_digest: str | None = None,
    bypass_id: str | None = None,
    quarantine_id: str | None = None,
) -> Page[GateResultRecord]:
    return await node.page(
        RESULTS,
        paging,
        suite=suite,
        overall=overall,
        baseline_digest=baseline_digest,
        bypass_id=bypass_id,
        quarantine_id=quarantine_id,
    )


@router.get("/results/{result_id}")
async def get_gate_result(result_id: str, node: Here) -> GateResultRecord:
    return await (await node.current()).get(RESULTS, result_id)


@router.get("/bypasses")
async def list_bypasses(
    node: Here, paging: Paged, suite: str | None = None, by: str | None = None
) -> Page[BypassRecord]:
    return await node.page(BYPASSES, paging, suite=suite, by=by)


@router.get("/bypasses/{bypass_id}")
async def get_bypass(bypass_id: str, node: Here) -> BypassRecord:
    return await (await node.current()).get(BYPASSES, bypass_id)


@router.get("/quarantines")
async def list_quarantines(
    node: Here, paging: Paged, suite: str | None = None
) -> Page[QuarantineRecord]:
    return await node.page(QUARANTINES, paging, suite=suite)


@router.get("/quarantines/{quarantine_id}")
async def get_quarantine(quarantine_id: str, node: Here) -> QuarantineRecord:
    return await (await node.current()).get(QUARANTINES, quarantine_id)


@router.get("/quarantines/{quarantine_id}/cases")
async def get_quarantined_cases(quarantine_id: str, _: Author, node: Here) -> QuarantinedCases:
    record = await get_quarantine(quarantine_id, node)
    blob = await asyncio.to_thread(node.blobs.get, record.cases_digest)
    return QuarantinedCases.model_validate_json(blob)


@router.post("/runs")
async def record_local_run(request: LocalRunRequest, caller: Author, node: Here) -> LocalRunRecord:
    return await node.declare(caller.subject, RUNS, decide.run_recorded(request))


@router.get("/runs")
async def list_local_runs(
    node: Here,
    paging: Paged,
    name: str | None = None,
    protocol_digest: str | None = None,
    overall: RunOutcome | None = None,
) -> Page[LocalRunRecord]:
    return await node.page(
        RUNS, paging, name=name, protocol_digest=protocol_digest, overall=overall
    )


@router.get("/runs/{run_id}")
async def get_local_run(run_id: str, node: Here) -> LocalRunRecord:
    return await (await node.current()).get(RUNS, run_id)


@router.post("")
async def record_baseline(request: BaselineRequest, caller: Author, node: Here) -> BaselineRecord:
    event = decide.baseline_recorded(request)
    return await _record(node, caller.subject, request, BASELINES, event)


@router.get("")
async def list_baselines(
    node: Here,
    paging: Paged,
    suite: str | None = None,
    baseline_digest: str | None = None,
    action: BaselineAction | None = None,
) -> Page[BaselineRecord]:
    return await node.page(
        BASELINES, paging, suite=suite, baseline_digest=baseline_digest, action=action
    )


# This comes last, or it would take the names of the collections above for ids.
@router.get("/{baseline_id}")
async def get_baseline(baseline_id: str, node: Here) -> BaselineRecord:
    return await (await node.current()).get(BASELINES, baseline_id)
