"""What can be said of an evaluation before any outcome is read. It runs in a worker process."""

from collections import deque

import polars as pl

from troth_contracts.evaluations import SmallestGain
from troth_judging.leakage import leakage_obstacles
from troth_judging.obstacles import obstacles
from troth_judging.seen_targets import without_seen
from troth_records.sealed import SealedInputs

_passed = deque[object](maxlen=8)
"""The latest inputs in which a check found no mistake. A request usually follows its check."""


def warm() -> None:
    """Importing this module is all that a checker needs."""


def refuse_mistakes(inputs: SealedInputs, split: str) -> None:
    if _content(inputs, split) not in _passed:
        inputs.check(inputs.dataset.load()[0], inputs.load_scores(), split)


def find_obstacles(
    inputs: SealedInputs, split: str, opaque_inputs: bool, seen_blob: str | None
) -> tuple[list[str], list[str]]:
    """Why the verdict cannot be confirmatory for leakage, and why it cannot be a pass."""
    targets, scorers = _judged_rows(inputs, seen_blob), inputs.load_scores()
    inputs.check(targets, scorers, split)
    if seen_blob is None:
        _passed.append(_content(inputs, split))
    leaks = leakage_obstacles(inputs.terms, targets)
    return leaks, obstacles(
        inputs.terms,
        inputs.labels,
        targets,
        scorers,
        split=split,
        opaque_inputs=opaque_inputs,
        names=inputs.names,
    )


def find_smallest_gains(
    inputs: SealedInputs, opaque_inputs: bool, seen_blob: str | None
) -> list[SmallestGain]:
    # This loads the compiled kernel, which no other check needs.
    from troth_judging.sensitivity import smallest_gains

    return smallest_gains(
        inputs.terms,
        inputs.labels,
        _judged_rows(inputs, seen_blob),
        inputs.load_scores(),
        opaque_inputs=opaque_inputs,
        names=inputs.names,
    )


def _content(inputs: SealedInputs, split: str) -> object:
    dataset = inputs.dataset
    return inputs.terms, inputs.labels, dataset.table, dataset.erasures, inputs.scores, split


def _judged_rows(inputs: SealedInputs, seen_blob: str | None) -> pl.DataFrame:
    registered, _, seen = inputs.dataset.load_with_seen(seen_blob)
    return without_seen(registered, seen)
