"""Taking in a snapshot, in a worker process. Memory follows a piece of a file, and a partition.

1. Each piece of each file is bound, sorted, and left on disk as a run.
2. Samples of the runs' keys divide the entities into ranges.
3. Each range is read from every run, sorted and stored as a partition.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.event_data import SnapshotRequest
from troth_contracts.files import FileRecord, PartitionBlob
from troth_domain.snapshots import StoredEvents
from troth_records.partitions import local_map, store_partition, table_from
from troth_records.uploads import read_file, read_piece
from troth_runtime.blobs import Blobs
from troth_runtime.scratch import scratch_folder
from troth_tables.bind.times import calendar_of
from troth_tables.read.parts import Part, likeness, require_alike
from troth_tables.read.pieces import PIECE_BYTES, Piece, pieces_of
from troth_tables.read.reader import empty_table
from troth_timeline.backtest.censor_clock import EventTimes, censor_clock
from troth_timeline.events import bind_events
from troth_timeline.ordering import sort_events
from troth_timeline.runs import KeyRange, Run, key_ranges


class _Bound(NamedTuple):
    """One piece's events: at hand if they are the whole of a small snapshot, or else on disk."""

    events: pl.DataFrame | Run
    times: EventTimes
    calendar: Calendar
    likeness: Part | None


class _Stored(NamedTuple):
    partition: PartitionBlob
    entities: int
    late: int


def store_snapshot(
    blobs: Blobs,
    files: Sequence[FileRecord],
    request: SnapshotRequest,
    now: datetime,
    partition_rows: int,
) -> StoredEvents:
    with scratch_folder() as scratch, local_map() as each:
        pieces = [(file, piece) for file in files for piece in _pieces(blobs, file, scratch)]
        bind = partial(_bind, blobs, request, scratch, partition_rows, len(pieces) == 1)
        small = sum(file.size for file in files) <= PIECE_BYTES
        found = (map if small else each)(bind, [(at, *it) for at, it in enumerate(pieces)])
        firsts: dict[str, _Bound] = {}
        events, times, calendars = [], EventTimes.of_none(), set()
        for (file, _), bound in zip(pieces, found, strict=True):
            if bound:
                if (first := firsts.setdefault(file.digest, bound).likeness) and bound.likeness:
                    require_alike(file.name, first, bound.likeness)
                events.append(bound.events)
                times += bound.times
                calendars.add(bound.calendar)
        if empty := [file for file in files if file.digest not in firsts]:
            raise empty_table(empty[0].name)
        calendar = calendars.pop() if len(calendars) == 1 else Calendar()
        clock = censor_clock(
            times, now=now, complete_through=request.complete_until, calendar=calendar
        )
        runs = [it for it in events if isinstance(it, Run)]
        at_hand = [it for it in events if isinstance(it, pl.DataFrame)]
        sources = [*at_hand, *(key_ranges(runs, partition_rows) if runs else ())]
        stored = list(each(partial(_store, blobs, clock), sources))
        table = table_from(blobs, [it.partition for it in stored], each)
    return StoredEvents(
        table,
        clock,
        events=sum(it.partition.rows for it in stored),
        entities=sum(it.entities for it in stored),
        events_after_censor_clock=sum(it.late for it in stored),
        timezone=calendar.timezone,
        time_unit=calendar.time_unit,
    )


def _pieces(blobs: Blobs, file: FileRecord, scratch: Path) -> Sequence[Piece | None]:
    """None stands for the whole of a small file."""
    if file.size <= PIECE_BYTES:
        return [None]
    return pieces_of(blobs.on_disk(file.digest, scratch), file.name, scratch)


def _bind(
    blobs: Blobs,
    request: SnapshotRequest,
    scratch: Path,
    partition_rows: int,
    alone: bool,
    source: tuple[int, FileRecord, Piece | None],
) -> _Bound | None:
    number, file, piece = source
    table = read_piece(file, piece, request) if piece else read_file(blobs, file, request)
    if table is None:
        return None
    calendar, like = calendar_of(table, request.columns.time), likeness(table)
    events = bind_events([table], request.columns)
    del table
    fits = alone and events.height <= partition_rows
    kept = events if fits else Run.of(events, scratch, number, partition_rows)
    return _Bound(kept, EventTimes.of(events), calendar, like)


def _store(blobs: Blobs, clock: datetime, source: pl.DataFrame | KeyRange) -> _Stored:
    events = sort_events(source.rows()) if isinstance(source, KeyRange) else source
    entities, late = len(events["entity"].rle()), int((events["time"] > clock).sum())
    return _Stored(store_partition(blobs, events), entities, late)
