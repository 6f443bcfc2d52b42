import json
from hashlib import sha256

import pytest
from tlog_scales.tlog import ConsistencyProof, InclusionProof

from tests.shared_data import shared
from troth_ledger.merkle import (
    Frontier,
    consistency_spans,
    inclusion_spans,
    leaf_hash,
    proves_consistency,
    proves_inclusion,
    span_hash,
    towers_needed,
)

LEAVES = [b"entry %d" % n for n in range(34)]
STRANGER = sha256(b"stranger").digest()


def literal_root(leaves):
    """MTH, as RFC 6962 writes it."""
    if len(leaves) < 2:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    k = max(2**power for power in range(64) if 2**power < len(leaves))
    return sha256(b"\x01" + literal_root(leaves[:k]) + literal_root(leaves[k:])).digest()


def grown(leaves):
    tree, towers = Frontier(), {}
    roots = [tree.root()]
    for position, leaf in enumerate(leaves, 1):
        towers[position] = tree.push(leaf_hash(leaf))
        roots.append(tree.root())
    return roots, lambda spans: [span_hash(span, towers) for span in spans]


def spoiled(proof):
    yield [*proof, STRANGER]
    yield [STRANGER, *proof]
    for n in range(len(proof)):
        yield proof[:n] + proof[n + 1 :]
        yield [*proof[:n], STRANGER, *proof[n + 1 :]]


def test_the_published_roots_and_proofs():
    vectors = json.loads(shared("rfc6962_merkle/merkle_vectors.json").read_bytes())
    roots, hashes = grown([bytes.fromhex(leaf) for leaf in vectors["leaves"]])
    assert [root.hex() for root in roots] == vectors["roots_by_size"]
    for case in vectors["inclusion"]:
        proof = hashes(inclusion_spans(case["leaf_index"], case["tree_size"]))
        assert [node.hex() for node in proof] == case["proof"]
    for case in vectors["consistency"]:
        proof = hashes(consistency_spans(case["size1"], case["size2"]))
        assert [node.hex() for node in proof] == case["proof"]


def test_roots_match_the_literal_definition():
    assert grown(LEAVES)[0] == [literal_root(LEAVES[:size]) for size in range(len(LEAVES) + 1)]


def test_every_inclusion_proof_holds_and_no_spoiled_one_does():
    roots, hashes = grown(LEAVES)
    for size in range(1, len(roots)):
        for index in range(size):
            proof = hashes(inclusion_spans(index, size))
            claim = {"leaf": leaf_hash(LEAVES[index]), "index": index, "size": size}
            claim["root"] = roots[size]
            InclusionProof(index, size, proof).check(claim["leaf"], roots[size])
            assert proves_inclusion(proof, **claim)
            assert not any(proves_inclusion(bad, **claim) for bad in spoiled(proof))
            for wrong in ({"index": index + 1}, {"index": index - 1}, {"leaf": STRANGER}):
                assert not proves_inclusion(proof, **claim | wrong)


def test_every_consistency_proof_holds_and_no_spoiled_one_does():
    roots, hashes = grown(LEAVES)
    for second in range(len(roots)):
        for first in range(second + 1):
            proof = hashes(consistency_spans(first, second))
            claim = {"first": first, "first_root": roots[first], "second": second}
            claim["second_root"] = roots[second]
            assert proves_consistency(proof, **claim)
            assert not any(proves_consistency(bad, **claim) for bad in spoiled(proof))
            assert not proves_consistency(proof, **claim | {"first_root": STRANGER})
            if first:
                assert not proves_consistency(proof, **claim | {"second_root": STRANGER})
            if 0 < first < second:
                ConsistencyProof(first, second, proof).check(roots[first], roots[second])


@pytest.mark.parametrize("size", [10**6, 10**12 + 7])
def test_a_proof_reads_a_logarithmic_number_of_rows(size):
    for index in (0, size // 3, size - 1):
        assert len(towers_needed(inclusion_spans(index, size))) <= 2 * size.bit_length()
        assert len(towers_needed(consistency_spans(index, size))) <= 2 * size.bit_length()
