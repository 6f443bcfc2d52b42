"""Joins scores to targets: by key, never by position, and never from the future."""

from typing import TypedDict

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.duplicates import described
from troth_tables.names import quoted
from troth_tables.read.table import first
from troth_tables.roles import Role, answer_columns

_EXAMPLES = 5


class ScoreCounts(TypedDict):
    """Nothing here comes from a user's rows, so it may go on the ledger."""

    rows: int
    targets: int
    answered: int
    """Targets with an answer for every bound label."""
    unanswered: int
    other_splits: int
    """Rows whose key the dataset has only outside this split."""
    unmatched: int
    """Rows whose key the dataset lacks, which only a history with `as_of` may have."""


def align(targets: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """The answer columns of `scores`, one row for each target, null where there is none."""
    keys = _keys(targets, scores)
    answers = answer_columns(scores.columns) + Role.SAMPLES.columns(scores.columns)
    if "as_of" in scores:
        rows = targets.select(*keys, "anchor").with_row_index("row").sort("anchor")
        joined = rows.join_asof(
            scores.sort("as_of"),
            left_on="anchor",
            right_on="as_of",
            by=keys,
            check_sortedness=False,
        )
        return joined.sort("row").select(answers)
    if _same_keys(targets, scores, keys):
        return scores.select(answers)
    joined = targets.select(keys).join(scores, on=keys, how="left", maintain_order="left")
    return joined.select(answers)


def _same_keys(targets: pl.DataFrame, scores: pl.DataFrame, keys: list[str]) -> bool:
    """Both are sorted, so a complete score file needs no join."""
    return targets.height == scores.height and all(targets[it].equals(scores[it]) for it in keys)


def first_with_several_anchors(targets: pl.DataFrame) -> int | None:
    """The first row whose entity has had another anchor."""
    anchor = pl.col("anchor")
    return first(targets.select(anchor != anchor.first().over("entity")).to_series())


def _keys(targets: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    keys = [name for name in ("entity", "target") if name in scores]
    if "target" in scores and "target" not in targets:
        raise InvalidArgument(
            "target_not_in_dataset",
            "The scores bind `target`, and the dataset has no target ids. Bind `entity` alone.",
        )
    if "as_of" in scores and "anchor" not in targets:
        raise InvalidArgument(
            "anchor_required",
            "The scores bind `as_of`, and the dataset has no anchors to compare it with. "
            "Give one row for each target, without `as_of`.",
        )
    ids = targets["target"].n_unique() if keys == ["target"] else targets.height
    if ids < targets.height and ids < targets.n_unique(["entity", "target"]):
        raise InvalidArgument(
            "entity_required",
            "Several entities of the dataset use the same target id. Bind `entity` as well.",
        )
    if keys == ["entity"] and "anchor" in targets and "as_of" not in scores:
        row = first_with_several_anchors(targets)
        if row is not None:
            example = "" if "target" in targets else f" (such as {quoted(targets['entity'][row])})"
            raise InvalidArgument(
                "as_of_required",
                f"Some entities{example} have several anchors, and one score "
                "for all of them would carry the future back. Bind `as_of` or `target`.",
            )
    return keys


def check_scores(
    dataset: pl.DataFrame,
    scores: pl.DataFrame,
    *,
    split: str = "test",
    partial: bool = False,
    name: str = "the score file",
) -> ScoreCounts:
    """Sealing is final, so everything that looks like a slip is refused before it."""
    in_split = dataset["split"] == split
    if not in_split.any():
        raise InvalidArgument(
            "split_empty", f"The dataset has no {split} targets. Choose a split that it has."
        )
    keys = _keys(dataset, scores)
    targets = dataset.select(it for it in ("entity", "anchor", "target") if it in dataset)
    targets = targets.filter(in_split)
    blank = align(targets, scores).select(pl.any_horizontal(pl.all().is_null())).to_series()
    elsewhere = unknown = scores.select(keys).clear()
    if not _same_keys(targets, scores, keys):
        elsewhere = scores.select(keys).join(targets, on=keys, how="anti", maintain_order="left")
        unknown = elsewhere.join(dataset.select(keys), on=keys, how="anti", maintain_order="left")
    strangers = ""
    if unknown.height and "as_of" not in scores:
        strangers = f" Unknown to the dataset: {_examples(unknown)}."
    if blank.all() or (blank.any() and not partial):
        # A built dataset's test entities and anchors are secret, and its target ids are not.
        public = ["target"] if "target" in targets and keys == ["entity"] else keys
        missing = targets.filter(blank).select(public).unique(maintain_order=True)
        in_time = " at or before their anchor" if "as_of" in scores else ""
        raise InvalidArgument(
            "scores_incomplete",
            f"{name} has no answer{in_time} for {blank.sum():,} of {targets.height:,} {split} "
            f"targets. Missing: {_examples(missing)}.{strangers} Nothing was sealed. Add them"
            + ("." if blank.all() else ", or set `partial` to seal the scores as they are."),
        )
    if strangers:
        raise InvalidArgument(
            "unknown_targets",
            f"{name} has {unknown.height:,} rows too many.{strangers} Nothing was sealed. "
            "Remove them, or check that this is the right dataset.",
        )
    return ScoreCounts(
        rows=scores.height,
        targets=targets.height,
        answered=int((~blank).sum()),
        unanswered=int(blank.sum()),
        other_splits=elsewhere.height - unknown.height,
        unmatched=unknown.height,
    )


def _examples(keys: pl.DataFrame) -> str:
    shown = "; ".join(described(keys, row) for row in range(min(keys.height, _EXAMPLES)))
    return shown + (f" and {keys.height - _EXAMPLES:,} more" if keys.height > _EXAMPLES else "")
