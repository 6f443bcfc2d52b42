"""Reading a receipt's entries as events. Whatever is missing or malformed is `Unproved`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from troth_contracts.events import Event, UnreadableEvent, decode, kind_of
from troth_contracts.ledger import Entry
from troth_ledger.notes import Unproved

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Decoded(Generic[E]):
    """An entry as it was written, and its event in the latest version."""

    entry: Entry
    event: E

    @property
    def position(self) -> int:
        return self.entry.position


def decoded(entry: Entry, kind: type[E]) -> Decoded[E]:
    """An event from a newer release is no sign of forgery, so it stays an `UnreadableEvent`."""
    try:
        event = decode(entry.type, entry.data)
    except UnreadableEvent as error:
        if error.from_newer_release:
            raise
        raise Unproved(f"Entry {entry.position}: {error.detail}", entry.position) from error
    assert isinstance(event, kind)
    return Decoded(entry, event)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unproved(otherwise)


def find(entries: Sequence[Entry], kind: type[E], subject: str) -> Decoded[E]:
    for entry in entries:
        if (entry.subject, kind_of(entry.type)) == (subject, kind.kind):
            return decoded(entry, kind)
    raise Unproved(f"The receipt lacks the {kind.kind} entry of {subject}.")


def all_of(entries: Sequence[Entry], kind: type[E]) -> list[Decoded[E]]:
    return [decoded(entry, kind) for entry in entries if kind_of(entry.type) == kind.kind]
