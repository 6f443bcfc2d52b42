from contextlib import AsyncExitStack

import pytest

from tests.integration.audit.ledger import Bench
from tests.stack import fresh_servers_in


@pytest.fixture(scope="package")
def ledger_servers(tmp_path_factory):
    with fresh_servers_in(tmp_path_factory.mktemp("ledger")) as servers:
        yield servers


@pytest.fixture
async def bench(ledger_servers):
    """An empty ledger, with no replica running."""
    async with AsyncExitStack() as stack:
        bench = Bench(ledger_servers, stack)
        await bench.roll_back_to(0)
        await bench.lose_stream()
        bench.lose_kept_checkpoint()
        yield bench


@pytest.fixture
async def replica(bench):
    return await bench.replica()


@pytest.fixture
async def client(bench, replica):
    return await bench.client()
