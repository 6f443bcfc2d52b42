"""What all domain events share. An event's fields are the `data` of its CloudEvent.

An event holds ids, fingerprints, terms, counts and reason codes, and never a value from a user's
rows: the ledger is open to every reader, and nothing can be taken off it.
"""

from typing import ClassVar, Literal

from troth_contracts.base import Contract, Instant


class Event(Contract):
    kind: ClassVar[str]
    """`<noun>.<past-tense verb>`"""
    about: ClassVar[str]
    """The field that holds the id of what it is about."""
    routed_by: ClassVar[tuple[str, ...]] = ()
    """The fields that end its NATS subject, where that is not the id alone."""
    shared_aggregate: ClassVar[str | None] = None
    """Set where all events of a kind need one order. Otherwise the id is the aggregate."""

    @classmethod
    def event_type(cls) -> str:
        return f"troth.{cls.kind}.v1"

    @classmethod
    def topic_pattern(cls) -> str:
        return ".".join(["troth.events", cls.kind, *(f"{{{name}}}" for name in cls.topic_fields())])

    @classmethod
    def topic_fields(cls) -> tuple[str, ...]:
        return cls.routed_by or (cls.about,)

    def event_subject(self) -> str:
        return str(getattr(self, self.about))

    def event_aggregate(self) -> str:
        return self.shared_aggregate or self.event_subject()

    def event_topic(self) -> str:
        return self.topic_pattern().format_map({f: getattr(self, f) for f in self.topic_fields()})


class Recorded(Contract):
    """A record, with the stamp of the event that first made it."""

    schema_version: Literal[1] = 1
    audit_id: str
    position: int
    created_at: Instant
    actor: str


class JobStarted(Event):
    attempt: int


class JobFailed(Event):
    reason: str
    """`job_failed:<reason>` or `timeout`."""


class Job(Recorded):
    """Work that a worker does later. Posting a failed job's request again launches it again."""

    status: Literal["running", "succeeded", "ready", "failed"]
    reason: str | None = None
    attempts: int = 0
    launched_position: int | None = None
    launched_at: Instant | None = None
    completed_at: Instant | None = None
