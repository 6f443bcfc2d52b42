"""Connecting to PostgreSQL from a libpq URL, directly or through a pooler such as PgBouncer."""

import logging
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import asyncpg

from troth_contracts.errors import InvalidArgument
from troth_contracts.topology import schema_name

log = logging.getLogger(__name__)

Connection = Any
"""asyncpg has no types."""

_LEDGER_SESSION = {
    "synchronous_commit": "on",
    "idle_in_transaction_session_timeout": "10s",
    # Plans are cached. One made while the ledger was empty would scan it for ever after.
    "enable_seqscan": "off",
    # Before a table is analysed, a page would be found by reading and sorting every row.
    "enable_bitmapscan": "off",
    "jit": "off",
    # Starting workers takes longer than any of these queries.
    "max_parallel_workers_per_gather": "0",
}

# libpq's own parameters that asyncpg lacks. It would send them to the server, which refuses them.
_TUNING = ("keepalives", "tcp_user_timeout", "fallback_application_name", "load_balance_hosts")
_SAFEGUARDS = ("channel_binding", "gssencmode")


def session_settings(service: str) -> dict[str, str]:
    """A pooler keeps no client's session, so `troth migrate` also puts these on the role."""
    own = _LEDGER_SESSION if service == "audit" else {"idle_in_transaction_session_timeout": "60s"}
    return {"search_path": schema_name(service), **own}


class PooledConnection(asyncpg.Connection):  # type: ignore[misc]
    """Each of its transactions may reach another backend, which knows no statement by name."""

    async def prepare(self, query: str, **options: Any) -> Any:
        return await super().prepare(query, **options | {"name": ""})


def connect_arguments(url: str) -> dict[str, Any]:
    """What makes `asyncpg.connect` read `url` as libpq would."""
    address, _, text = url.partition("?")
    query = {name: value for name, value in parse_qsl(text) if not name.startswith(_TUNING)}
    for name in _SAFEGUARDS:
        if query.pop(name, "") == "require":
            raise _invalid(f"Troth cannot honour {name}=require. Use sslmode=verify-full instead")
    seconds = query.pop("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", "5"))
    if not seconds.removeprefix("-").isdecimal():
        raise _invalid("connect_timeout is a whole number of seconds")
    arguments: dict[str, Any] = {"timeout": int(seconds) if int(seconds) > 0 else None}

    def given(name: str) -> str | None:
        return query.get(name, os.environ.get(f"PG{name.upper()}"))

    if given("sslrootcert") == "system":
        if given("sslmode") not in (None, "verify-full"):
            raise _invalid("sslrootcert=system needs sslmode=verify-full")
        arguments["ssl"] = context = ssl.create_default_context()
        if certificate := given("sslcert"):
            context.load_cert_chain(certificate, given("sslkey"), query.get("sslpassword"))
    return arguments | {"dsn": f"{address}?{urlencode(query)}"}


async def connect(
    arguments: Mapping[str, Any], session: Mapping[str, str], command_timeout: float | None = 30
) -> Any:
    """A connection on which `session` holds. Behind a pooler it is a `PooledConnection`, and has
    its role's settings instead."""
    connection = await asyncpg.connect(**arguments, command_timeout=command_timeout)
    try:
        # A pooler makes up the process id that it tells a client. No statement is prepared here.
        setting = ", ".join(f"set_config('{k}', '{v}', false)" for k, v in session.items())
        direct = f"pg_backend_pid() = {connection.get_server_pid()}"
        if await connection.execute(f"SELECT {setting} WHERE {direct}") == "SELECT 1":
            return connection
        await connection.close()
        connection = await asyncpg.connect(
            **arguments,
            command_timeout=command_timeout,
            statement_cache_size=0,
            connection_class=PooledConnection,
        )
        for name, value in session.items():
            essential = name == "search_path" or (name, value) == ("synchronous_commit", "on")
            if essential and await connection.fetchval("SELECT current_setting($1)", name) != value:
                log.error(
                    "Behind a pooler, the database role needs %s = %s. Log in as the service's "
                    "own role, run `troth migrate`, and have the pooler reconnect.",
                    name,
                    value,
                )
                raise asyncpg.InterfaceError(f"the role's {name} is wrong")
    except BaseException:
        connection.terminate()
        raise
    return connection


def new_pool(
    make: Callable[[], Awaitable[Connection]],
    size: int,
    init: Callable[[Connection], Awaitable[None]] | None = None,
) -> Any:
    """A pool of bare asyncpg connections, to be awaited. Each is made when first needed."""
    return asyncpg.create_pool(
        connect=lambda *_, **__: make(),
        min_size=0,
        max_size=size,
        max_queries=2**62,
        max_inactive_connection_lifetime=0,
        init=init,
        reset=_keep_session,
    )


@asynccontextmanager
async def borrowed(pool: Any) -> AsyncIterator[Connection]:
    async with pool.acquire(timeout=5) as connection:
        try:
            yield connection
        except TimeoutError:
            # The network has likely lost the others too, and each would take a timeout.
            await pool.expire_connections()
            raise


async def _keep_session(connection: Connection) -> None:
    """Nothing here changes a session, so the pool's round trip to reset it is saved."""


def _invalid(problem: str) -> InvalidArgument:
    return InvalidArgument("invalid_setting", f"TROTH_DATABASE_URL: {problem}.")
