"""A verdict as an in-toto statement. Its test-result predicate has no "incomplete", hence ours."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from troth_contracts.ledger import Entry
from troth_ledger.dsse import seal, unseal
from troth_ledger.notes import Signer, Unproved, Verifier

PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Resource(msgspec.Struct):
    name: str
    digest: dict[str, str]


class Predicate(msgspec.Struct):
    origin: str
    position: int
    """Of the verdict's entry."""
    verdict: dict[str, Any]
    """That entry's data."""
    report: msgspec.Raw
    """The stored report, byte for byte. It holds the protocol's terms."""


class Statement(msgspec.Struct, kw_only=True):
    type: Literal["https://in-toto.io/Statement/v1"] = msgspec.field(name="_type")
    subject: list[Resource]
    predicate_type: Literal["urn:troth:verdict:v1"] = msgspec.field(name="predicateType")
    predicate: Predicate


def subjects_of(verdict: Entry) -> list[Resource]:
    """The report, and the model's artifact where its digest is one that in-toto tools can match."""
    digests = {
        verdict.subject: verdict.data["report_fingerprint"],
        verdict.data["model_id"]: verdict.data.get("artifact_digest") or "",
    }
    return [
        Resource(name, {"sha256": found[1]})
        for name, digest in digests.items()
        if (found := re.fullmatch(r"sha256:([0-9a-f]{64})", digest))
    ]


def sealed_statement(
    verdict: Entry, report: bytes, origin: str, signers: Sequence[Signer]
) -> dict[str, Any]:
    statement = Statement(
        type="https://in-toto.io/Statement/v1",
        subject=subjects_of(verdict),
        predicate_type="urn:troth:verdict:v1",
        predicate=Predicate(origin, verdict.position, verdict.data, msgspec.Raw(report)),
    )
    return seal(PAYLOAD_TYPE, msgspec.json.encode(statement), signers)


def open_statement(envelope: object, verifiers: Sequence[Verifier]) -> Statement:
    payload_type, payload = unseal(envelope, verifiers)
    if payload_type != PAYLOAD_TYPE:
        raise Unproved(f"The envelope holds {payload_type}, not an in-toto statement.")
    try:
        return msgspec.json.decode(payload, type=Statement)
    except msgspec.DecodeError as error:
        raise Unproved(f"The statement is not about a Troth verdict ({error}).") from error
