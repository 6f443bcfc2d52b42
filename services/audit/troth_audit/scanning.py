"""The background scan of the whole ledger and its indexes.

A page proves the rows that it shows. This finds the row that a list no longer shows. The guard
holds the stored hashes to the kept checkpoint, and this holds all the rest to those hashes.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial

from troth_audit import pages, tree
from troth_audit.checked_rows import StoredRow, damage_in
from troth_audit.database import Database
from troth_audit.names import lexemes_of
from troth_audit.rows import mentioned_ids
from troth_audit.tables import LAUNCHES, type_range
from troth_contracts.audit import Damage
from troth_contracts.errors import DataLoss
from troth_ledger.merkle import HASH_BYTES

log = logging.getLogger(__name__)

PAUSE_SECONDS = 10
"""Between two passes."""
_ROWS = 250
_MENTIONS = 1000


def _of_kind(kind: str, column: str = "type") -> str:
    low, high = type_range(kind)
    return f"({column} > '{low}' AND {column} < '{high}')"


def _next_is_own(matches: str, order: str) -> str:
    """The index's first row from this position on. Sorting as the lists do leaves the planner no
    other index, so this sees what they see."""
    found = f"SELECT position FROM ledger WHERE {matches} AND position >= own.position"
    return f"({found} ORDER BY {order}, position LIMIT 1)"


def _by_field(name: str, kind: str) -> str:
    value = f"left(convert_from(own.body, 'UTF8')::jsonb -> 'data' ->> '{name}', 200)"
    field = f"""data_field(body, '{name}') COLLATE "C" """
    # With an equality, the index by type could give the same order.
    matches = f"{kind} AND {field} BETWEEN {value} AND {value} AND {_IN_PROJECT}"
    applies = f"{kind.replace('type', 'own.type')} AND {value} IS NOT NULL"
    return _only_if(applies, _next_is_own(matches, f"{field}, {_SCOPE}"))


def _only_if(applies: str, probe: str) -> str:
    return f"CASE WHEN {applies} THEN {probe} ELSE own.position END"


_SCOPE = "project || ''"
_IN_PROJECT = f"{_SCOPE} BETWEEN own.project AND own.project"
_IS_LAUNCH = f"({' OR '.join(map(_of_kind, LAUNCHES))})"
_PROBES = {
    "id": "(SELECT position FROM ledger WHERE id = own.id LIMIT 1)",
    "aggregate": """(SELECT position FROM ledger WHERE aggregate = own.aggregate
                     AND aggregate_version = own.aggregate_version LIMIT 1)""",
    "time": "(SELECT position FROM ledger WHERE time = own.time AND position + 0 = own.position)",
    "subject": _next_is_own("subject BETWEEN own.subject AND own.subject", "subject"),
    "project": _next_is_own("project BETWEEN own.project AND own.project", "project"),
    "type": _next_is_own(f"type = own.type AND {_IN_PROJECT}", _SCOPE),
    "actor": _next_is_own(f"actor = own.actor AND {_IN_PROJECT}", _SCOPE),
    "launch": _only_if(
        _IS_LAUNCH.replace("type", "own.type"),
        _next_is_own(f"{_IS_LAUNCH} AND {_IN_PROJECT}", _SCOPE),
    ),
    "launch, across projects": _only_if(
        _IS_LAUNCH.replace("type", "own.type"), _next_is_own(_IS_LAUNCH, "position")
    ),
    "overall": _by_field("overall", "type = 'troth.verdict.issued.v1'"),
    "holdout": _by_field("holdout_id", _of_kind("holdout.accessed")),
    "suite": _by_field("suite", _of_kind("baseline.recorded")),
    "hash": """(SELECT position FROM ledger WHERE position + 0 = own.position
                AND substring(tower, 1, 8) = substring(own.tower, 1, 8))""",
}
_UNINDEXED = f"""
SELECT own.position, probe.name
FROM ledger AS own,
     LATERAL (VALUES {", ".join(f"('{name}', {probe})" for name, probe in _PROBES.items())})
         AS probe (name, found)
WHERE own.position BETWEEN $1 AND $2 AND probe.found IS DISTINCT FROM own.position
UNION ALL
SELECT wanted.position, 'the ids that it names'
FROM unnest($3::bigint[], $4::text[]) AS wanted (position, id)
WHERE (SELECT true FROM mentions WHERE id = wanted.id AND position = wanted.position) IS NULL
UNION ALL
SELECT wanted.position, 'name'
FROM unnest($5::bigint[], $6::text[]) AS wanted (position, lexemes)
WHERE (SELECT true FROM names WHERE position = wanted.position
       AND lexemes = array_to_tsvector(string_to_array(wanted.lexemes, ' ')) LIMIT 1) IS NULL
ORDER BY 1 LIMIT 1
"""
_MENTIONS_AFTER = """
SELECT id, position,
       (SELECT strpos(encode(body, 'escape'), '"' || named.id || '"') = 0 AND subject <> named.id
        FROM ledger WHERE position = named.position) AS is_stray
FROM mentions AS named WHERE (id, position) > ($1, $2) ORDER BY id, position LIMIT $3
"""

_Check = Callable[[], Awaitable[Damage | None]]


class Scanner:
    """Goes over the ledger again and again, working for `share` of the time, and keeps the first
    damage that it finds."""

    def __init__(self, database: Database, share: float) -> None:
        self._database = database
        self._rest = 1 / share - 1
        self._found: tuple[Damage, _Check] | None = None
        self.last_clean: tuple[int, datetime] | None = None
        """The size and the end of the last pass that found nothing."""

    def is_damaged(self) -> bool:
        return self._found is not None

    async def damage(self) -> Damage | None:
        """It looks there again, so that a warning ends with its cause."""
        if found := self._found:
            now = await found[1]()
            if self._found is found:
                self._note((now, found[1]) if now else None)
        return self._found and self._found[0]

    async def look_at(self, position: int) -> None:
        """For a page that has met a damaged row, which the scan may not reach for some time."""
        if not await self.damage() and (damage := await self._rows_around(position)):
            self._note((damage, partial(self._rows_around, position)))

    async def scan(self) -> None:
        async with self._database.connection() as connection:
            head = await tree.size(connection)
        if found := await self._scan_rows(head) or await self._scan_mentions():
            self._note(found)
        elif not await self.damage():  # A page may have met some that came behind this pass.
            self.last_clean = head, datetime.now(UTC)

    async def _scan_rows(self, head: int) -> tuple[Damage, _Check] | None:
        after = 0
        while after < head:
            began = time.monotonic()
            last, damage = await self._rows_after(after, min(_ROWS, head - after))
            if damage:
                return damage, partial(self._rows_around, damage.position)
            after = last
            await self._rest_since(began)
        return None

    async def _scan_mentions(self) -> tuple[Damage, _Check] | None:
        """One too many puts an entry in a list, or on a receipt, where it does not belong."""
        after = ("", 0)
        while True:
            began = time.monotonic()
            rows = await self._database.fetch_by_index(_MENTIONS_AFTER, *after, _MENTIONS)
            for id_, position, is_stray in rows:
                if is_stray:
                    return _stray(position), partial(self._mention_at, id_, position)
            if len(rows) < _MENTIONS:
                return None
            after = rows[-1]["id"], rows[-1]["position"]
            await self._rest_since(began)

    async def _rows_after(self, after: int, limit: int) -> tuple[int, Damage | None]:
        """The last position that was checked, and the first damage up to there."""
        rows = await pages.read_rows(self._database, after, limit)
        try:
            async with self._database.connection() as connection:
                head = await tree.head_at(connection, after)
        except DataLoss as error:
            return after, Damage(position=after, detail=error.detail)
        for position, row in enumerate(rows or [None], after + 1):
            if row is None or row[0] != position:
                return after, Damage(position=position, detail=f"Row {position} is missing.")
            if damage := damage_in(row) or _unlinked(row, head.hash, head.advance(row[-1], row[1])):
                return after, damage
        named = [(row[0], id_) for row in rows for id_ in mentioned_ids(row[6], row[-1])]
        words = {row[0]: lexemes for row in rows if (lexemes := lexemes_of(row[-1]))}
        span = after + 1, head.position
        for position, index in await self._database.fetch_by_index(
            _UNINDEXED, *span, *zip(*named, strict=True), [*words], [*words.values()]
        ):
            detail = f"Entry {position} is missing from the index by {index}."
            return after, Damage(position=position, detail=detail)
        return head.position, None

    async def _rows_around(self, position: int) -> Damage | None:
        """A changed entry may show only in the link from the next."""
        async with self._database.connection() as connection:
            head = await tree.size(connection)
        limit = min(2, head - position + 1)
        return (await self._rows_after(position - 1, limit))[1] if limit > 0 else None

    async def _mention_at(self, id_: str, position: int) -> Damage | None:
        rows = await self._database.fetch_by_index(_MENTIONS_AFTER, id_, position - 1, 1)
        return _stray(position) if [*map(tuple, rows)] == [(id_, position, True)] else None

    async def _rest_since(self, began: float) -> None:
        await asyncio.sleep(min((time.monotonic() - began) * self._rest, PAUSE_SECONDS))

    def _note(self, found: tuple[Damage, _Check] | None) -> None:
        before, self._found = self._found and self._found[0], found
        if found and found[0] != before:
            log.error("The ledger's database is damaged. %s", found[0].detail)
        elif before and not found:
            log.warning("The damage at entry %d is gone.", before.position)


def _unlinked(row: StoredRow, prevhash: str, tower: bytes) -> Damage | None:
    position = row[0]
    if b'"prevhash":"%b","schemaversion"' % prevhash.encode() not in row[-1]:
        detail = f"Entry {position} does not follow the one before it: one of them was changed."
        return Damage(position=max(position - 1, 1), detail=detail)
    if tower[HASH_BYTES:] != row[-2][HASH_BYTES:]:
        return Damage(position=position, detail=f"The tree's hashes at row {position} are wrong.")
    return None


def _stray(position: int) -> Damage:
    detail = f"Entry {position} is indexed under an id that it does not name."
    return Damage(position=position, detail=detail)
