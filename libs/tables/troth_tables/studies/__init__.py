"""A study's batches as canonical tables.

Every batch has `entity`, `anchor` if the study has anchors, `row` and `salt`. `row` is the row's
place in the study, from 0. `salt` is keyed, so that nobody can test a guess at a small batch
against its fingerprint.

- Predictions add `slice:NAME`, and each scorer's answer columns as `SCORER_ID/score:LABEL_ID`.
- Outcomes add, for each label, `label:ID`, `outcome_at:ID`, and `settled:ID`, which says whether
  this batch settles that outcome. One that is settled and empty is unknown. `row` is empty for an
  outcome that came before any prediction.
"""

ROW = "row"
SALT = "salt"
KEY_HASH = "key_hash"
"""Only in blank rows, which stand for erased ones: what `key_hashes` gave for them."""
LOOK = "look"
"""The column of a study's targets that holds the first look to take each row, from 1."""


def key_columns(names: list[str]) -> list[str]:
    return [name for name in ("entity", "anchor") if name in names]


def scorer_prefix(scorer_id: str) -> str:
    return f"{scorer_id}/"
