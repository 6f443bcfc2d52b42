"""Holm's step-down adjustment."""

from collections.abc import Sequence


def holm(p_values: Sequence[float | None]) -> list[float]:
    """Adjusted p-values in the order given. An unavailable member (None) counts as p = 1."""
    known = [1.0 if p is None else p for p in p_values]
    adjusted = [1.0] * len(known)
    largest = 0.0
    for rank, member in enumerate(sorted(range(len(known)), key=known.__getitem__)):
        largest = max(largest, (len(known) - rank) * known[member])
        adjusted[member] = min(largest, 1.0)
    return adjusted
