"""A ledger and a projection in memory, and given/when/then on top of them."""

import asyncio
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import chain

import pytest

from troth_backtest.context import PROJECTION as BACKTEST
from troth_contracts.errors import TrothError
from troth_contracts.events import decode
from troth_contracts.ledger import Appended, Conflict, Entry
from troth_evaluation.context import PROJECTION as EVALUATION
from troth_ledger.canonical import canonical
from troth_protocol_registry.context import PROJECTION as REGISTRY
from troth_runtime.commands import drafts_of
from troth_runtime.projection.batch import Batch, Cursor, Projection
from troth_runtime.projection.cache import parse_record
from troth_runtime.projection.read_model import ReadModel
from troth_verdict.context import PROJECTION as VERDICT

EPOCH = datetime(2026, 3, 1, tzinfo=UTC)
EVERYTHING = Projection(
    collection
    for projection in (REGISTRY, EVALUATION, BACKTEST, VERDICT)
    for collection in chain(*projection.by_kind.values())
)


def time_of(position):
    """The ledger's clock moves a second with each entry."""
    return EPOCH + timedelta(seconds=position)


class Ledger:
    """The audit service's rules: all or nothing, at the expected versions, each key once."""

    def __init__(self):
        self.entries, self.versions, self.keys = [], defaultdict(int), {}

    def append(self, drafts, expected):
        if not all(draft.idempotency_key in self.keys for draft in drafts) and any(
            self.versions[aggregate] != version for aggregate, version in expected.items()
        ):
            raise Conflict("conflict", "")
        return [self.keys.get(draft.idempotency_key) or self._add(draft) for draft in drafts]

    def _add(self, draft):
        position = len(self.entries) + 1
        self.versions[draft.aggregate] += 1
        copied = ("type", "topic", "subject", "actor", "aggregate", "idempotency_key")
        entry = Entry(
            **{name: getattr(draft, name) for name in copied},
            id=f"evt_{position}",
            source="test",
            time=time_of(position),
            aggregate_version=self.versions[draft.aggregate],
            sequence=str(position),
            prevhash=str(position - 1),
            schema_version=1,
            data=json.loads(canonical(draft.data)),
            position=position,
            hash=str(position),
        )
        self.entries.append(entry)
        self.keys[draft.idempotency_key] = Appended(position, entry.id, entry.time, False)
        return self.keys[draft.idempotency_key]

    def events(self):
        return [(entry, decode(entry.type, entry.data)) for entry in self.entries]


class Store:
    """Records as PostgreSQL keeps them: JSON, into which each batch's changes are merged."""

    def __init__(self):
        self.cursor, self.versions = Cursor(0, "0"), {}
        self.documents, self.records = {}, defaultdict(dict)

    def apply(self, entries):
        batch = Batch(EVERYTHING, self.cursor, entries)
        batch.evolve({(c, i): r for c, i in batch.needs if (r := self.records[c].get(i))})
        assert batch.stopped is None
        for (collection, id_), change in batch.changes.items():
            row = change.row(collection, id_)
            document = self.documents.setdefault((collection, id_), row["stamp"])
            document |= row["body"]
            self.records[collection][id_] = parse_record(collection, json.dumps(document))
        self.cursor = batch.end
        self.versions |= batch.versions


async def _at_once():
    pass


class Records(ReadModel):
    """`pause` is awaited before each query, which is where other writers get their turn."""

    def __init__(self, store, pause=_at_once, project="default"):
        super().__init__(None, project)
        self._store, self._pause = store, pause

    async def _version(self, aggregate):
        await self._pause()
        return self._store.versions.get(aggregate, 0)

    async def _fetch(self, collection, ids):
        await self._pause()
        held, versions = self._store.records[collection], self._store.versions
        return [(id_, held.get(id_), versions.get(id_, 0)) for id_ in ids]

    async def _select(self, collection, selection):
        await self._pause()
        wanted = {k: {v} if isinstance(v, str) else v for k, v in selection.filters.items()}
        rows = [
            (id_, record, self._store.versions.get(id_, 0))
            for id_, record in self._store.records[collection].items()
            if selection.after < record.position < selection.before
            and selection.project in (None, record.project)
            and all(getattr(record, key) in values for key, values in wanted.items())
        ]
        return (rows if selection.oldest_first else rows[::-1])[: selection.limit]


class Given:
    """`given(*events).when(decide, command, load).then(*events)`"""

    def __init__(self, *events, actor="author"):
        self.ledger, self.store = Ledger(), Store()
        self.also(*events, actor=actor)

    def also(self, *events, actor="author"):
        for event in events:
            self.append([event], actor, self.ledger.versions)
        return self

    def append(self, events, actor, read):
        self.ledger.append(*drafts_of(events, actor, read))
        self.store.apply(self.ledger.entries[self.store.cursor.position :])

    def record(self, collection, id_):
        return self.store.records[collection][id_]

    def when(self, decide, command, load):
        return _When(self, decide, command, load)


class _When:
    """The state is loaded at once, so events that are given afterwards race with the command."""

    def __init__(self, history, decide, command, load):
        records = Records(history.store)
        state = asyncio.run(load(records))
        self._history, self._actor, self._read = history, command.caller.subject, records.expected
        self._decide = lambda: list(decide(command, state))

    def then(self, *expected):
        """An expected event may be its class alone. Returns the events, which are appended."""
        events = self._decide()
        pairs = zip(events, expected, strict=False)
        assert [type(e) if isinstance(x, type) else e for e, x in pairs] == list(expected)
        assert len(events) == len(expected)
        self._history.append(events, self._actor, self._read)
        return events

    def refused(self, reason):
        with pytest.raises(TrothError) as caught:
            self._decide()
        assert caught.value.reason == reason


given = Given
