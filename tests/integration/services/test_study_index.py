"""The index of a study's rows, against real PostgreSQL, as replicas and restores leave it."""

import asyncio
from types import SimpleNamespace
from uuid import uuid4

import pytest

from tests.e2e import live
from tests.unit.domain import commands as the
from tests.unit.domain.memory import Records, given
from troth_contracts.errors import FailedPrecondition
from troth_contracts.studies import PredictionsRequest
from troth_domain import protocols, studies
from troth_domain.studies import BATCHES, STUDIES, StartState
from troth_protocol_registry.studies.index import Head
from troth_protocol_registry.studies.loading import level_index, load_work
from troth_runtime.blobs import Blobs
from troth_runtime.database import open_engine

NAME = "protocol-registry"


class Registry:
    """One study on a ledger in memory. Studies of one name share an index."""

    def __init__(self, servers, folder, name):
        self.settings, self.file, self.key = servers.settings(NAME), folder / "day.csv", b"k" * 16
        declaration = the.declare_study()
        [declared] = protocols.declare(declaration, None)
        self.history = given(the.LABEL, the.CURRENT, declared)
        protocol = self.history.record(protocols.PROTOCOLS, declared.protocol_id)
        command = the.start_study(declaration, name)
        self.history.also(*studies.start(command, StartState(protocol, {"": the.CHURNED}, None)))
        self.study_id = command.study_id

    def work(self):
        async def levelled():
            async with open_engine(self.settings, NAME) as engine:
                runtime = SimpleNamespace(
                    settings=self.settings,
                    name=NAME,
                    blobs=Blobs(self.settings.blob_url),
                    engine=engine,
                    records=lambda: Records(self.history.store),
                )
                study = self.history.record(STUDIES, self.study_id)
                work = await load_work(runtime, self.key, runtime.records(), study)
                await level_index(runtime, SimpleNamespace(run=asyncio.to_thread), work)
                return work

        return asyncio.run(levelled())

    def send(self, rows):
        live.predictions(rows).write_csv(self.file)
        checked = self.work().predictions(self.file, PredictionsRequest(entity="customer"), True)
        self.history.also(*filter(None, [checked.event]))
        return checked.counts["added"], checked.counts["repeated"]


def test_it_follows_the_ledger_through_a_rival_a_new_key_and_a_lost_tail(servers, tmp_path):
    name, rows = uuid4().hex, live.population(60)
    registry = Registry(servers, tmp_path, name)
    assert registry.send(rows[:20]) == (20, 0)
    # A replica that was behind indexes the same batch again.
    registry.work().index(Head(), list(registry.history.store.records[BATCHES].values()))
    assert registry.send(rows[:40]) == (20, 20)
    registry.key = b"another key, as long"
    assert registry.send(rows[:50]) == (10, 40)
    with pytest.raises(FailedPrecondition, match="predictions_already_sealed"):
        registry.send(rows[45:46].with_columns(gbdt=0.25))

    restored = Registry(servers, tmp_path, name)
    restored.key = registry.key
    for part in rows[57:].iter_slices(1):
        assert restored.send(part) == (1, 0)
    assert restored.send(rows) == (57, 3)
