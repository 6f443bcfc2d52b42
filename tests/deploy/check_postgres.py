"""PostgreSQL 18 as providers hand it out, directly and behind PgBouncer."""

import asyncio
import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import asyncpg
import pytest
from sqlalchemy import text

from tests.deploy import surroundings
from tests.deploy.tools import tls_secret, write_files
from tests.integration.hosting.test_database_roles import ask
from troth_audit.database import Database
from troth_contracts.errors import PermissionDenied
from troth_contracts.topology import SERVICES
from troth_domain.scorers import MODELS
from troth_runtime.database import DATABASE_DOWN, Pool, open_engine
from troth_runtime.projection import store
from troth_runtime.projection.batch import Batch, Projection
from troth_runtime.projection.cache import RecordCache
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.projection.reader import Reader
from troth_runtime.settings import Settings
from troth_stack.process import LOOPBACK
from troth_stack.provision.migration import installed_services, migrate
from troth_stack.provision.roles import login_url, role_name
from troth_stack.provision.secret_folder import SecretFolder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, tls = tmp_path_factory.mktemp("postgres"), tls_secret([LOOPBACK])
    secrets = SecretFolder(folder / "secrets")
    secrets.generate()
    logins = {role_name("troth", name): secrets.read(f"postgres-{name}") for name in SERVICES}
    with ExitStack() as stack:
        postgres = stack.enter_context(surroundings.managed_postgres(folder, tls, "test"))
        pooler = surroundings.pgbouncer(folder, tls, postgres.port, logins | {"admin": "test"})
        direct, pooled = (
            f"postgresql://admin:test@{LOOPBACK}:{port}/troth"
            for port in (postgres.port, stack.enter_context(pooler))
        )
        asyncio.run(migrate(f"{direct}?connect_timeout=9", secrets, installed_services()))
        authority = write_files(folder / "tls", tls) / "ca.crt"
        yield SimpleNamespace(
            **vars(postgres), direct=direct, pooled=pooled, secrets=secrets, authority=authority
        )


def settings(server, url, service=None):
    url = login_url(url, service, server.secrets) if service else url
    return Settings(database_url=url, nats_url="nats://", blob_url="file:///")


@pytest.mark.parametrize("way", ["direct", "pooled"])
async def test_statements_and_settings_hold_on_whichever_backend(server, way):
    async def use(engine, number):
        for _ in range(20):
            async with engine.connect() as connection:
                query = text(f"SELECT CAST(:n AS int) + {number} FROM cursor, pg_sleep(0.001)")
                assert await connection.scalar(query, {"n": 1}) == number + 1

    async with open_engine(settings(server, getattr(server, way), "verdict"), "verdict") as engine:
        await asyncio.gather(*(use(engine, number) for number in range(6)))
    async with Database(settings(server, getattr(server, way), "audit"), 1) as ledger:
        shown = "SELECT current_setting('synchronous_commit'), current_setting('enable_seqscan')"
        assert tuple((await ledger.fetch(shown))[0]) == ("on", "off")


@pytest.mark.parametrize("way", ["direct", "pooled"])
async def test_a_projection_is_read_and_written_on_whichever_backend(server, way):
    async def use(number):
        for _ in range(10):
            reader = Reader(pool, cache := RecordCache())
            assert await ReadModel(reader).find(MODELS, f"mdl_{number}") is None
            assert await ReadModel(reader).list(MODELS, name={"a", "b"}) == []
            async with pool.connection() as connection:
                cursor = (await store.read_cursor(connection, cache))[0]
                await store.write(connection, cache, Batch(Projection([]), cursor, []))

    async with Pool(settings(server, getattr(server, way), "verdict"), "verdict", 4) as pool:
        await asyncio.gather(*map(use, range(6)))


async def test_behind_a_pooler_a_role_without_the_settings_is_not_used(server, caplog):
    async with open_engine(settings(server, server.pooled), "verdict") as engine:
        with pytest.raises(DATABASE_DOWN):
            await engine.connect()
    assert "search_path = verdict" in caplog.text


async def test_the_guard_learns_of_a_server_that_was_replaced_behind_the_pooler(server):
    async def made_after_pinning():
        async with ledger.one_backend(connection):
            return ledger.connections_made

    async with (
        Database(settings(server, server.pooled, "audit"), 1) as ledger,
        ledger.connection() as connection,
    ):
        before = [await made_after_pinning() for _ in range(20)][-1]
        assert await made_after_pinning() == before
        server.process.start()
        assert await made_after_pinning() == before + 1


async def test_the_systems_authorities_are_trusted_and_no_other(server, monkeypatch):
    given = settings(server, f"{server.direct}?sslrootcert=system&keepalives=1", "verdict")
    async with open_engine(given, "verdict") as engine:
        with pytest.raises(ssl.SSLCertVerificationError):
            await engine.connect()
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
    async with open_engine(given, "verdict") as engine, engine.connect() as connection:
        assert await connection.scalar(text("SELECT position FROM cursor")) == 0


async def test_a_second_administrator_can_migrate(server):
    def url(role):
        return f"postgresql://{role}:test@{LOOPBACK}:{server.port}/shared"

    for statement in (
        "CREATE ROLE operators",
        "CREATE DATABASE shared OWNER operators",
        "CREATE ROLE first LOGIN CREATEROLE PASSWORD 'test' IN ROLE operators",
        "CREATE ROLE second LOGIN CREATEROLE PASSWORD 'test' IN ROLE operators",
        "CREATE ROLE heir LOGIN CREATEROLE PASSWORD 'test'",
    ):
        await ask(server.root_url, statement)
    for role in ("first", "second", "first"):
        await migrate(url(role), server.secrets, installed_services())
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        await ask(login_url(url("first"), "audit", server.secrets), "SET ROLE shared_owner")

    # One who is given the database later is told the very statement that is missing.
    await ask(server.root_url, "ALTER DATABASE shared OWNER TO heir")
    with pytest.raises(PermissionDenied, match="Another administrator") as refusal:
        await migrate(url("heir"), server.secrets, installed_services())
    await ask(url("first"), refusal.value.detail.partition("have it run: ")[2])
    await migrate(url("heir"), server.secrets, installed_services())
