"""Rehashing an export from its first entry to its last, in constant memory."""

from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import BinaryIO

import msgspec

from troth_contracts.ledger import CLOCK_RESET, FIRST_PREVHASH, MAX_ENTRY_BYTES
from troth_ledger.canonical import is_canonical
from troth_ledger.checkpoints import Checkpoint
from troth_ledger.merkle import EMPTY_ROOT, Frontier, leaf_hash
from troth_ledger.notes import Unproved


class _Link(msgspec.Struct, gc=False):
    sequence: str
    prevhash: str
    time: str
    type: str


class ReportedDamage(msgspec.Struct):
    position: int
    detail: str


class _Notice(msgspec.Struct):
    damage: ReportedDamage


DAMAGE_MARK = b'{"damage":'
"""It starts the line after the last entry, in an export from a database that is damaged."""

_decode = msgspec.json.Decoder(_Link).decode
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


@dataclass(frozen=True)
class CheckedChain:
    """An export whose links all hold."""

    size: int
    roots: dict[int, bytes]
    """At each size that was asked for and reached."""
    times: dict[int, str]
    """Of the last entry under each of those roots."""
    last_time: str
    """The last entry's, or "" where there is none."""
    damage: ReportedDamage | None


def entries_in(export: BinaryIO) -> Iterator[bytes]:
    """Canonical JSON holds no raw line break, so line ends, blank lines and a byte order mark are
    no part of any entry. A line over the limit comes in pieces, none of which is an entry."""
    lines = iter(partial(export.readline, MAX_ENTRY_BYTES + 8), b"")
    return filter(None, (line.strip().removeprefix(BOM_UTF8) for line in lines))


def check_chain(
    export: BinaryIO,
    sizes: Collection[int] = (),
    visit: Callable[[str, bytes], None] | None = None,
) -> CheckedChain:
    """Check every link, or raise `Unproved` with the first bad position. `visit` is given each
    entry's type and bytes."""
    entries, tree = entries_in(export), Frontier()
    roots = {0: EMPTY_ROOT}
    times: dict[int, str] = {}
    previous, prevhash, time = b"{}", FIRST_PREVHASH, ""
    for position, entry in enumerate(entries, 1):
        try:
            link = _decode(entry)
        except _UNREADABLE as error:
            with suppress(*_UNREADABLE):
                damage = msgspec.json.decode(entry, type=_Notice).damage
                if next(entries, None) is None:
                    return CheckedChain(tree.size, roots, times, time, damage)
            raise Unproved(f"Entry {position} is not a ledger entry ({error}).", position) from None
        if link.sequence != f"{position:020}" or link.prevhash != prevhash:
            _require_canonical(position - 1, previous)
            _require_canonical(position, entry)
            raise _broken(position, link, entry, prevhash, list(islice(entries, 1)))
        # Times have one width and one zone, so they compare as text.
        if link.time <= time and link.type != CLOCK_RESET:
            raise Unproved(f"Entry {position} is no later than the one before it.", position)
        leaf = leaf_hash(entry)
        tree.push(leaf)
        previous, prevhash, time = entry, leaf.hex(), link.time
        if position in sizes:
            roots[position], times[position] = tree.root(), time
        if visit:
            visit(link.type, entry)
    return CheckedChain(tree.size, roots, times, time, None)


def _require_canonical(position: int, entry: bytes) -> None:
    if not is_canonical(entry):
        raise Unproved(
            f"Entry {position} is not in canonical form: it was edited, or reformatted by a tool "
            "such as jq. Verify the bytes as they were exported.",
            position,
        )


def _broken(
    position: int, link: _Link, entry: bytes, prevhash: str, following: list[bytes]
) -> Unproved:
    """The link into `position` is broken. The next entry tells which of its two ends changed."""
    own_hash, vouched = leaf_hash(entry).hex(), None
    with suppress(IndexError, *_UNREADABLE):
        vouched = _decode(following[0]).prevhash == own_hash
    if position > 1 and link.sequence == f"{position - 1:020}":
        intruder = position - 1 if vouched and own_hash != prevhash else position
        return Unproved(f"An entry was inserted at position {intruder}.", intruder)
    claimed = link.sequence.lstrip("0")[:30]
    if link.sequence != f"{position:020}":
        return Unproved(
            f"Position {position} holds an entry numbered {claimed!r}: an entry was removed, "
            "inserted or moved here.",
            position,
        )
    if position == 1 or vouched is False:
        return Unproved(f"Entry {position} was changed: it fits neither neighbour.", position)
    doubt = "" if vouched else f", or else the prevhash of entry {position} was"
    return Unproved(f"Entry {position - 1} was changed{doubt}.", position - 1)


def require_checkpoint(chain: CheckedChain, checkpoint: Checkpoint) -> None:
    if chain.size < checkpoint.size:
        raise Unproved(
            f"The tail was cut: a checkpoint signs {checkpoint.size:,} entries, and the export "
            f"holds {chain.size:,}.",
            chain.size + 1,
        )
    if chain.roots[checkpoint.size] != checkpoint.root:
        raise Unproved(
            f"The first {checkpoint.size:,} entries are not those that a checkpoint signs. Entry "
            f"{checkpoint.size} was changed, or the chain was rewritten from an earlier one on.",
            checkpoint.size,
        )
