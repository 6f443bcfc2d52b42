"""What the services and the audit service say to each other over NATS."""

from typing import Annotated, Self

import msgspec

from troth_contracts.errors import TrothError
from troth_contracts.ledger import MAX_DRAFTS, Appended, Conflict

MAX_READ = 10_000

# These reach PostgreSQL's text columns and indexes, and a topic reaches NATS's protocol line.
Label = Annotated[str, msgspec.Meta(min_length=1, max_length=512, pattern=r"\A[^\x00-\x1f]*\Z")]
Topic = Annotated[str, msgspec.Meta(max_length=256, pattern=r"\A(?a:[\w-]+(?:\.[\w-]+)*)\Z")]
Traceparent = Annotated[
    str, msgspec.Meta(pattern=r"\A[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}\Z")
]
Position = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class SentDraft(msgspec.Struct, array_like=True, gc=False):
    """A draft whose data is canonical bytes already, so that the one writer only splices it in."""

    type: Topic
    topic: Topic
    subject: Label
    aggregate: Label
    idempotency_key: Label
    actor: Label
    traceparent: Traceparent | None
    data: msgspec.Raw


class AppendRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A message may hold several, one a line. Each is accepted or refused by itself."""

    drafts: Annotated[list[SentDraft], msgspec.Meta(min_length=1, max_length=MAX_DRAFTS)]
    expected: dict[Label, Position]


class ReadRequest(msgspec.Struct, forbid_unknown_fields=True):
    after: Position
    limit: Annotated[int, msgspec.Meta(ge=0, le=MAX_READ)]


class Refusal(msgspec.Struct):
    code: str
    reason: str
    detail: str

    @classmethod
    def of(cls, error: TrothError) -> Self:
        code = "conflict" if isinstance(error, Conflict) else error.code
        return cls(code, error.reason, error.detail)

    def error(self) -> TrothError:
        if self.code == "conflict":
            return Conflict(self.reason, self.detail)
        return TrothError.from_code(self.code, self.reason, self.detail)


class Reply(msgspec.Struct, omit_defaults=True):
    """A reply's first line. After it come the entries that were read, or a `Reply` to each append
    in the message, one a line."""

    refusal: Refusal | None = None
    retry: bool = False
    """The outcome is unknown: send the same request again."""
    appended: list[Appended] = []
    head: int = 0
    head_hash: str = ""
