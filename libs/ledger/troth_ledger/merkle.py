"""The Merkle tree of RFC 6962, section 2.1, and the proof checks of RFC 9162, section 2.1.

A span is the leaves `start` to `end - 1`, counted from 0, so `end` is its last entry's position.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

Span = tuple[int, int]

HASH_BYTES = 32
EMPTY_ROOT = sha256(b"").digest()


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def _fold(hashes: Sequence[bytes]) -> bytes:
    root = hashes[-1] if hashes else EMPTY_ROOT
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


@dataclass(slots=True)
class Frontier:
    """A tree's right edge: one hash for each set bit of its size, and all that growth needs."""

    size: int = 0
    hashes: list[bytes] = field(default_factory=list)

    def push(self, leaf: bytes) -> bytes:
        """Add a leaf hash. Returns its tower: the hashes of the perfect subtrees that end with it,
        lowest first. The towers of all leaves are the whole tree, at two hashes a leaf."""
        tower = node = leaf
        carry = self.size
        while carry & 1:
            node = sha256(b"\x01" + self.hashes.pop() + node).digest()
            tower += node
            carry >>= 1
        self.hashes.append(node)
        self.size += 1
        return tower

    def root(self) -> bytes:
        return _fold(self.hashes)

    def copy(self) -> "Frontier":
        return Frontier(self.size, self.hashes.copy())


def _subtrees(span: Span) -> list[tuple[int, int]]:
    """The (end, height) of the perfect subtrees that make up a span, left to right."""
    start, end = span
    found = []
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        found.append((start, height))
    return found


def towers_needed(spans: Sequence[Span]) -> list[int]:
    """The positions whose towers give these spans' hashes."""
    return sorted({end for span in spans for end, _ in _subtrees(span)})


def subtree_hashes(span: Span, towers: Mapping[int, bytes]) -> list[bytes]:
    return [towers[end][height * HASH_BYTES :][:HASH_BYTES] for end, height in _subtrees(span)]


def span_hash(span: Span, towers: Mapping[int, bytes]) -> bytes:
    return _fold(subtree_hashes(span, towers))


def _split(start: int, end: int) -> int:
    """After the largest power of two that is smaller than the span."""
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_spans(index: int, size: int) -> list[Span]:
    """PATH(m, D[n]): the spans whose hashes prove that leaf `index` is in the tree of `size`."""
    spans = []
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(first: int, second: int) -> list[Span]:
    """PROOF(m, D[n]): the spans whose hashes prove that the second tree extends the first."""
    if first == 0:
        return []
    spans = []
    start, end = 0, second
    while end != first:
        middle = _split(start, end)
        if first <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:
        spans.append((start, end))
    return spans[::-1]


def proves_inclusion(
    proof: Sequence[bytes], *, leaf: bytes, index: int, size: int, root: bytes
) -> bool:
    if not 0 <= index < size:
        return False
    spans = inclusion_spans(index, size)
    if not _fits(proof, spans):
        return False
    node = leaf
    for (start, _), sibling in zip(spans, proof, strict=True):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    return node == root


def proves_consistency(
    proof: Sequence[bytes], *, first: int, first_root: bytes, second: int, second_root: bytes
) -> bool:
    if not 0 <= first <= second:
        return False
    if first == 0:
        return not proof and first_root == EMPTY_ROOT and (second > 0 or second_root == EMPTY_ROOT)
    spans = consistency_spans(first, second)
    if not _fits(proof, spans):
        return False
    steps = list(zip(spans, proof, strict=True))
    # The walk starts at the subtree that ends the first tree. Where that is the whole first tree,
    # the proof leaves it out.
    old = new = steps.pop(0)[1] if spans and spans[0][1] == first else first_root
    for (start, _), sibling in steps:
        if start >= first:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    return old == first_root and new == second_root


def _fits(proof: Sequence[bytes], spans: Sequence[Span]) -> bool:
    return len(proof) == len(spans) and all(len(node) == HASH_BYTES for node in proof)
