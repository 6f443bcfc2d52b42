"""Whether scores or feature rows recur in another table because the rows are the same rows.

Equal scores predict equal outcomes, so the agreement of outcomes is no evidence by itself.

So this counts the values that occur once in each table, and those that occur twice in one and
never in the other. Between independent tables, of any sizes and distributions, the first count is
on average at most twice the geometric mean of the other two. It must exceed that bound with 2.5
standard errors allowed on each count, which takes 20 rows or more. Those rows' outcomes must then
agree, where kappa may be lower by the share of them that chance explains, down to 0.7. Every test
target whose value is in the other split then counts as seen.

Numbers are compared to about ten digits, and in up to 100,000 rows, scores as float32 too. Ranks
and percentiles recur in any table, so they count as 32 bins. Where values are too coarse to
identify a row, a whole split is still recognised by having the same count of each value and
outcome, if the chance of that is at most 1 in 10 million.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from troth_tables.overlap.agreement import MOST_NUMBERS_AS_CLASSES
from troth_tables.overlap.hashes import Hashes, leading_bits, mixed
from troth_tables.overlap.sketch import NO_KEY, Mask, Outcomes, Rows, known

FEWEST_RECURRING = 20
"""No fewer values can pass `recurrence`."""
_HALF_Z = 1.25
"""A Poisson count's square root has a standard error of a half, so each limit is 2.5 of them."""
_TALLY_CHANCE = 1e-7


class Recurrence(NamedTuple):
    """The rows whose value occurs once in each table, paired."""

    our_rows: Rows
    their_rows: Rows
    by_chance: float
    """The share of these pairs that chance explains."""


def recurrence(ours: Hashes, theirs: Hashes) -> Recurrence | None:
    """None unless values occur once in each table far more often than chance allows.

    Suppose that a value is drawn a and b times on average into two independent tables. It lands
    once in each, twice in the first alone, and twice in the second alone, in the ratio ab : a²/2 :
    b²/2. Summed over values, Cauchy-Schwarz bounds the first count by twice the geometric mean of
    the other two, whatever the tables' sizes and however their distributions differ.
    """
    values, codes = np.unique(np.concatenate([ours, theirs]), return_inverse=True)
    our_codes, their_codes = np.split(codes, [len(ours)])
    here, there = (
        np.bincount(it, minlength=len(values)) * (values != NO_KEY)
        for it in (our_codes, their_codes)
    )
    once_in_each = (here == 1) & (there == 1)
    found = int(np.count_nonzero(once_in_each))
    twice = [np.count_nonzero((a == 2) & (b == 0)) for a, b in ((here, there), (there, here))]
    most = 2 * math.prod(math.sqrt(count + 1) + _HALF_Z for count in twice)
    if math.sqrt(found) - _HALF_Z <= math.sqrt(most):
        return None
    their_row_of = np.zeros(len(values), np.intp)
    their_row_of[their_codes] = np.arange(len(theirs))
    our_rows = np.flatnonzero(once_in_each[our_codes])
    by_chance = 2 * math.sqrt(math.prod(twice)) / found
    return Recurrence(our_rows, their_row_of[our_codes[our_rows]], by_chance)


def occurs_once(keys: Hashes) -> Mask:
    ordered = np.sort(keys)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).unique().implode()
    return np.asarray(~pl.Series(keys).is_in(repeated).to_numpy() & (keys != NO_KEY))


def tally(keys: Hashes, outcomes: Outcomes, once: Mask) -> int | None:
    """A hash of how many rows have each value and outcome, if no other table would share it.

    This finds a whole copy under scores too coarse to identify any row. The chance is that of the
    outcomes given the scores, since the same entities often keep their scores.
    """
    usable = known(outcomes) & (keys != NO_KEY)
    repeated = ~once[usable]
    if not repeated.any():
        return None
    keys, outcomes = keys[usable], leading_bits(outcomes[usable])
    cells = mixed(keys ^ mixed(outcomes))
    # The multinomial probability at its likeliest rates, which bounds it at the true ones.
    log_chance = _log_terms(keys[repeated]) - _log_terms(cells[repeated])
    # A stratified sample fixes each class's total, so that much is no coincidence.
    classes = min(pl.Series(outcomes).n_unique(), MOST_NUMBERS_AS_CLASSES)
    log_chance += (classes - 1) * math.log(math.pi * len(keys) / 2) / 2
    return int(cells.sum()) if log_chance <= math.log(_TALLY_CHANCE) else None


def _log_terms(values: Hashes) -> float:
    """The sum of log(n! / n^n) over the counts of the distinct values."""
    counts, times = np.unique(np.unique(values, return_counts=True)[1], return_counts=True)
    return sum(
        (math.lgamma(n + 1) - n * math.log(n)) * k
        for n, k in zip(counts.tolist(), times.tolist(), strict=True)
    )
