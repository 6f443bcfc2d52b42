"""Rules out, 64 rows to a machine word, the tables that share keys but plainly not outcomes.

Without it, a thousand unrelated tables that are all keyed 1 to n would each be compared in full.
Each outcome becomes one bit: its label's commonest class or not, or above its median or not.
Outcomes that agree leave a cell of the 2 x 2 table of those bits nearly empty, on any subset of
the rows and however classes are renamed or merged. Unrelated outcomes fill all four.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from troth_tables.overlap_agreement import MOST_NUMBERS_AS_CLASSES, Rows
from troth_tables.overlap_pairing import Ids, spans
from troth_tables.overlap_runs import SortedRuns
from troth_tables.overlap_sketch import Outcomes, known

_BINARY, _OTHER, _REPEATED_KEYS = range(3)
_LOOSE_KAPPA = 0.7
"""Well below the rule's, since a table can meet that as a whole while no one split does."""


@dataclass(frozen=True)
class Bits:
    """One label's known outcomes. Key number i is bit i % 64 of page i // 64."""

    kind: int
    pages: Ids
    present: NDArray[np.uint64]
    high: NDArray[np.uint64]

    @classmethod
    def of(cls, ids: Ids, outcomes: Outcomes) -> Self | None:
        is_known = known(outcomes)
        if not is_known.any():
            return None
        ids, outcomes = ids[is_known], outcomes[is_known]
        values, counts = np.unique(outcomes, return_counts=True)
        if values.dtype.kind == "f" and len(values) > MOST_NUMBERS_AS_CLASSES:
            middle = np.searchsorted(np.cumsum(counts), len(outcomes) / 2)
            high = outcomes > values[min(int(middle), len(values) - 2)]
        else:
            high = outcomes == values[counts.argmax()]
        packed = np.sort(ids.astype(np.uint64) << 1 | high)
        numbers = packed >> 1
        pages = (numbers >> 6).astype(np.uint32)
        starts = np.flatnonzero(np.append(True, pages[1:] != pages[:-1]))
        kind = _BINARY if len(values) <= 2 else _OTHER
        return cls(
            _REPEATED_KEYS if (numbers[1:] == numbers[:-1]).any() else kind,
            pages[starts],
            np.bitwise_or.reduceat(np.uint64(1) << (numbers & 63), starts),
            np.bitwise_or.reduceat((packed & 1) << (numbers & 63), starts),
        )


class Screen:
    def __init__(self) -> None:
        self._words = SortedRuns()
        self._kinds = bytearray()
        self._owners: list[int] = []

    def add(self, owner: int, bits: Bits) -> None:
        lanes = np.full(len(bits.pages), len(self._owners), np.int32)
        self._owners.append(owner)
        self._kinds.append(bits.kind)
        self._words.add(bits.pages, lanes, bits.present, bits.high)

    def candidates(self, ours: Bits) -> set[int]:
        """The owners of the bits that share a key with `ours`, and may agree with them."""
        counts = np.zeros((4, len(self._owners)))
        for pages, lanes, present, high in self._words:
            starts = np.searchsorted(pages, ours.pages)
            sizes = np.searchsorted(pages, ours.pages, "right") - starts
            if not sizes.any():
                continue
            at = spans(starts, sizes)
            shared = np.repeat(ours.present, sizes) & present[at]
            our_high, their_high = np.repeat(ours.high, sizes) & shared, high[at] & shared
            lane = lanes[at].astype(np.intp)
            for total, words in zip(
                counts, (shared, our_high, their_high, our_high & their_high), strict=True
            ):
                total += np.bincount(lane, np.bitwise_count(words), len(total))
        met: Rows = np.flatnonzero(counts[0])
        kinds = np.maximum(np.frombuffer(bytes(self._kinds), np.uint8)[met], ours.kind)
        return {self._owners[lane] for lane in met[_may_agree(counts[:, met], kinds)]}


def _may_agree(counts: NDArray[np.float64], kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    n, ours, theirs, both = counts
    cells = np.array([both, n - ours - theirs + both, ours - both, theirs - both])
    expected = np.array([ours, n - ours, ours, n - ours]) / n
    expected *= np.array([theirs, n - theirs, n - theirs, theirs])
    nearly_empty = (cells <= expected / 2).any(axis=0)
    # 1 - kappa is the ratio of the disagreements seen to those expected, under either matching.
    slack = cells - (1 - _LOOSE_KAPPA) * expected
    high_kappa = np.minimum(slack[0] + slack[1], slack[2] + slack[3]) <= 0
    return np.asarray(np.choose(kinds, [high_kappa, nearly_empty, True]))
