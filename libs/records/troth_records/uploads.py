"""Reading an uploaded file in a worker, within memory that is in proportion to it."""

from dataclasses import fields
from functools import partial
from pathlib import Path
from threading import Timer

from troth_contracts.files import FileRecord
from troth_runtime.blobs import Blobs
from troth_runtime.jobs import memory
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options, Reading
from troth_tables.read.pieces import Piece
from troth_tables.read.reader import Fetch, read_table
from troth_tables.read.table import Table

_BYTES_FOR_AN_INFLATED_BYTE = 10
_BYTES_TO_BIND_A_CELL = 400
_KEPT_CELLS = range(50_000, 20_000_000)
"""A smaller table is read again in no time, and a larger one's memory is wanted back."""
_KEPT_SECONDS = 5

_kept: dict[object, Table] = {}
"""The table that was read last, if its reader expects to be asked for it again."""


def read_file(
    blobs: Blobs,
    file: FileRecord,
    options: Options,
    *,
    keep_totals: bool = False,
    again: bool = False,
) -> Table:
    """With `again` the table is kept for a moment, since a file's scorers are sealed one by one."""
    reading = (getattr(options, it.name) for it in fields(Reading))
    key = (file.digest, file.name, keep_totals, *reading)
    table = _kept.get(key)
    _kept.clear()
    if table is None:
        table = _read(partial(blobs.get, file.digest), file.name, file.size, options, keep_totals)
    else:
        _allow_binding(table)
    if again and table.height * len(table.headers) in _KEPT_CELLS:
        _kept[key] = table
        forgetting = Timer(_KEPT_SECONDS, _kept.pop, (key, None))
        forgetting.daemon = True
        forgetting.start()
    return table


def read_body(path: Path, name: str, options: Options) -> Table:
    """A request's body, which is spooled at `path` and is never stored."""
    return _read(path.read_bytes, name, path.stat().st_size, options, False)


def _read(fetch: Fetch, name: str, size: int, options: Options, keep_totals: bool) -> Table:
    """The reader refuses what it can foresee. The allowance catches a file whose headers lie."""
    allow_reading(size)
    table = read_table(fetch, name=name, options=options, keep_totals=keep_totals)
    _allow_binding(table)
    return table


def read_piece(file: FileRecord, piece: Piece, options: Options) -> Table | None:
    allow_reading(file.size)
    if table := piece.read(options):
        _allow_binding(table)
    return table


def allow_reading(size: int) -> None:
    memory.allow(_BYTES_FOR_AN_INFLATED_BYTE * Limits.from_environment().inflation * size)


def _allow_binding(table: Table) -> None:
    memory.allow(_BYTES_TO_BIND_A_CELL * table.height * len(table.headers))
