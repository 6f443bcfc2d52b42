"""The shortcuts that only long columns take give what the plain ways do."""

import numpy as np
import polars as pl
import pytest

from troth_contracts.columns import ScoreColumns
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.bind.scores import bind_scores
from troth_tables.ordering import sort_rows
from troth_tables.read.reader import read_table

NUMBERS = np.random.default_rng(0).permutation(6000)


@pytest.mark.parametrize(
    "key",
    [
        "c{}".format,
        lambda n: f"{n % 3}-a-long-shared-stem-{n // 7}",
        lambda n: "é\0z"[n % 3] * (n % 11),
        lambda _: "same",
        lambda n: np.uint64(n // 2) << np.uint64(52),
    ],
)
def test_rows_are_sorted_as_their_text_is(key):
    frame = pl.DataFrame(
        {"entity": [key(n) for n in NUMBERS], "target": NUMBERS, "other": -NUMBERS}
    )
    by = ["entity", "target"]
    assert sort_rows(frame, by).equals(frame.sort(by))


def test_a_column_of_few_values_is_read_whole_and_its_bad_row_is_named():
    def table(last):
        return read_table(("a;b\n" + "1,5;x\n 2 ;x\nNA;x\n" * 500 + f"{last};x\n").encode())

    assert numbers(table("7"), "a").to_list() == [1.5, 2, None] * 500 + [7]
    assert try_numbers(table("many"), "a")[1] == 1500
    with pytest.raises(InvalidArgument, match="line 1502"):
        numbers(read_table(("a;b\n" + "2;x\n" * 1500 + "1,250;x\n").encode()), "a")


def test_one_table_gives_each_scorer_its_own_keys_and_scores():
    keys = {"id": [f"c{n:04}" for n in NUMBERS], "other": [f"c{5999 - n:04}" for n in NUMBERS]}
    table = read_table({**keys, "new": NUMBERS + 0.5, "old": -NUMBERS - 0.5})

    def bound(entity, column):
        columns = ScoreColumns(entity=entity, labels={"y": column})
        return bind_scores(table, columns, {"y": Label(name="y", task="regression")})["score:y"]

    rising = (np.arange(6000) + 0.5).tolist()
    assert bound("id", "new").to_list() == (-bound("id", "old")).to_list() == rising
    assert bound("other", "new").to_list() == rising[::-1]
