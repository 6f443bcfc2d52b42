"""RFC 8785 canonical JSON, and the fingerprints and ids made from it."""

import hashlib
import json
from typing import Any

import msgspec
import rfc8785

from troth_contracts.errors import InvalidArgument

_SHAPES = bytes.maketrans(b"123456789:[", b"000000000,,")
"""Every digit as a zero, and whatever can open a number as a comma."""


def _plain_fraction(text: str) -> float:
    if "e" in text or text.endswith(".0"):
        raise ValueError(text)
    return float(text)


_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_decode_plain = msgspec.json.Decoder(float_hook=_plain_fraction).decode


def _quickly(document: Any) -> bytes | None:
    """msgspec's sorted output, ten times as fast as rfc8785, where it must be the same bytes.

    They differ on whole floats and exponents (the hook), on values that are not JSON (the round
    trip), on keys above U+FFFF, and on integers from 2^53, which have 16 digits or more.
    """
    try:
        encoded = _encode_sorted(document)
        if _decode_plain(encoded) != document:
            return None
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError):
        return None
    return encoded if _short_ascii(encoded) else None


def _short_ascii(encoded: bytes) -> bool:
    shape = b"," + encoded.translate(_SHAPES, b"-")
    return encoded.isascii() and b",0000000000000000" not in shape


def canonical(document: Any) -> bytes:
    try:
        return _quickly(document) or rfc8785.dumps(document)
    except (rfc8785.CanonicalizationError, UnicodeError) as error:
        raise InvalidArgument(
            "not_canonical_json",
            f"This value has no exact JSON form ({error}). Send it as a string.",
        ) from error


def is_canonical(encoded: bytes) -> bool:
    try:
        if _encode_sorted(_decode_plain(encoded)) == encoded and _short_ascii(encoded):
            return True
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    try:
        # RFC 8785 reads every number as a double: 1e20 is written with no exponent.
        return rfc8785.dumps(json.loads(encoded, parse_int=float)) == encoded
    except (ValueError, RecursionError):
        return False


def fingerprint_bytes(content: bytes | memoryview) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def fingerprint(document: Any) -> str:
    return fingerprint_bytes(canonical(document))


def content_id(prefix: str, document: Any) -> str:
    """An id that the same content always gets: a prefix and 128 bits of its fingerprint."""
    return f"{prefix}_{hashlib.sha256(canonical(document)).hexdigest()[:32]}"
