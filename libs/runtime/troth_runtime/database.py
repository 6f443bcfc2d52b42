"""A service's connections to PostgreSQL, confined to its own schema."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import asyncpg
import msgspec
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from troth_contracts.errors import FailedPrecondition, TrothError, Unavailable
from troth_runtime.postgres import (
    Connection,
    borrowed,
    connect,
    connect_arguments,
    new_pool,
    session_settings,
)
from troth_runtime.settings import Settings


class QueryFailed(Exception):
    """PostgreSQL refused or failed a statement on a `Pool`."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.sqlstate = getattr(error, "sqlstate", None)


DATABASE_DOWN = (
    QueryFailed,
    OSError,
    exc.TimeoutError,
    exc.DBAPIError,
    asyncpg.InterfaceError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.UndefinedTableError,
    asyncpg.UndefinedColumnError,
)
"""What a query raises when PostgreSQL is away, stalled, full or not yet migrated.

Repeating it later is safe.
"""


_NOT_MIGRATED = {"3F000", "42P01", "42703", "42883", "42501"}
"""The SQLSTATEs of a missing schema, table, column or function, and of a missing grant."""


def storage_error(error: BaseException) -> TrothError:
    """What a caller is told of a failed query. Only an outage is worth trying again."""
    if getattr(getattr(error, "orig", error), "sqlstate", None) in _NOT_MIGRATED:
        return FailedPrecondition(
            "database_not_migrated",
            "The database lacks a table, a column or a grant that this release of Troth needs. "
            "Ask an operator to run `troth migrate`, and to run that release on every replica.",
        )
    return Unavailable("storage_unavailable", "Storage did not answer. Try again.")


class Pool:
    """Bare asyncpg connections, for the statements of every request. SQLAlchemy's engine would
    double their cost."""

    def __init__(self, settings: Settings, service: str, size: int) -> None:
        arguments = connect_arguments(settings.database_url.get_secret_value())
        self._pool = new_pool(lambda: connect(arguments, session_settings(service)), size)

    async def __aenter__(self) -> "Pool":
        await self._pool
        return self

    async def __aexit__(self, *error: object) -> None:
        self._pool.terminate()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            async with borrowed(self._pool) as connection:
                yield connection
        except (asyncpg.PostgresError, asyncpg.InternalClientError) as error:
            raise QueryFailed(error) from error

    async def fetch(self, query: str, *arguments: object) -> list[Any]:
        async with self.connection() as connection:
            rows: list[Any] = await connection.fetch(query, *arguments)
        return rows


@asynccontextmanager
async def open_engine(
    settings: Settings, service: str, size: int = 6, /, **tuning: str
) -> AsyncIterator[AsyncEngine]:
    """An engine on which each statement commits by itself, in one round trip.

    `tuning` gives settings of the session, which do not hold behind a pooler.
    """
    arguments = connect_arguments(settings.database_url.get_secret_value())
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: connect(arguments, session_settings(service) | tuning),
        isolation_level="AUTOCOMMIT",
        skip_autocommit_rollback=True,
        pool_size=size,
        max_overflow=0,
        pool_timeout=5,
        hide_parameters=True,
        json_serializer=lambda value: msgspec.json.encode(value).decode(),
        json_deserializer=msgspec.json.decode,
    )
    event.listen(engine.sync_engine, "handle_error", _drop_the_pool_on_timeout)
    try:
        yield engine
    finally:
        await engine.dispose()


def _drop_the_pool_on_timeout(context: ExceptionContext) -> None:
    """A network that has lost one connection has likely lost all, and each would take a timeout."""
    if isinstance(context.original_exception, TimeoutError):
        context.invalidate_pool_on_disconnect = True
