"""The audit service: the ledger's one writer, its relay, its signer and its projections."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import httpx

from troth_audit.console import site
from troth_audit.context import AuditContext, CommitSignal
from troth_audit.database import Database
from troth_audit.guard import Guard
from troth_audit.kept_checkpoint import KeptCheckpoint
from troth_audit.ledger_server import LedgerServer
from troth_audit.projects import Projects
from troth_audit.relay import Relay
from troth_audit.routes import export, projections, proofs, receipts, restoring
from troth_audit.rows import Row
from troth_audit.scanning import PAUSE_SECONDS, Scanner
from troth_audit.signing import CheckpointSigner
from troth_audit.stream import Stream
from troth_audit.timestamping import Timestamper
from troth_audit.writer import Writer
from troth_contracts.errors import FailedPrecondition, TrothError
from troth_runtime import bus
from troth_runtime.blobs import Blobs
from troth_runtime.cancelling import cancel_all
from troth_runtime.service import Service
from troth_runtime.settings import Settings
from troth_runtime.telemetry import metrics

_READERS = 2
_WITNESS_SECONDS = 1.0
_TIMESTAMP_POLL_SECONDS = 0.25
_DRAIN_SECONDS = 3.0


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[AuditContext]:
    if settings.signing_key_file is None:
        raise FailedPrecondition(
            "signing_key_missing",
            "Set TROTH_SIGNING_KEY_FILE. `troth audit key new FILE` makes the file.",
        )
    async with (
        bus.connect(settings, "audit") as nats,
        # The writer, the readers, the relay and the signer may all wait for the guard's check.
        Database(settings, _READERS + 4) as ledger,
        Database(
            settings, 4, statement_timeout="20s", plan_cache_mode="force_custom_plan"
        ) as for_http,
        AsyncExitStack() as optional,
    ):
        blobs, commits = Blobs(settings.blob_url), CommitSignal()
        stream = Stream(nats, settings.stream_replicas, settings.subscribers)
        kept = KeptCheckpoint(blobs.store)
        guard = Guard(ledger, stream, kept)
        signer = CheckpointSigner(ledger, guard, kept, settings.signing_key_file)
        relay = Relay(ledger, stream, guard)

        metrics.LEDGER_HEAD.labels("audit").set_function(lambda: relay.head)
        metrics.RELAY_POSITION.labels("audit").set_function(lambda: relay.published)

        def committed(rows: list[Row]) -> None:
            relay.committed(rows)
            commits.announce()

        async def witness() -> None:
            await guard.check()
            await signer.keep()
            signer.reload_keys()

        writer = Writer(ledger, guard, committed)
        server = LedgerServer(nats, ledger, guard, writer)
        projects = Projects(for_http)
        scanner = Scanner(for_http, settings.scan_share)
        metrics.LEDGER_DAMAGED.labels("audit").set_function(scanner.is_damaged)
        audit = AuditContext(
            settings,
            for_http,
            projects,
            guard,
            signer,
            writer,
            relay,
            stream,
            blobs,
            commits,
            scanner,
            nats,
        )
        loops = [
            audit.repeat("writer", server.commit_appends),
            *(audit.repeat("reader", server.serve_reads) for _ in range(_READERS)),
            audit.repeat("relay", relay.sweep),
            audit.repeat("witness", witness, _WITNESS_SECONDS),
            audit.repeat("scan", scanner.scan, PAUSE_SECONDS),
        ]
        if url := settings.timestamp_url:
            http = await optional.enter_async_context(httpx.AsyncClient(timeout=None))
            audit.timestamper = stamper = Timestamper(
                for_http, signer, http, url.get_secret_value(), settings.timestamp_seconds
            )
            metrics.TIMESTAMP_WAITING_SECONDS.labels("audit").set_function(stamper.waiting_seconds)
            loops.append(audit.repeat("timestamper", stamper.keep_up, _TIMESTAMP_POLL_SECONDS))
        tasks = [asyncio.create_task(task) for task in loops]
        try:
            await server.open()
            yield audit
        finally:
            # Nothing is lost if this is cut short: senders retry, and the next start relays.
            with suppress(TrothError, TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await server.close()
                    await relay.flush()
                    await witness()
            await cancel_all(tasks)


service = Service(
    name="audit",
    routers=[
        *(area.router for area in (projections, export, proofs, receipts, restoring)),
        *site.routers,
    ],
    migrations=(Path(__file__).parent / "migrations",),
    start=start,
)
