"""The index's tables, but for the numbering of keys.

Sources are added in the ledger's order, each in one transaction, so the last one's row vouches for
all before it. Adding a sketch screens it against the lanes that share its keys, and links each pair
that could match. A link is compared when a look first needs it, and keeps its answer.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import numpy as np
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from troth_contracts.errors import FailedPrecondition, Unavailable
from troth_protocol_registry.overlap import numbering
from troth_tables.overlap.screen import WORD, Lane, Lanes, Screen
from troth_tables.overlap.sketch import Kind

_BLOCK_BITS = 8
"""A lane is stored in blocks of 256 pages, which are 16,384 keys."""

_LOCK = text("LOCK TABLE overlap_sources IN EXCLUSIVE MODE")
_CLEAR = text(
    "TRUNCATE overlap_sources, overlap_runs, overlap_chunks, overlap_sketches, overlap_lanes, "
    "overlap_links"
)
_BLOBS = text("SELECT DISTINCT blob FROM overlap_sketches")
_HEAD = text("SELECT position, entry, key_id FROM overlap_sources ORDER BY position DESC LIMIT 1")
_ADD_SOURCE = text("INSERT INTO overlap_sources VALUES (:position, :entry, :key_id)")
_ADD_SKETCH = text("""
INSERT INTO overlap_sketches (owner, kind, blob, labels) VALUES (:owner, :kind, :blob, :labels)
RETURNING sketch
""")
# OFFSET keeps it to one index scan for each block, whatever the statistics say.
_LANES = text("""
SELECT sketch << 24 | lane, space, shape, is_test, words
FROM unnest(CAST(:spaces AS smallint[])) AS s, unnest(CAST(:blocks AS integer[])) AS b,
     LATERAL (SELECT * FROM overlap_lanes WHERE space = s AND block = b OFFSET 0) AS lanes
""")
_ADD_LANE = text("""
INSERT INTO overlap_lanes
SELECT :space, block, :sketch, :lane, :is_test, :shape, words
FROM unnest(CAST(:blocks AS integer[]), CAST(:words AS bytea[])) AS given(block, words)
""")
_ADD_LINKS = text("""
INSERT INTO overlap_links (dataset_id, ours, theirs)
SELECT a.owner, ours, theirs
FROM unnest(CAST(:ours AS bigint[]), CAST(:theirs AS bigint[])) AS given(ours, theirs)
JOIN overlap_sketches a ON a.sketch = ours JOIN overlap_sketches b ON b.sketch = theirs
WHERE a.owner <> b.owner
""")
# One statement, so that the links are those of an index that holds the head.
_LINKS = text("""
SELECT a.sketch, a.owner, a.kind, a.blob, a.labels, b.sketch, b.owner, b.kind, b.blob, b.labels,
       masks
FROM overlap_sources LEFT JOIN (
    overlap_links JOIN overlap_sketches a ON a.sketch = ours
                  JOIN overlap_sketches b ON b.sketch = theirs
) ON dataset_id = :dataset_id AND masks IS DISTINCT FROM ''
WHERE position = :position AND entry = :entry
""")
_ANSWER = text("""
UPDATE overlap_links SET masks = :masks WHERE (dataset_id, ours, theirs) = (:owner, :ours, :theirs)
""")


class IndexedSource(NamedTuple):
    """A source in the index."""

    position: int
    entry: str
    """Tells it from another entry at the same position, as after a ledger's tail was lost."""
    key_id: str


class StoredSketch(NamedTuple):
    owner: str
    """A dataset's id, or a backtest's."""
    kind: Kind
    blob: str
    labels: tuple[str, ...]


class Link(NamedTuple):
    """A sketch of a dataset, and another owner's sketch that may hold some of its test targets."""

    numbers: tuple[int, int]
    ours: StoredSketch
    theirs: StoredSketch
    masks: bytes | None
    """For each of their splits, a bit for each of our test targets. None until compared."""


@asynccontextmanager
async def locked(engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
    """A transaction that has the index to itself, though others may read it."""
    async with engine.connect() as connection:
        await connection.execution_options(isolation_level="READ COMMITTED")
        async with connection.begin():
            await connection.execute(_LOCK)
            yield connection


async def clear(engine: AsyncEngine) -> None:
    async with locked(engine) as connection:
        await connection.execute(_CLEAR)


async def head(connection: AsyncConnection) -> IndexedSource | None:
    row = (await connection.execute(_HEAD)).first()
    return IndexedSource(*row) if row else None


async def add(
    engine: AsyncEngine,
    after: IndexedSource | None,
    source: IndexedSource,
    sketches: Sequence[tuple[StoredSketch, Lanes]],
) -> bool:
    """Add a source's sketches. False if the index is no longer at `after`."""
    if after and after.key_id != source.key_id:
        raise FailedPrecondition(
            "overlap_key_changed",
            "TROTH_HOLDOUT_KEY is not the key of the overlap index, so a reused holdout would go "
            "unseen. Restore that key. If it is lost, run `troth rebuild protocol-registry`.",
        )
    async with locked(engine) as connection:
        if await head(connection) != after:
            return False
        for stored, lanes in sketches:
            fields = stored._asdict() | {"labels": list(stored.labels)}
            sketch = await connection.scalar(_ADD_SKETCH, fields)
            numbers, numbered_before = await numbering.number(connection, lanes.keys)
            ours = list(lanes.numbered(numbers))
            old_pages = numbers[numbers < numbered_before] >> 6
            if blocks := np.flatnonzero(
                np.bincount((old_pages >> _BLOCK_BITS).astype(int))
            ).tolist():
                await _link(connection, sketch, stored.kind, ours, blocks)
            await _add_lanes(connection, sketch, ours)
        await connection.execute(_ADD_SOURCE, source._asdict())
    return True


async def links(
    connection: AsyncConnection, dataset_id: str, at: IndexedSource | None
) -> list[Link]:
    """The dataset's links that match or are not yet compared, from an index that holds `at`."""
    rows = (
        at and (await connection.execute(_LINKS, at._asdict() | {"dataset_id": dataset_id})).all()
    )
    if not rows:
        raise Unavailable("overlap_index_behind", "The overlap index is being rebuilt. Try again.")
    return [
        Link((row[0], row[5]), _stored(*row[1:5]), _stored(*row[6:10]), row[10])
        for row in rows
        if row[0] is not None
    ]


async def answer(connection: AsyncConnection, link: Link, masks: bytes) -> None:
    ours, theirs = link.numbers
    await connection.execute(
        _ANSWER, {"owner": link.ours.owner, "ours": ours, "theirs": theirs, "masks": masks}
    )


def _stored(owner: str, kind: str, blob: str, labels: list[str]) -> StoredSketch:
    return StoredSketch(owner, Kind(kind), blob, tuple(labels))


async def _link(
    connection: AsyncConnection, sketch: int, kind: Kind, ours: list[Lane], blocks: list[int]
) -> None:
    spaces = sorted({space for lane in ours for space in lane.meets})
    rows = (await connection.execute(_LANES, {"spaces": spaces, "blocks": blocks})).all()
    if not rows:
        return
    *columns, words = zip(*rows, strict=True)
    ids, their_spaces, shapes, is_test = map(np.array, columns)
    lane_ids, firsts, lane_of_row = np.unique(ids, return_index=True, return_inverse=True)
    lane_of_word = np.repeat(lane_of_row, [len(each) // WORD.itemsize for each in words])
    screen = Screen(
        their_spaces[firsts], shapes[firsts], np.frombuffer(b"".join(words), WORD), lane_of_word
    )
    pairs: set[tuple[int, int]] = set()
    for lane in ours:
        found = screen.candidates(lane, kind)
        if lane.is_test:
            pairs.update((sketch, other) for other in (lane_ids[found] >> 24).tolist())
        pairs.update((it, sketch) for it in (lane_ids[found & is_test[firsts]] >> 24).tolist())
    if pairs:
        first, second = map(list, zip(*pairs, strict=True))
        await connection.execute(_ADD_LINKS, {"ours": first, "theirs": second})


async def _add_lanes(connection: AsyncConnection, sketch: int, lanes: list[Lane]) -> None:
    rows = []
    for number, lane in enumerate(lanes):
        blocks, starts = np.unique(lane.words["page"] >> _BLOCK_BITS, return_index=True)
        words = [each.tobytes() for each in np.split(lane.words, starts[1:])]
        place = {"sketch": sketch, "lane": number, "blocks": blocks.tolist()}
        rows.append(lane._asdict() | place | {"words": words})
    if rows:
        await connection.execute(_ADD_LANE, rows)


async def blobs(connection: AsyncConnection) -> set[str]:
    """Those of its sketches. No entry names most of them."""
    return set((await connection.execute(_BLOBS)).scalars())
