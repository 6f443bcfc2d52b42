import numpy as np
import polars as pl
import pytest

from troth_tables import gaps
from troth_tables.erasure import Erased, are_erased
from troth_tables.read.searching import every_text

KEY = bytes(32)


@pytest.mark.parametrize("seed", range(20))
def test_rows_keep_their_places_through_any_erasures(seed):
    rng = np.random.default_rng(seed)
    keys, splits = [f"k{n}" for n in range(30)], rng.choice(["train", "test"], 30)
    rows = first = pl.DataFrame({"entity": keys, "split": splits, "feature:x": range(30)})
    found = None
    for _ in range(3):
        gone = pl.Series(rng.random(rows.height) < 0.4)
        new = gaps.gaps_of(rows.filter(gone), gone.arg_true().to_numpy(), KEY)
        rows, found = rows.filter(~gone), gaps.merged(found, new)
    whole = gaps.with_gaps(rows, found)
    blank = are_erased(whole["entity"], Erased.of(["nobody"]))
    assert whole["split"].equals(first["split"])
    assert whole.filter(~blank).equals(first.filter(~blank))
    assert whole.filter(blank)["feature:x"].null_count() == 30 - rows.height


@pytest.mark.parametrize(
    "content",
    [
        b"id;note\n1; c-17 \n2;x\n",
        b'{"id": 1, "who": {"keys": ["c-17"]}}\n{"id": 2, "who": {"keys": []}}\n',
        b"c-17,1\nc-18,0\n",
    ],
)
def test_a_key_is_found_in_any_cell_of_a_file(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert any("c-17" in texts for texts in every_text(tmp_path / "file", tmp_path))
