"""Whether two tables' outcomes on shared keys are the same outcomes.

They are when they agree almost exactly, on enough rows that chance does not explain it. Where a key
has several rows, as after an anchor was dropped, nothing says which rows belong together, so each
likely pairing is tried.

Rows are paired from the first and from the last. Under the same label, or for numbers, they are
also paired where a key has only one outcome, and by value. If any pairing agrees, all the test
targets with that key count as seen.

Any label of one table is compared with any label of the other, on the outcomes that both know:

- Classes agree if Cohen's kappa is at least 0.9 (strictly, 0.99) under their best matching. Merged
  classes match too, and up to 20 distinct numbers count as classes.
- Numbers agree if their rank correlation is at least 0.99 in size (strictly, 0.999).
- Numbers agree with two classes if they reach that kappa when cut at a threshold.

Chance must explain the agreement at most 1 time in 10,000, which takes about 17 rows of balanced
classes. Where the shared rows are 80% or more of the test set, 1 in 50 is enough.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from troth_tables.overlap.sketch import Mask, Outcomes, Rows, known

MOST_NUMBERS_AS_CLASSES = 20
_CHANCE = 1e-4
_CHANCE_FOR_MOST_OF_A_TEST_SET = 0.02
"""A tiny test set cannot reach `_CHANCE`, and a second look must not pass for being small."""
_FEWEST_MISSES = 25
"""With fewer expected, unrelated outcomes could come to a tenth of that by chance."""


class Closeness(NamedTuple):
    """The least agreement that counts."""

    kappa: float
    rank_correlation: float


CLOSE = Closeness(0.9, 0.99)
A_COPY = Closeness(0.99, 0.999)
"""For rows that may be the same entities at another time, when outcomes often stay the same."""


@dataclass(frozen=True)
class _Groups:
    """The rows of the shared keys: by key, and within a key in the dataset's order."""

    rows: Rows
    starts: Rows
    sizes: Rows

    @classmethod
    def of(cls, ids: Rows, others: Rows) -> Self:
        rows = np.flatnonzero(np.isin(ids, others))
        rows = rows[np.argsort(ids[rows], kind="stable")]
        starts = np.flatnonzero(np.diff(ids[rows], prepend=-1))
        return cls(rows, starts, np.diff(starts, append=len(rows)))

    def known_values(self, outcomes: Outcomes) -> tuple[Rows, Outcomes]:
        """The known outcomes, after the position of the key of each."""
        keys, values = np.repeat(np.arange(len(self.sizes)), self.sizes), outcomes[self.rows]
        return keys[known(values)], values[known(values)]

    def is_uniform(self, outcomes: Outcomes) -> Mask:
        values = outcomes[self.rows]
        return np.asarray(
            np.minimum.reduceat(values, self.starts) == np.maximum.reduceat(values, self.starts)
        )


class Pairing:
    """The rows of two tables that share a key. Keys are small numbers."""

    def __init__(self, our_keys: Rows, their_keys: Rows) -> None:
        self._ours = _Groups.of(our_keys, their_keys)
        self._theirs = _Groups.of(their_keys, our_keys)

    def agrees(self, ours: Outcomes, theirs: Outcomes, least: Closeness, same_label: bool) -> bool:
        our_groups, their_groups = self._ours, self._theirs
        if not len(our_groups.rows):
            return False
        if len(our_groups.rows) == len(their_groups.rows) == len(our_groups.sizes):
            return agree(ours, theirs, our_groups.rows, their_groups.rows, least)
        if any(agree(ours, theirs, *rows, least) for rows in self._by_place()):
            return True
        # The rest choose rows by their outcomes. Between two labels with a few classes, that finds
        # the entities who always or never do a thing, whatever the year.
        if not same_label and _are_classes(np.unique(ours[known(ours)])):
            return False
        uniform = our_groups.is_uniform(ours) & their_groups.is_uniform(theirs)
        firsts = (it.rows[it.starts[uniform]] for it in (our_groups, their_groups))
        return agree(ours, theirs, next(firsts), next(firsts), least) or _same_values(
            our_groups, ours, their_groups, theirs, least
        )

    def _by_place(self) -> Iterator[tuple[Rows, Rows]]:
        """From each key's first row, and from its last, as when only the latest were kept."""
        ours, theirs = self._ours, self._theirs
        both = np.minimum(ours.sizes, theirs.sizes)
        yield ours.rows[_spans(ours.starts, both)], theirs.rows[_spans(theirs.starts, both)]
        yield (
            ours.rows[_spans(ours.starts + ours.sizes - both, both)],
            theirs.rows[_spans(theirs.starts + theirs.sizes - both, both)],
        )


def _spans(starts: Rows, sizes: Rows) -> Rows:
    """The ranges that begin at `starts`, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)


def _same_values(
    ours: _Groups,
    our_outcomes: Outcomes,
    theirs: _Groups,
    their_outcomes: Outcomes,
    least: Closeness,
) -> bool:
    """Whether the outcomes of each key are found again under that key, in any order.

    This is kappa too: the misses under a row's own key, against those under another key.
    """
    our_keys, our_values = ours.known_values(our_outcomes)
    their_keys, their_values = theirs.known_values(their_outcomes)
    keys = len(ours.sizes)
    codes = np.unique(np.concatenate([our_values, their_values]), return_inverse=True)[1]
    our_codes, their_codes = np.split(codes, [len(our_values)])

    def misses(under: Rows) -> tuple[int, int]:
        possible = _common(under, their_keys)
        found = _common(our_codes * keys + under, their_codes * keys + their_keys)
        return possible - found, possible

    missed, possible = misses(our_keys)
    missed_by_chance, possible_by_chance = misses((our_keys + 1) % keys)
    expected = possible * missed_by_chance / max(possible_by_chance, 1)
    return (
        min(expected, missed_by_chance) >= _FEWEST_MISSES and 1 - missed / expected >= least.kappa
    )


def _common(left: Rows, right: Rows) -> int:
    """The size of the intersection of two multisets."""
    (a, a_counts), (b, b_counts) = (np.unique(it, return_counts=True) for it in (left, right))
    _, in_a, in_b = np.intersect1d(a, b, assume_unique=True, return_indices=True)
    return int(np.minimum(a_counts[in_a], b_counts[in_b]).sum())


def agree(
    ours: Outcomes, theirs: Outcomes, our_rows: Rows, their_rows: Rows, least: Closeness
) -> bool:
    """Row `our_rows[i]` of our test targets is paired with their row `their_rows[i]`."""
    left, right = ours[our_rows], theirs[their_rows]
    both = known(left) & known(right)
    if not both.any():
        return False
    left, right = left[both], right[both]
    our_values, a = np.unique(left, return_inverse=True)
    their_values, b = np.unique(right, return_inverse=True)
    if len(our_values) == len(their_values) == 1:
        # Kappa is undefined, as when only one class was copied. Ask how usual that class is.
        usual = max(_share(ours, left[0]), _share(theirs, right[0]))
        log_chance = len(a) * math.log(usual)
    else:
        our_classes, their_classes = _are_classes(our_values), _are_classes(their_values)
        log_chance = min(
            _as_they_are(left, right, least) if our_classes and their_classes else 0.0,
            _best_matching(a, b, least) if our_classes and their_classes else 0.0,
            _by_rank(a, b, least) if "f" in (left.dtype.kind, right.dtype.kind) else 0.0,
            _by_cut(a, b, least) if len(our_values) == 2 and not their_classes else 0.0,
            _by_cut(b, a, least) if len(their_values) == 2 and not our_classes else 0.0,
        )
    is_most = len(a) >= 0.8 * np.count_nonzero(known(ours))
    return log_chance <= math.log(_CHANCE_FOR_MOST_OF_A_TEST_SET if is_most else _CHANCE)


def _share(outcomes: Outcomes, value: float) -> float:
    return float(np.count_nonzero(outcomes == value) / np.count_nonzero(known(outcomes)))


def _are_classes(values: Outcomes) -> bool:
    return values.dtype.kind != "f" or len(values) <= MOST_NUMBERS_AS_CLASSES


def _log_factorials(counts: Iterable[int]) -> float:
    return sum(math.lgamma(count + 1) for count in counts)


# Each of these gives the log of the chance of so close an agreement, or 0 if it is not close.


def _by_kappa(a: Rows, b: Rows, least: Closeness) -> float:
    n, size = len(a), int(max(a.max(), b.max())) + 1
    rows, columns = np.bincount(a, minlength=size), np.bincount(b, minlength=size)
    expected = int(rows @ columns)
    beyond_chance, possible = n * int(np.count_nonzero(a == b)) - expected, n * n - expected
    if not possible or beyond_chance / possible < least.kappa:
        return 0.0
    # The hypergeometric probability of this table, which so far out is most of the tail.
    cells = np.unique(a * size + b, return_counts=True)[1]
    return _log_factorials([*rows, *columns]) - _log_factorials([n, *cells])


def _as_they_are(left: Outcomes, right: Outcomes, least: Closeness) -> float:
    codes = np.unique(np.concatenate([left, right]), return_inverse=True)[1]
    return _by_kappa(codes[: len(left)], codes[len(left) :], least)


def _best_matching(a: Rows, b: Rows, least: Closeness) -> float:
    """Each class of the finer label goes to its commonest partner, so merged classes match too."""
    fine, coarse = (a, b) if a.max() >= b.max() else (b, a)
    size = int(coarse.max()) + 1
    cells, counts = np.unique(fine * size + coarse, return_counts=True)
    by_class = cells[np.lexsort((counts, cells // size))]
    partner = by_class[np.append(np.diff(by_class // size) > 0, True)] % size
    matchings = len(partner) * math.log(size) if len(partner) > size else math.lgamma(size + 1)
    return _by_kappa(partner[fine], coarse, least) + matchings


def _by_rank(a: Rows, b: Rows, least: Closeness) -> float:
    ties = np.bincount(a), np.bincount(b)
    if min(map(len, ties)) < 2:
        return 0.0
    x, y = (np.cumsum(counts) - counts / 2 - len(a) / 2 for counts in ties)
    x, y = x[a], y[b]
    if abs(np.sum(x * y)) < least.rank_correlation * math.sqrt(np.sum(x * x) * np.sum(y * y)):
        return 0.0
    orders_alike = max(_log_factorials(counts[counts > 1]) for counts in ties)
    return math.log(2) + orders_alike - math.lgamma(len(a) + 1)


def _by_cut(binary: Rows, ranks: Rows, least: Closeness) -> float:
    """A binary label that was made by cutting the other label's numbers at a threshold."""
    rows_up_to = np.cumsum(np.bincount(ranks))
    return math.log(2) + min(
        _by_kappa(
            high, (ranks > np.searchsorted(rows_up_to, np.sum(high == 0))).astype(np.intp), least
        )
        for high in (binary, 1 - binary)
    )
