"""Runs of entries in order, as their exact bytes."""

from collections.abc import AsyncIterator

from troth_audit import tree
from troth_audit.checked_rows import COLUMNS, StoredRow, damage_in
from troth_audit.database import Database
from troth_contracts.audit import Damage
from troth_contracts.ledger import MAX_ENTRY_BYTES
from troth_ledger.exports import DAMAGE_MARK

PAGE_ENTRIES = 2000
_PAGE_BYTES = 16 * MAX_ENTRY_BYTES

# octet_length reads only a value's header, so entries beyond the byte budget are never fetched.
_READ = """
SELECT (SELECT (position, tower) FROM ledger ORDER BY position DESC LIMIT 1),
       count(*), max(position), string_agg(body, '\\x0a' ORDER BY position)
FROM (SELECT position, body, sum(octet_length(body) + 1) OVER (ORDER BY position) AS bytes
      FROM ledger WHERE position > $1 AND position <= $1 + $2) AS page
WHERE bytes <= $3
"""
_READ_ROWS = f"""
SELECT {", ".join(COLUMNS)}
FROM (SELECT *, sum(octet_length(body)) OVER (ORDER BY position) - octet_length(body) AS before
      FROM ledger WHERE position > $1 AND position <= $1 + $2) AS page
WHERE before < $3 ORDER BY position
"""


async def read_page(
    database: Database, after: int, limit: int = PAGE_ENTRIES, max_bytes: int = _PAGE_BYTES
) -> tuple[int, str, list[bytes]]:
    """The head's position and hash, and the entries that follow `after`, from one snapshot."""
    [(last, count, end, lines)] = await database.fetch(_READ, after, limit, max_bytes)
    head, tower = last or (0, None)
    if limit and after < head and (not count or end != after + count):
        raise tree.gap_after(after)
    return head, tree.entry_hash(tower), lines.split(b"\n") if lines else []


async def read_rows(database: Database, after: int, limit: int) -> list[StoredRow]:
    """Those of the next positions that the table has, within a budget of bytes."""
    return await database.fetch(_READ_ROWS, after, limit, _PAGE_BYTES)


async def export(
    database: Database, after: int, until: int, damage: Damage | None
) -> AsyncIterator[bytes]:
    """No connection is held between pages, so a slow download costs the ledger nothing.

    Columns are not exported, so a last line tells of the first that was edited, or of `damage`.
    """
    edited = None
    while after < until:
        rows = await read_rows(database, after, min(PAGE_ENTRIES, until - after))
        if not rows or rows[-1][0] != after + len(rows):
            raise tree.gap_after(after)
        edited = edited or next(filter(None, map(damage_in, rows)), None)
        after += len(rows)
        yield b"\n".join([row[-1] for row in rows]) + b"\n"
    if found := edited or damage:
        yield DAMAGE_MARK + found.model_dump_json().encode() + b"}\n"
