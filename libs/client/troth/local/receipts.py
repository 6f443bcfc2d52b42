"""Sealing, signing and verifying the receipts of local runs."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from troth_contracts.definitions import DefinitionIdentity
from troth_contracts.errors import FailedPrecondition, InvalidArgument, TooLarge, TrothError
from troth_contracts.local_runs import LocalReceipt, ReceiptFile
from troth_domain.definitions.catalog import find, identity, list_definitions
from troth_ledger.canonical import canonical, fingerprint
from troth_ledger.dsse import seal, unseal
from troth_ledger.notes import Signer, Unproved, Verifier

PAYLOAD_TYPE = "application/vnd.troth.local-receipt.v1+json"
MAX_BYTES = 16 * 2**20


@dataclass(frozen=True)
class ReceiptCheck:
    """Three separate findings. None means that the question does not arise."""

    intact: bool
    signed: bool = False
    trusted: bool | None = None
    """None when no trusted key was given."""
    protocol_recognised: bool | None = None
    """None when the receipt does not name its protocol."""
    problem: str | None = None
    receipt: LocalReceipt | None = None

    @property
    def ok(self) -> bool:
        return self.intact and self.trusted is not False

    def document(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self), "receipt": self.receipt and self.receipt.document()}

    def lines(self) -> list[str]:
        if not self.intact:
            return [f"Intact: no. {self.problem}"]
        trusted = {True: "yes", False: "no", None: "not checked, as no key was given"}
        unsigned = "no. It is unsigned, so anyone could have made it"
        recognised = {True: "yes", False: "no", None: "it names none"}
        return [
            "Intact: yes",
            f"Signed by a trusted key: {trusted[self.trusted] if self.signed else unsigned}",
            f"Protocol recognised: {recognised[self.protocol_recognised]}",
        ]


def seal_receipt(
    receipt: LocalReceipt,
    signer: Signer | None = None,
    *,
    protocol: DefinitionIdentity | None = None,
) -> bytes:
    """`protocol` is the identity that the signer means to vouch for."""
    if signer:
        _refuse_conflicting_identity(receipt, protocol)
    # The signer is named inside the digest, so that removing the signature is an edit too.
    receipt = receipt.model_copy(update={"signer": signer and str(signer.verifier)})
    body = receipt.document()
    envelope = seal(PAYLOAD_TYPE, canonical(body), [signer]) if signer else None
    file = ReceiptFile(receipt=receipt, digest=fingerprint(body), envelope=envelope)
    return (json.dumps(file.document(), indent=2) + "\n").encode()


def _refuse_conflicting_identity(
    receipt: LocalReceipt, protocol: DefinitionIdentity | None
) -> None:
    if not (released := receipt.protocol):
        return
    installed = (identity(listed.definition) for listed in list_definitions())
    namesakes = [known for known in installed if known.reference == released.reference]
    for other in [protocol, *namesakes]:
        if other and not _same(other, released):
            raise FailedPrecondition(
                "definition_conflict",
                f"The receipt names {released.reference} ({released.digest}), which is not "
                f"{other.reference} ({other.digest}). Run it again under the right definition.",
            )


def _same(one: DefinitionIdentity, other: DefinitionIdentity) -> bool:
    return (one.id, one.version, one.digest) == (other.id, other.version, other.digest)


def comparable(one: LocalReceipt, other: LocalReceipt) -> bool:
    alike = one.protocol and other.protocol and _same(one.protocol, other.protocol)
    return bool(alike) and one.weighted_by == other.weighted_by


def verify_receipt(content: bytes, keys: Sequence[Verifier | str] = ()) -> ReceiptCheck:
    if len(content) > MAX_BYTES:
        raise TooLarge("receipt_too_large", "A receipt is at most 16 MiB. Is it the right file?")
    trusted = [Verifier.parse(key) if isinstance(key, str) else key for key in keys]
    try:
        receipt, signer = _opened(content)
    except (Unproved, InvalidArgument, ValueError, RecursionError) as error:
        problem = str(error) if isinstance(error, Unproved) else "It is not a well-formed receipt."
        return ReceiptCheck(intact=False, trusted=False if trusted else None, problem=problem)
    return ReceiptCheck(
        intact=True,
        signed=signer is not None,
        trusted=signer in trusted if trusted else None,
        protocol_recognised=_recognised(receipt),
        receipt=receipt,
    )


def _opened(content: bytes) -> tuple[LocalReceipt, Verifier | None]:
    written = json.loads(content, object_pairs_hook=_each_key_once)
    file = ReceiptFile.model_validate(written)
    body = file.receipt.document()
    # Validation fills in defaults and converts types, and an edit must not hide behind that.
    if canonical(written) != canonical(file.document()) or fingerprint(body) != file.digest:
        raise Unproved("Its content does not match its digest.")
    if file.receipt.signer is None and file.envelope is None:
        return file.receipt, None
    signer = Verifier.parse(file.receipt.signer or "")
    if unseal(file.envelope, [signer]) != (PAYLOAD_TYPE, canonical(body)):
        raise Unproved("Its content is not what was signed.")
    signature = written["envelope"]["signatures"][0]
    signatures = [{"keyid": signer.label, "sig": signature["sig"]}]
    if file.envelope != seal(PAYLOAD_TYPE, canonical(body), []) | {"signatures": signatures}:
        raise Unproved("Its envelope has been changed.")
    return file.receipt, signer


def _each_key_once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    pairs = list(pairs)
    if len(fields := dict(pairs)) < len(pairs):
        raise Unproved("It gives a field twice.")
    return fields


def _recognised(receipt: LocalReceipt) -> bool | None:
    if not (released := receipt.protocol):
        return None
    try:
        known = find(released.reference)
    except TrothError:
        return False
    return _same(identity(known), released) and (
        (released.primary_metric, released.metrics) == (known.primary_metric, known.metrics)
    )
