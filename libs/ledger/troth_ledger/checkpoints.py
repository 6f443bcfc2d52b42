"""Signed statements of a ledger's size and root, as in C2SP tlog-checkpoint v1.0.0."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from troth_contracts.errors import InvalidArgument
from troth_ledger.merkle import proves_consistency
from troth_ledger.notes import Signer, Unproved, Verifier, open_note, sign_note, split_note

_TEXT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def signed(self, signers: Sequence[Signer]) -> str:
        return sign_note(f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n", signers)


def parse_checkpoint(text: str) -> Checkpoint:
    found = _TEXT.fullmatch(text)
    if not found:
        raise Unproved("It is not a checkpoint: an origin, a size and a root hash, a line each.")
    return Checkpoint(found[1], int(found[2]), b64decode(found[3]))


def unverified_checkpoint(note: str) -> Checkpoint:
    """What a note claims, for uses that do not rest on its being true."""
    try:
        return parse_checkpoint(split_note(note)[0])
    except Unproved as error:
        raise InvalidArgument(
            "not_a_checkpoint", f"{error} `troth audit checkpoint` prints one."
        ) from error


def open_checkpoint(note: str, verifiers: Sequence[Verifier]) -> Checkpoint:
    return parse_checkpoint(open_note(note, verifiers))


def require_extension(earlier: Checkpoint, later: Checkpoint, proof: Sequence[bytes]) -> None:
    if later.origin != earlier.origin:
        raise Unproved(
            f"The origin has changed from {earlier.origin} to {later.origin}: this is another "
            "ledger, or it was restarted after entries were lost."
        )
    if later.size < earlier.size:
        raise Unproved(
            f"The tail was cut: the ledger had {earlier.size:,} entries and now has "
            f"{later.size:,}.",
            later.size + 1,
        )
    if not proves_consistency(
        proof,
        first=earlier.size,
        first_root=earlier.root,
        second=later.size,
        second_root=later.root,
    ):
        raise Unproved(
            f"The ledger has forked: its first {earlier.size:,} entries are not those that the "
            "earlier checkpoint signed."
        )


def decoded_hashes(proof: Sequence[str]) -> list[bytes]:
    try:
        return [b64decode(node, validate=True) for node in proof]
    except ValueError as error:
        raise Unproved("A proof holds a hash that is not base64.") from error
