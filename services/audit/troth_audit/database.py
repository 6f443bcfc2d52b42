"""Pools of bare asyncpg connections: SQLAlchemy's engine would double the cost of an append."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import asyncpg

from troth_contracts.errors import Unavailable
from troth_runtime.database import DATABASE_DOWN
from troth_runtime.postgres import (
    PooledConnection,
    borrowed,
    connect,
    connect_arguments,
    new_pool,
    session_settings,
)
from troth_runtime.settings import Settings

Connection = Any

_BACKEND = "SELECT (pg_backend_pid(), pg_postmaster_start_time())"
_BACKENDS_REMEMBERED = 1000
_AWAY = (*DATABASE_DOWN, asyncpg.ReadOnlySQLTransactionError, asyncpg.InternalClientError)


class Database:
    """A connection pool for the whole ledger. What a caller is shown goes through `Queries`."""

    def __init__(self, settings: Settings, size: int, **session: str) -> None:
        self.connections_made = 0
        """A new connection may have reached another server, or a restored one."""
        self._pooled = False
        self._backends: set[object] = set()
        arguments = connect_arguments(settings.database_url.get_secret_value())
        session = session_settings("audit") | session
        self._pool = new_pool(lambda: connect(arguments, session), size, self._count)

    async def __aenter__(self) -> "Database":
        await self._pool
        return self

    async def __aexit__(self, *error: object) -> None:
        self._pool.terminate()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            async with borrowed(self._pool) as connection:
                yield connection
        except _AWAY as error:
            raise Unavailable(
                "database_unreachable", "The ledger's database does not answer. Try again shortly."
            ) from error

    @asynccontextmanager
    async def one_backend(self, connection: Connection) -> AsyncIterator[None]:
        """A pooler keeps a client's connection open while the server is replaced. So there, hold
        one backend in a transaction, and count one not seen before as a connection made."""
        if not self._pooled:
            yield
            return
        async with connection.transaction(isolation="read_committed"):
            backend = await connection.fetchval(_BACKEND)
            if backend not in self._backends:
                if len(self._backends) >= _BACKENDS_REMEMBERED:
                    self._backends.clear()
                self._backends.add(backend)
                self.connections_made += 1
            yield

    async def fetch(self, query: str, *arguments: object) -> list[Any]:
        async with self.connection() as connection:
            rows: list[Any] = await connection.fetch(query, *arguments)
        return rows

    async def fetch_by_index(self, query: str, *arguments: object) -> list[Any]:
        """For a query whose ORDER BY is that of the index which should serve it.

        On a growing ledger the statistics lag, so the planner takes the newest positions to be few.
        It would read them all and sort them. The settings are local, so they hold behind a pooler.
        """
        async with self.connection() as connection, connection.transaction():
            await connection.execute("SET LOCAL enable_sort = off; SET LOCAL jit = off")
            rows: list[Any] = await connection.fetch(query, *arguments)
        return rows

    async def _count(self, connection: Connection) -> None:
        self.connections_made += 1
        # To `isinstance`, asyncpg's metaclass makes any connection one of every subclass.
        self._pooled |= type(connection) is PooledConnection
