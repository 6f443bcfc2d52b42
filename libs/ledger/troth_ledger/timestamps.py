"""What an authority's timestamp on a checkpoint proves: that its entries existed by that time.

The checkpoint's own signature plays no part, so a timestamp outlives a leaked key. The root ties it
to the entries.
"""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, Protocol

from troth_ledger.checkpoints import Checkpoint, parse_checkpoint
from troth_ledger.notes import Unproved, split_note

if TYPE_CHECKING:
    from troth_contracts.audit import Timestamp

MAX_RESPONSE_BYTES = 64 * 1024
CLOCK_TOLERANCE = timedelta(minutes=5)
"""How far the ledger's clock may be ahead of an authority's."""


class Trusted(Protocol):
    """`rfc3161.Authorities`, which the light client may be unable to import."""

    def time_of(self, response: bytes, message: bytes) -> datetime: ...


@dataclass(frozen=True)
class Dated:
    """A checkpoint, and the time by which it existed."""

    checkpoint: Checkpoint
    time: datetime

    def require_after(self, position: int, written: datetime) -> None:
        if self.time < written - CLOCK_TOLERANCE:
            raise Unproved(
                f"A timestamp of {in_words(self.time)} covers entry {position}, which the ledger "
                f"dates {in_words(written)}. It is backdated, or one of the clocks was wrong.",
                position,
            )


def dated(timestamp: "Timestamp", authorities: Trusted) -> Dated:
    checkpoint = checkpoint_of(timestamp)
    try:
        time = authorities.time_of(response_of(timestamp), timestamp.checkpoint.encode())
    except Unproved as error:
        raise Unproved(f"The timestamp at {checkpoint.size:,} entries fails. {error}") from error
    return Dated(checkpoint, time)


def checkpoint_of(timestamp: "Timestamp") -> Checkpoint:
    return parse_checkpoint(split_note(timestamp.checkpoint)[0])


def response_of(timestamp: "Timestamp") -> bytes:
    try:
        return b64decode(timestamp.response, validate=True)
    except ValueError as error:
        raise Unproved("It is not in base64.") from error


def timestamps_in(file: BinaryIO) -> Iterator["Timestamp"]:
    """From a file that has one a line."""
    from troth_contracts.audit import Timestamp

    for number, line in enumerate(iter(partial(file.readline, 2 * MAX_RESPONSE_BYTES), b""), 1):
        try:
            if line.strip():
                yield Timestamp.model_validate_json(line)
        except ValueError as error:
            raise Unproved(f"Line {number:,} of the timestamps is not a timestamp.") from error


def in_words(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S}Z"
