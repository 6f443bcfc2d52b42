"""Which of a table's test targets are rows of one other table. The answer depends on those two.

Ids are also compared without their letter case, leading zeros and a final `.0`, since saving a
file again can change those. Outcomes may agree over the other table as a whole, or over one of its
splits.

Entities keep their ids and features for years, and many outcomes too. So ids and features must
agree strictly if only one table has anchors, or if neither has and the labels differ. A comparator
that is run again changes some answers, so for suites of 100 cases or more a kappa of 0.7 is enough.
A measure's cases are recognised under new ids if 99% of their scores are distinct.

A dataset has a backtest's entities if its snapshot and the backtest's share 90% of the event times
of their common ids, up to `outcomes_as_of`. A later or shorter export of the same events therefore
counts. For an uploaded table, its anchors stand in for event times.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from troth_tables.bind.datasets import SPLITS
from troth_tables.overlap.agreement import A_COPY, CLOSE, Closeness, Pairing, agree
from troth_tables.overlap.hashes import Hashes
from troth_tables.overlap.recurrence import occurs_once, recurrence, tally
from troth_tables.overlap.screen import LOOSE_KAPPA
from troth_tables.overlap.sketch import (
    NO_KEY,
    TEST,
    KeyedTable,
    Kind,
    Mask,
    Outcomes,
    Rows,
    known,
)

_SHARE_OF_INSTANTS = 0.9
"""Below 1, since a later snapshot may hold events that arrived late."""
_RUN_AGAIN = CLOSE._replace(kappa=LOOSE_KAPPA)
"""A comparator that is run again on its suite changes some answers, as a language model does."""
_FEWEST_RUN_AGAIN = 100
"""Smaller suites agree that well by chance too often."""


def by_ids(ours: KeyedTable, theirs: KeyedTable) -> Mask:
    """For each of their splits, which of our test targets it has under the same id.

    Outcomes may agree on the whole table, or on one split where others reuse keys by chance.
    """
    test, found = _test_rows(ours)
    splits = theirs.sketch.splits
    present = np.flatnonzero(np.bincount(splits))
    has_outcome = np.logical_or.reduce([known(it) for it in theirs.sketch.outcomes])

    def same(our_keys: Rows, their_keys: Rows, rows: Mask) -> bool:
        pairing = Pairing(our_keys, their_keys[rows])
        return any(
            pairing.agrees(left[test], right[rows], least, same_label)
            for left, right, least, same_label in _label_pairs(ours, theirs)
        )

    for our_hashes, their_hashes in _key_pairs(ours, theirs):
        our_keys, their_keys = _numbered(our_hashes[test], their_hashes)
        as_a_whole = same(our_keys, their_keys, np.ones(len(splits), np.bool_))
        for split in present:
            rows = splits == split
            mask = np.isin(our_keys, their_keys[rows & has_outcome])
            if mask.any() and (
                as_a_whole or (len(present) > 1 and same(our_keys, their_keys, rows))
            ):
                found[split] |= mask
    return found


def by_content(ours: KeyedTable, theirs: KeyedTable, recognised: Mask) -> Mask:
    """For each of their splits, which of our test targets it has by their scores or features.

    Targets that are `recognised` by their ids give no evidence here. Otherwise a few of them would
    implicate every new target that has one of their table's values by chance.
    """
    test, found = _test_rows(ours)
    splits = theirs.sketch.splits
    for (our_hashes, their_hashes), split in product(
        _key_pairs(ours, theirs), np.flatnonzero(np.bincount(splits))
    ):
        rows = splits == split
        our_keys = np.where(recognised, np.uint64(NO_KEY), our_hashes[test])
        their_keys = their_hashes[rows]
        recurring = recurrence(our_keys, their_keys)
        for left, right, least, _ in _label_pairs(ours, theirs):
            left, right = left[test], right[rows]
            if recurring:
                # Pairs that met by chance need not agree.
                least = least._replace(
                    kappa=max(least.kappa * (1 - recurring.by_chance), LOOSE_KAPPA)
                )
            if (
                recurring and agree(left, right, recurring.our_rows, recurring.their_rows, least)
            ) or _same_tally(our_keys, left, their_keys, right):
                found[split] |= np.isin(our_keys, their_keys[known(right)]) & (our_keys != NO_KEY)
    return found


def by_events(ours: KeyedTable, book: KeyedTable, in_time: Mask, events: KeyedTable) -> Mask:
    """Which of our test targets are of the book's entities and months, under its one split.

    `in_time` marks the test targets that are anchored before the book's end, and `events`
    are our own up to then. Unrelated entities with the same ids share a few instants with the book,
    and the same entities share them all.
    """
    test, found = _test_rows(ours)
    here, there = events.sketch, book.sketch
    # The last ids of a book are its entities in their plainest spelling.
    in_the_book = np.isin(here.ids[-1], there.ids[-1])
    our_instants = np.unique(here.timed_ids[-1][in_the_book])
    their_instants = np.unique(there.timed_ids[-1][np.isin(there.ids[-1], here.ids[-1])])
    shared = len(np.intersect1d(our_instants, their_instants, assume_unique=True))
    if shared and shared >= _SHARE_OF_INSTANTS * min(len(our_instants), len(their_instants)):
        for ids in ours.sketch.ids:
            found[there.splits[0]] |= in_time & np.isin(ids[test], there.ids[-1])
    return found


def packed(found: Mask) -> bytes:
    """An answer as bits, each split's padded to whole bytes. It is empty if nothing was found."""
    return np.packbits(found, axis=1, bitorder="little").tobytes() if found.any() else b""


def unpacked(masks: bytes, targets: int) -> Mask:
    by_split = np.frombuffer(masks, np.uint8).reshape(len(SPLITS), -1)
    return np.unpackbits(by_split, axis=1, count=targets, bitorder="little").view(np.bool_)


def as_integers(masks: bytes) -> dict[str, int]:
    """For each split with a match, a number whose bit i is set if it has our test target i."""
    by_split = np.frombuffer(masks, np.uint8).reshape(len(SPLITS), len(masks) // len(SPLITS))
    found = zip(SPLITS, by_split, strict=True)
    return {split: int.from_bytes(bits.tobytes(), "little") for split, bits in found if bits.any()}


def _test_rows(ours: KeyedTable) -> tuple[Mask, Mask]:
    """Which rows are test targets, and an answer in which none of them is found."""
    test = ours.sketch.splits == TEST
    return test, np.zeros((len(SPLITS), np.count_nonzero(test)), np.bool_)


def _both_anchored(ours: KeyedTable, theirs: KeyedTable) -> bool:
    return bool(ours.sketch.timed_ids and theirs.sketch.timed_ids)


def _key_pairs(ours: KeyedTable, theirs: KeyedTable) -> Iterator[tuple[Hashes, Hashes]]:
    """A key includes the anchor where both tables have one, so different anchors never match."""
    if _both_anchored(ours, theirs):
        return product(ours.sketch.timed_ids, theirs.sketch.timed_ids)
    return product(ours.sketch.ids, theirs.sketch.ids)


def _label_pairs(
    ours: KeyedTable, theirs: KeyedTable
) -> Iterator[tuple[Outcomes, Outcomes, Closeness, bool]]:
    """Each two labels' outcomes, how closely they must agree, and whether the label is the same.

    An entity keeps its id and most of its features for years. Where another label, or an anchor on
    one side alone, suggests another question or time, only a copy of the outcomes is the same rows.
    """
    neither_anchored = not ours.sketch.timed_ids and not theirs.sketch.timed_ids
    same_occasion = _both_anchored(ours, theirs) or ours.kind in (Kind.SCORES, Kind.CASES)
    cases = min(len(ours.sketch.splits), len(theirs.sketch.splits))
    least = _RUN_AGAIN if ours.kind is Kind.CASES and cases >= _FEWEST_RUN_AGAIN else CLOSE
    for our_label, left in zip(ours.labels, ours.sketch.outcomes, strict=True):
        for their_label, right in zip(theirs.labels, theirs.sketch.outcomes, strict=True):
            same_label = our_label == their_label
            close = same_occasion or (neither_anchored and same_label)
            yield left, right, least if close else A_COPY, same_label


def _numbered(ours: Hashes, theirs: Hashes) -> list[NDArray[np.intp]]:
    return np.split(np.unique(np.concatenate([ours, theirs]), return_inverse=True)[1], [len(ours)])


def _same_tally(our_keys: Hashes, ours: Outcomes, their_keys: Hashes, theirs: Outcomes) -> bool:
    here = tally(our_keys, ours, occurs_once(our_keys))
    return here is not None and here == tally(their_keys, theirs, occurs_once(their_keys))
