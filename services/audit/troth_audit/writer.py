"""Group commit: whatever arrives during one commit goes into the next, in two round trips."""

import asyncio
import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import asyncpg

from troth_audit import clock, rows, tree
from troth_audit.admission import Append
from troth_audit.database import Connection, Database
from troth_audit.guard import Guard
from troth_audit.sequencing import LedgerState, Outcome, sequence
from troth_contracts.errors import Unavailable
from troth_ledger.chain import Head

_TRIES = 50

# One statement, so one snapshot: if the insert then finds the next position free, nothing has been
# written since, and these keys and versions still hold. PostgreSQL plans anew each time if it can
# see that an array is short, so subqueries hide the arrays.
_LOOK_UP = """
SELECT (SELECT (position, tower) FROM ledger ORDER BY position DESC LIMIT 1),
       (SELECT tower FROM ledger WHERE position = $1),
       ARRAY(SELECT (id, position, time) FROM ledger WHERE id = ANY((SELECT $2::text[])::text[])),
       ARRAY(SELECT (SELECT coalesce(max(aggregate_version), 0) FROM ledger WHERE aggregate = name)
             FROM unnest((SELECT $3::text[])) WITH ORDINALITY AS asked (name, n) ORDER BY n),
       clock_timestamp()
"""


class Writer:
    def __init__(
        self, database: Database, guard: Guard, committed: Callable[[list[rows.Row]], None]
    ) -> None:
        self._database = database
        self._guard = guard
        self._committed = committed
        self._head = Head()

    async def commit(self, batch: Sequence[Append], *, guarded: bool = True) -> list[Outcome]:
        """Each append's outcome, once durable. `Unavailable` leaves the outcome unknown."""
        async with self._database.connection() as connection:
            for tried in range(_TRIES):
                try:
                    async with self._database.one_backend(connection):
                        state, in_database = await self._look_up(connection, batch)
                        if guarded:
                            await self._guard.require()
                        now, reset = clock.reading(state.head, datetime.now(UTC), in_database)
                        written, outcomes = sequence(state, [*reset, *batch], now)
                        del outcomes[: len(reset)]
                        if not written:
                            break
                        await rows.insert(connection, written)
                except (asyncpg.UniqueViolationError, asyncpg.DeadlockDetectedError):
                    # Another replica extended the head first.
                    await asyncio.sleep(random.uniform(0, 0.001 * tried))
                    continue
                self._head = state.head
                self._guard.last_commit = (state.head.position, state.head.hash)
                self._guard.standby.holds(state.head.position)
                self._committed(written)
                return outcomes
            else:
                raise Unavailable(
                    "ledger_contended", "Other replicas keep the ledger busy. Try again."
                )
        await self._guard.standby.wait_for(state.head.position, state.head.hash)
        return outcomes

    async def _look_up(
        self, connection: Connection, batch: Sequence[Append]
    ) -> tuple[LedgerState, datetime]:
        ids = [id for append in batch for id in append.ids]
        written = {draft.aggregate for append in batch for draft in append.drafts}
        aggregates = list(written.union(*(append.expected for append in batch)))
        committed, committed_hash = self._guard.last_commit
        last, committed_tower, known, versions, now = await connection.fetchrow(
            _LOOK_UP, committed, ids, aggregates
        )
        if tree.entry_hash(committed_tower) != committed_hash:
            self._guard.invalidate()
        position, tower = last or (0, None)
        if tree.entry_hash(tower) != self._head.hash:
            self._head = await tree.head_at(connection, position)
        state = LedgerState(
            self._head.copy(),
            dict(zip(aggregates, versions, strict=True)),
            {id: (position, time) for id, position, time in known},
        )
        return state, now
