"""A network can lose a pool's connections and tell neither end."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

import pytest
from sqlalchemy import text

from tests.chaos.installation import through
from tests.chaos.network import network
from troth_audit import database as audit_database
from troth_contracts.errors import Unavailable
from troth_runtime import database, postgres


@pytest.fixture
def link(servers):
    with network() as link:
        yield link(lambda: urlsplit(servers.database_url("admin")).port)


async def test_one_timeout_replaces_every_connection_of_a_service(servers, link, monkeypatch):
    monkeypatch.setattr(database, "connect", partial(postgres.connect, command_timeout=1))
    url = through(link, servers.database_url("verdict"))

    async def query():
        async with engine.connect() as connection:
            return await connection.scalar(text("SELECT 1"))

    settings = servers.settings("verdict", database_url=url)
    async with database.open_engine(settings, "verdict") as engine:
        await asyncio.gather(query(), query())
        link.abandon()
        with pytest.raises(TimeoutError):
            await query()
        assert await query() == 1


async def test_one_timeout_replaces_every_connection_to_the_ledger(servers, link, monkeypatch):
    monkeypatch.setattr(audit_database, "connect", partial(postgres.connect, command_timeout=1))
    settings = servers.settings("audit", database_url=through(link, servers.database_url("audit")))
    async with audit_database.Database(settings, 2) as pool:
        await asyncio.gather(pool.fetch("SELECT 1"), pool.fetch("SELECT 1"))
        link.abandon()
        with pytest.raises(Unavailable):
            await pool.fetch("SELECT 1")
        assert await pool.fetch("SELECT 1")


async def test_a_direct_connection_needs_no_transaction_to_hold_its_backend(servers):
    async with (
        audit_database.Database(servers.settings("audit"), 1) as pool,
        pool.connection() as connection,
        pool.one_backend(connection),
    ):
        assert not connection.is_in_transaction()
