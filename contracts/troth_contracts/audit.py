"""What the audit service answers over HTTP. Its lists run oldest first, as the ledger does."""

from typing import Any, Generic, Literal, Self

from pydantic import ConfigDict, model_validator

from troth_contracts.api import Item
from troth_contracts.base import Contract, Id, Instant, Text
from troth_contracts.events import Event
from troth_contracts.evidence import Omittable


class AuditEvent(Contract):
    """A ledger entry's CloudEvent, with its `position` and `hash` added. An export has the exact
    bytes."""

    model_config = ConfigDict(extra="allow")

    position: int
    hash: str
    id: str
    """The `audit_id` that the write returned."""
    type: str
    """`troth.NOUN.VERB.vVERSION`."""
    topic: str
    """Its NATS subject."""
    source: str
    """The service that emitted it."""
    subject: str
    """The id that it is about."""
    actor: str
    """The subject of the token that caused it, or `service:NAME` for a service's own step, such as
    issuing a verdict."""
    time: Instant
    """UTC, with microseconds. It rises strictly, except at a `ledger.clock_reset`. That is written
    when the last entry is over 5 minutes ahead of both the replica's clock and the database's."""
    aggregate: str
    """The sequence of events on which rival writes compete."""
    aggregateversion: int
    """Its place in that sequence."""
    idempotencykey: str
    """A service that repeats it gets this entry back, for ever."""
    sequence: str
    """Its position, from 1 with no gaps, in 20 digits. It is also its sequence on the stream."""
    prevhash: str
    """The hash of the entry before, in hex. The first entry has 64 zeros."""
    specversion: str
    schemaversion: int
    """1, in every release so far."""
    datacontenttype: str
    traceparent: str | None = None
    """W3C trace context, while tracing is on."""
    data: dict[str, Any]
    """The event's fields. They include `project`, which only verdicts give for `default`."""


class Damage(Contract):
    """The first place at which the ledger's database was found to disagree with itself."""

    position: int
    detail: str


class AuditPage(Contract, Generic[Item]):
    """Oldest first. Pass `next_cursor` as `cursor` until it is null."""

    items: list[Item]
    next_cursor: str | None = None
    head: int
    """The position up to which the answer looked. After the last page, follow on from here."""
    damage: Omittable[Damage] = None
    """While it is there, the list may leave out entries."""


class Attempt(Contract):
    """One launch of a job, however it ended."""

    position: int
    time: Instant
    actor: str
    kind: str
    job_id: str
    protocol_id: str | None
    model_id: str | None
    dataset_id: str | None
    tries: int
    """How many times a worker started on it."""
    status: Literal["running", "succeeded", "failed", "resumed"]
    """It is `resumed` if its job waited, and was launched again."""
    reason: str | None
    overall: str | None
    confirmatory: bool | None
    ended_position: int | None


class SubjectState(Contract):
    """What the ledger had said about one id, as of a position."""

    subject: str
    kind: str
    position: int
    time: Instant
    last_event: str
    fields: dict[str, Any]
    """The latest value of each field of its events."""


class InclusionProof(Contract):
    position: int
    size: int
    hashes: list[str]
    """Base64, in RFC 6962's order. The leaf's index is `position - 1`."""


class ConsistencyProof(Contract):
    from_size: int
    to_size: int
    hashes: list[str]
    """Base64, in RFC 6962's order."""


class ProvedEntry(Contract):
    """An entry that the receipt's subject rests on."""

    entry: str
    """The entry's exact text."""
    hashes: list[str]
    """Its inclusion proof, for the receipt's checkpoint."""


class Timestamp(Contract):
    """An outside authority's word that a checkpoint, and so its entries, existed by some time."""

    schema_version: Literal[1] = 1
    checkpoint: str
    response: str
    """An RFC 3161 TimeStampResp for the SHA-256 of `checkpoint`, as DER in base64."""


class ProvedTimestamp(Timestamp):
    """A timestamp in a receipt. An export's FILE.timestamps has one a line, without `hashes`."""

    hashes: list[str]
    """The consistency proof from its checkpoint to the receipt's."""


class Receipt(Contract):
    """A verdict or a protocol, and the proof of what came before it. It verifies with no server."""

    schema_version: Literal[1, 2] = 1
    """2 where it has a `subject` or `timestamps`."""
    report_id: Omittable[str] = None
    subject: Omittable[str] = None
    """In place of a report and its envelope: the id of a protocol, or of a study so far."""
    checkpoint: str
    """The signed checkpoint that the proofs lead to."""
    envelope: Omittable[dict[str, Any]] = None
    """DSSE, around an in-toto Statement v1. Its subjects are the report's digest, and the model's
    artifact if that has a `sha256:` digest. Its predicate, `urn:troth:verdict:v1`, has `origin`,
    `position`, `verdict` (the event's data) and `report` (as stored, with the terms)."""
    entries: list[ProvedEntry]
    consistency: ConsistencyProof | None = None
    """From an earlier checkpoint that the receipt's reader holds."""
    timestamps: Omittable[list[ProvedTimestamp]] = None
    """The earliest that covers each entry."""

    @model_validator(mode="after")
    def _is_of_one_thing(self) -> Self:
        given = (bool(self.report_id), self.envelope is not None, bool(self.subject))
        if given not in ((True, True, False), (False, False, True)):
            raise ValueError("a receipt has a report_id and an envelope, or else a subject")
        return self


class NewOriginRequest(Contract, defer_build=False):
    reason: Text


class LedgerRestarted(NewOriginRequest, Event):
    """An operator gave up entries that a restored database lacked. A new origin starts here."""

    kind = "ledger.restarted"
    about = "restart_id"

    restart_id: Id
    entries_kept: int
    entries_witnessed: int


class LedgerClockReset(Event):
    """The entry before this one was dated ahead of every clock. Times rise again from here."""

    kind = "ledger.clock_reset"
    about = "reset_id"

    reset_id: Id
    previous_time: Instant


class Restored(Contract):
    imported: int
    head: int
    behind: str | None = None
    """Why the service still refuses to append, if it does."""


class RestoredTimestamps(Contract):
    imported: int
