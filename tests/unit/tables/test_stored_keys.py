"""Keys that 0.1.0 read differently still meet the tables that it stored."""

from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from tests.unit.tables.files import BINARY, dataset, read
from troth_contracts.columns import DatasetColumns, ScoreColumns
from troth_tables.alignment import align
from troth_tables.bind.scores import bind_scores
from troth_tables.bind.stored_keys import former_identity
from troth_tables.erasure import Erased, drop_erased


def keyed(ids):
    return pl.DataFrame({"id": ids, "y": [0, 1], "p": [0.25, 0.75]})


# Each file, and the keys that 0.1.0 stored for it.
FILES = {
    "accents": (keyed(["Jose\u0301", "Zoe\u0308"]), ["Jose\u0301", "Zoe\u0308"]),
    "decimals": (keyed([Decimal("7.000"), Decimal("8.500")]), ["7.000", "8.500"]),
    "times": (
        keyed([datetime.fromisoformat(f"2026-03-0{day}") for day in (1, 2)]),
        ["2026-03-01 00:00:00.000000", "2026-03-02 00:00:00.000000"],
    ),
    "quotes": ('y, id, p\n0, "a", 0.25\n1, "b", 0.75\n', ['"a"', '"b"']),
}


@pytest.mark.parametrize(("source", "stored"), FILES.values(), ids=FILES)
def test_a_stored_dataset_takes_its_file_as_scores_and_is_recognised_in_it(source, stored):
    old = pl.DataFrame({"entity": stored})
    columns = ScoreColumns(entity="id", labels={"y": "p"})
    answers = bind_scores(read(source), columns, {"y": BINARY}, old)
    assert align(old, answers)["score:y"].to_list() == [0.25, 0.75]
    again = dataset(source)
    assert again["entity"].to_list() != stored
    assert former_identity(read(source), DatasetColumns(entity="id"), again).equals(old)


def test_two_spellings_that_were_stored_as_two_keys_keep_their_own_scores():
    old, source = pl.DataFrame({"entity": ["e\u0301", "\u00e9"]}), keyed(["e\u0301", "\u00e9"])
    answers = bind_scores(
        read(source), ScoreColumns(entity="id", labels={"y": "p"}), {"y": BINARY}, old
    )
    assert align(old, answers)["score:y"].to_list() == [0.25, 0.75]


def test_an_erasure_holds_across_spellings():
    old, new = ["Jose\u0301", "7.000000000"], ["Jos\u00e9", "7"]
    for stored, erased in ((old, new), (new, old)):
        kept, _ = drop_erased(pl.DataFrame({"entity": [*stored, "7.0"]}), Erased.of(erased))
        assert kept["entity"].to_list() == ["7.0"]
