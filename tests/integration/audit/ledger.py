"""The audit service inside the test's own process, on real servers."""

import asyncio
import itertools
import shutil
import time
from contextlib import AsyncExitStack, suppress

import asyncpg
import httpx
from nats.js.errors import NotFoundError

from troth_audit.wiring import service
from troth_contracts.ledger import Draft
from troth_contracts.topology import STREAM
from troth_runtime import bus
from troth_runtime.http.app import create_app
from troth_runtime.ledger_client import LedgerClient

_keys = itertools.count()


def draft(kind="label.declared", subject="lbl_" + "0" * 32, data=None, **changes):
    fields = {
        "type": f"troth.{kind}.v1",
        "topic": f"troth.events.{kind}.{subject}",
        "subject": subject,
        "aggregate": subject,
        "idempotency_key": f"key-{next(_keys)}",
        "actor": "tester",
        "data": data or {},
    }
    return Draft(**fields | changes)


async def soon(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := await check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.02)
    return value


class Replica:
    def __init__(self, servers, **settings):
        self._app = create_app([(service, servers.settings("audit", **settings))])
        self._tokens = servers.tokens
        self._stack = AsyncExitStack()

    async def start(self):
        await self._stack.enter_async_context(self._app.router.lifespan_context(self._app))
        self.audit = self._app.state.running["audit"]
        return self

    async def stop(self):
        await self._stack.aclose()

    async def request(self, method, path, role="admin", **options):
        headers = {"Authorization": f"Bearer {self._tokens[role]}"}
        transport = httpx.ASGITransport(self._app)
        async with httpx.AsyncClient(transport=transport, base_url="http://audit") as http:
            return await http.request(method, f"/v1/audit/{path}", headers=headers, **options)

    async def get(self, path, **params):
        return await self.request("GET", path, "reader", params=params)


class Bench:
    """Replicas, clients, and an owner's powers over the database and the stream."""

    def __init__(self, servers, stack):
        self.servers, self._stack = servers, stack

    async def replica(self, **settings):
        replica = Replica(self.servers, **settings)
        self._stack.push_async_callback(replica.stop)
        return await replica.start()

    async def nats(self, user):
        return await self._stack.enter_async_context(bus.connect(self.servers.settings(user), user))

    async def client(self, user="protocol-registry", **options):
        return LedgerClient(await self.nats(user), user, **options)

    async def sql(self, query, *arguments, holder="admin"):
        connection = await asyncpg.connect(self.servers.database_url(holder))
        try:
            return await connection.fetch(query, *arguments)
        finally:
            await connection.close()

    async def roll_back_to(self, position):
        """What restoring an older backup does to the tables."""
        await self.sql(
            "WITH gone AS (DELETE FROM audit.mentions WHERE position > $1), "
            "unnamed AS (DELETE FROM audit.names WHERE position > $1) "
            "DELETE FROM audit.ledger WHERE position > $1",
            position,
        )

    async def lose_stream(self):
        with suppress(NotFoundError):
            await (await self.nats("audit")).jsm().delete_stream(STREAM)

    def lose_kept_checkpoint(self):
        shutil.rmtree(self.servers.blobs / "checkpoints", ignore_errors=True)

    async def streamed(self, count):
        """The stream's messages, once it holds `count`."""
        manager = (await self.nats("audit")).jsm()

        async def full():
            with suppress(NotFoundError):
                return (await manager.stream_info(STREAM)).state.last_seq >= count

        await soon(full)
        last = (await manager.stream_info(STREAM)).state.last_seq
        return await asyncio.gather(*(manager.get_msg(STREAM, n + 1) for n in range(last)))
