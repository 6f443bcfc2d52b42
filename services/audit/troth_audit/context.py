"""The audit service's parts, as its routes see them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from nats.aio.client import Client

from troth_audit import tree
from troth_audit.database import Database
from troth_audit.guard import Guard
from troth_audit.projects import Projects
from troth_audit.queries import Queries
from troth_audit.relay import Relay
from troth_audit.scanning import Scanner
from troth_audit.signing import CheckpointSigner
from troth_audit.stream import Stream
from troth_audit.timestamping import Timestamper
from troth_audit.writer import Writer
from troth_contracts.errors import TrothError, Unavailable
from troth_runtime.blobs import Blobs
from troth_runtime.http.routing import running
from troth_runtime.settings import Settings

log = logging.getLogger(__name__)


class CommitSignal:
    """Wakes those who wait for the ledger to grow."""

    def __init__(self) -> None:
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        """Another replica's commit is not announced here, so no wait is long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, 0.25)):
                await self._next.wait()


@dataclass
class AuditContext:
    """The service context: the running parts that routes use."""

    settings: Settings
    database: Database
    """For HTTP alone, so that no query or export can hold up an append."""
    projects: Projects
    guard: Guard
    signer: CheckpointSigner
    writer: Writer
    relay: Relay
    stream: Stream
    blobs: Blobs
    commits: CommitSignal
    scanner: Scanner
    nats: Client
    timestamper: Timestamper | None = None
    restoring: asyncio.Lock = field(default_factory=asyncio.Lock)
    faults: dict[str, str] = field(default_factory=dict)
    """Why each background task last failed, until it next succeeds."""

    async def head(self) -> int:
        async with self.database.connection() as connection:
            return await tree.size(connection)

    async def check_ready(self) -> None:
        """A ledger that is behind stays ready: its routes are how an operator restores it."""
        await self.head()
        if not self.relay.delivering and not self.guard.alarm:
            fault = self.faults.get("relay", "starting")
            raise Unavailable("relay_stopped", f"Events are not being delivered: {fault}.")

    async def repeat(
        self, task: str, step: Callable[[], Awaitable[None]], pause: float = 0
    ) -> None:
        while True:
            try:
                await step()
            except Exception as error:
                expected = isinstance(error, TrothError)
                fault = error.reason if isinstance(error, TrothError) else type(error).__name__
                if self.faults.get(task) != fault:
                    log.warning("The %s is held up: %s", task, fault, exc_info=not expected)
                self.faults[task] = fault
                await asyncio.sleep(0.2)
            else:
                self.faults.pop(task, None)
            if pause:
                await asyncio.sleep(pause)


CurrentAudit = Annotated[AuditContext, running("audit")]


async def _callers_queries(request: Request, audit: CurrentAudit) -> Queries:
    await audit.projects.require(project := request.state.caller.project)
    return Queries(audit.database, project)


CurrentQueries = Annotated[Queries, Depends(_callers_queries)]
"""The only way for a route or a page to query entries, so each sees the caller's project alone."""
