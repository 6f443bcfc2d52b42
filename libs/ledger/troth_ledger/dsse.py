"""DSSE v1 envelopes: a payload and its type, signed together."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import msgspec

from troth_ledger.notes import Signer, Unproved, Verifier


class _Signature(msgspec.Struct):
    sig: str


class _Envelope(msgspec.Struct, rename="camel"):
    payload_type: str
    payload: str
    signatures: list[_Signature]


def _pre_authentication_encoding(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _either_base64(text: str) -> bytes:
    return b64decode(text.replace("-", "+").replace("_", "/"), validate=True)


def seal(payload_type: str, payload: bytes, signers: Sequence[Signer]) -> dict[str, Any]:
    message = _pre_authentication_encoding(payload_type, payload)
    return {
        "payloadType": payload_type,
        "payload": b64encode(payload).decode(),
        "signatures": [
            {"keyid": signer.verifier.label, "sig": b64encode(signer.sign(message)).decode()}
            for signer in signers
        ],
    }


def unseal(envelope: object, verifiers: Sequence[Verifier]) -> tuple[str, bytes]:
    """The payload's type and bytes, if a trusted key signed them. `keyid` is only a hint."""
    try:
        parsed = msgspec.convert(envelope, _Envelope)
        payload = _either_base64(parsed.payload)
        signatures = [_either_base64(signature.sig) for signature in parsed.signatures]
        message = _pre_authentication_encoding(parsed.payload_type, payload)
    except (msgspec.ValidationError, ValueError) as error:
        raise Unproved(f"It is not a DSSE envelope ({error}).") from error
    if not any(key.accepts(signature, message) for key in verifiers for signature in signatures):
        raise Unproved("None of the trusted keys signed this envelope as it stands.")
    return parsed.payload_type, payload
