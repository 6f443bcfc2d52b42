"""RFC 8785 canonical JSON, and the fingerprints and ids made from it."""

import hashlib
from typing import Any

import rfc8785

from troth_contracts.errors import InvalidArgument


def canonical(document: Any) -> bytes:
    try:
        return rfc8785.dumps(document)
    except rfc8785.CanonicalizationError as error:
        raise InvalidArgument(
            "not_canonical_json",
            f"This value has no exact JSON form ({error}). Send it as a string.",
        ) from error


def fingerprint_bytes(content: bytes | memoryview) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def fingerprint(document: Any) -> str:
    return fingerprint_bytes(canonical(document))


def content_id(prefix: str, document: Any) -> str:
    """An id that the same content always gets: a prefix and 128 bits of its fingerprint."""
    return f"{prefix}_{hashlib.sha256(canonical(document)).hexdigest()[:32]}"
