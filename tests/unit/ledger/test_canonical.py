import json
import struct
from datetime import UTC, datetime

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.shared_data import shared
from troth_contracts.errors import InvalidArgument
from troth_ledger.canonical import canonical, is_canonical

TEXT = st.text(st.characters(max_codepoint=127), max_size=6) | st.text(max_size=2)
NUMBERS = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(-1e-3, 1e-3)
    | st.floats(1e14, 1e22)
    | st.integers(-(2**53) + 1, 2**53 - 1)
)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_the_published_documents(name):
    given_ = shared(f"rfc8785_jcs/input/{name}.json").read_bytes()
    expected = shared(f"rfc8785_jcs/output/{name}.json").read_bytes()
    assert canonical(json.loads(given_)) == expected
    assert is_canonical(expected)
    assert not is_canonical(given_)


def test_the_published_numbers():
    for row in json.loads(shared("rfc8785_jcs/rfc8785_numbers.json").read_bytes()):
        [number] = struct.unpack(">d", bytes.fromhex(row["ieee754_hex"]))
        if row["expected"] is None:
            with pytest.raises(InvalidArgument):
                canonical([number])
        else:
            assert canonical(number).decode() == row["expected"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(DOCUMENTS)
def test_the_quick_path_writes_what_the_reference_does(document):
    assert canonical(document) == rfc8785.dumps(document)
    assert is_canonical(canonical(document))


@pytest.mark.parametrize(
    "value",
    [2**53, -(2**53), 10**30, float("inf"), {1: 2}, b"a", {"a"}, datetime.now(UTC), "\ud800"],
)
def test_a_value_with_no_exact_form_is_refused(value):
    for document in (value, [value], [0, value], {"a": value}):
        with pytest.raises(InvalidArgument, match="not_canonical_json"):
            canonical(document)


@pytest.mark.parametrize("text", [b'{"a":1,"a":1}', b'{"a":1.0}', b'{"a": 1}', b"[NaN]", b"[-0]"])
def test_other_spellings_are_not_canonical(text):
    assert not is_canonical(text)
