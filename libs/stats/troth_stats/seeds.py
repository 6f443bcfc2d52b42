"""Seeds by name, so that adding one random stream never moves another.

A stream's seed is the first 64 bits of a SHA-256 over the root seed, a name and a purpose.
Entities take their draws in sorted order.
"""

import hashlib

from troth_ledger.canonical import canonical


def named_seed(root_seed: int, name: str, purpose: str) -> int:
    """The first 64 bits of the SHA-256 of the three arguments as canonical JSON."""
    # As text, the root may itself be a named seed: canonical JSON numbers stop at 2^53.
    document = {"root_seed": str(root_seed), "name": name, "purpose": purpose}
    return int.from_bytes(hashlib.sha256(canonical(document)).digest()[:8])
