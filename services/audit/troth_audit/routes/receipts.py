"""A receipt: a lineage with inclusion proofs and timestamps, and a verdict's signed report."""

import asyncio
from typing import Annotated

from fastapi import Query

from troth_audit import proofs, timestamps
from troth_audit.checked_rows import intact
from troth_audit.context import CurrentAudit, CurrentQueries
from troth_contracts.audit import ProvedEntry, Receipt
from troth_contracts.base import Id
from troth_contracts.declarations import ProtocolDeclared
from troth_contracts.errors import FailedPrecondition
from troth_contracts.evaluations import VerdictIssued
from troth_contracts.events import kind_of
from troth_contracts.studies import StudyStarted
from troth_ledger.statements import sealed_statement
from troth_runtime.http.routing import api_router

router = api_router("audit")


@router.get("/receipts/{id}")
async def get_receipt(
    audit: CurrentAudit,
    queries: CurrentQueries,
    id: Id,
    since: Annotated[
        int | None, Query(ge=0, le=2**53, description="The size of an earlier checkpoint")
    ] = None,
) -> Receipt:
    """One document that `troth verify` checks offline, for a report, a protocol or a study."""
    found = await queries.lineage(id, limit=1000)
    entries = found.items
    while found.more:
        found = await queries.lineage(id, entries[-1].position, 1000)
        entries += found.items
    entries = [*map(intact, entries)]
    own = {kind_of(entry.type): entry for entry in reversed(entries) if entry.subject == id}
    verdict = own.get(VerdictIssued.kind)
    if verdict is None and not own.keys() & {ProtocolDeclared.kind, StudyStarted.kind}:
        raise FailedPrecondition(
            "no_verdict",
            f"{id} has no verdict, so it has no receipt. It is running, has failed, or is "
            "not an evaluation: `troth audit attempts` shows which.",
        )
    if audit.timestamper:
        await audit.timestamper.hurry(entries[-1].position)
    checkpoint, note = await audit.signer.checkpoint()
    envelope = None
    if verdict:
        report = await asyncio.to_thread(audit.blobs.get, verdict.data["report_fingerprint"])
        envelope = sealed_statement(
            verdict, report, checkpoint.origin, audit.signer.keyring.signers
        )
    async with audit.database.connection() as connection:
        proved = [
            ProvedEntry(
                entry=entry.raw.decode(),
                hashes=(await proofs.inclusion(connection, entry.position, checkpoint.size)).hashes,
            )
            for entry in entries
        ]
        consistency = (
            None if since is None else await proofs.consistency(connection, since, checkpoint.size)
        )
        positions = [entry.position for entry in entries]
        stamps = await timestamps.covering(connection, positions, checkpoint.size)
    return Receipt(
        schema_version=1 if verdict and not stamps else 2,
        report_id=id if verdict else None,
        subject=None if verdict else id,
        checkpoint=note,
        envelope=envelope,
        entries=proved,
        consistency=consistency,
        timestamps=stamps or None,
    )
