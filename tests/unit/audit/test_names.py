import json
import random

import pytest

from troth_audit.names import lexemes_of, query_terms


def indexed(**data):
    entry = {"type": "troth.model.registered.v1", "subject": f"mdl_{0:032}", "data": data}
    return lexemes_of(json.dumps(entry).encode())


def finds(query, **data):
    """What PostgreSQL does with the terms."""
    lexemes = indexed(**data).split()
    return all(
        any(each.startswith(word) if prefix else each == word for each in lexemes)
        for _, word, prefix in (term.split("'") for term in query_terms(query))
    )


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("STRASSE", "Straße"),
        ("istanbul", "İSTANBUL"),
        ("οδοσ", "ΟΔΌΣ"),
        ("U\u0308ber", "über"),
        ("\uff47\uff42\uff44\uff54", "gbdt"),
        ("v2 churn", "churn_model-v2"),
        ("a" * 60, "a" * 60),
    ],
)
def test_a_name_is_found_however_it_is_typed(query, name):
    assert finds(query, name=name)


def test_a_version_is_matched_whole():
    found = [finds("gbdt@2", name="gbdt", version=v) for v in ("2", "21", "12", None)]
    assert found == [True, False, False, False]


def test_any_part_of_any_name_finds_it():
    rng = random.Random(0)
    for _ in range(300):
        name = "x" + "".join(rng.choices("aBß7 -_.'\\Éǅ模型\u3000🙂\t", k=rng.randrange(40)))
        start = rng.randrange(len(name))
        assert finds(name[start : rng.randrange(start, len(name)) + 1], name=name)


def test_an_entry_with_no_name_has_no_row_and_a_huge_one_fits():
    assert indexed(rows=3, holdout_id=f"dst_{0:032}") is None
    letters = random.Random(0).choices([*map(chr, range(0x20000, 0x20100))], k=16_000)
    assert len(indexed(note="".join(letters)).encode()) < 2**19
