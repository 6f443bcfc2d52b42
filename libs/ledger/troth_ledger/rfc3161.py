"""RFC 3161 requests and responses. In troth-client this module needs the extra `timestamps`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimestampRequestBuilder,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from troth_contracts.errors import InvalidArgument
from troth_ledger.notes import Unproved

_GRANTED = 0


def request_for(message: bytes) -> tuple[bytes, int | None]:
    """A TimeStampReq for the message's SHA-256, and its nonce. It asks for the certificates."""
    request = TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()
    return request.as_bytes(), request.nonce


def claimed_time(response: bytes, message: bytes, nonce: int | None = None) -> datetime:
    """The time in a TimeStampResp that is for this message, whoever signed it."""
    with _readable():
        decoded = decode_timestamp_response(response)
        if decoded.status != _GRANTED:
            raise Unproved(f"The authority refused it, with status {decoded.status}.")
        stamped = decoded.tst_info
        if stamped.message_imprint.message != hashlib.sha256(message).digest():
            raise Unproved("It is the timestamp of something else.")
        if nonce is not None and stamped.nonce != nonce:
            raise Unproved("It answers another request.")
        if not decoded.signed_data.certificates:
            raise Unproved("It lacks the authority's certificate.")
        return stamped.gen_time


class Authorities:
    """The timestamp authorities that a verifier trusts, by their root certificates in PEM."""

    def __init__(self, pem: bytes) -> None:
        try:
            roots = x509.load_pem_x509_certificates(pem)
        except ValueError as error:
            raise InvalidArgument(
                "bad_timestamp_root",
                "The timestamp root must hold the authority's root certificate in PEM. To convert "
                "one from DER, run `openssl x509 -inform der -in FILE -out root.pem`.",
            ) from error
        self._verifier = VerifierBuilder(roots=roots).build()

    def time_of(self, response: bytes, message: bytes) -> datetime:
        """The time by which a trusted authority had seen the message.

        Its certificate must have been valid then, and may have expired since.
        """
        time = claimed_time(response, message)
        with _readable():
            try:
                self._verifier.verify_message(decode_timestamp_response(response), message)
            except VerificationError as error:
                raise Unproved(
                    "It was altered, or no authority under the roots that you gave signed it "
                    f"({error})."
                ) from error
        return time


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (ValueError, x509.InvalidVersion, x509.DuplicateExtension) as error:
        raise Unproved("It is not an RFC 3161 response.") from error
