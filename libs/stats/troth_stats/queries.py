"""A ranking label's rows, which are items, as one row for each query."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from troth_metrics.ranked import Places
from troth_stats.scored import Outcomes, ScoredRun
from troth_stats.terms import Array, Sample
from troth_stats.units import units_of_entities
from troth_stats.validation import checked_truth, checked_values


class Queries:
    """An item is relevant if its relevance is above 0, and that is its gain."""

    def __init__(self, items: Sample) -> None:
        self._items, relevance = items, checked_truth(items)
        queries = units_of_entities(items.entities, len(relevance))
        self._query = queries.of_row.astype(np.int64)
        self._relevant = np.flatnonzero(relevance > 0)
        self._gain = relevance[self._relevant]
        firsts = np.searchsorted(self._query, np.arange(queries.count))
        counts = np.bincount(self._query[self._relevant], minlength=queries.count)
        self._first_row, self._first_relevant = firsts, np.cumsum(counts) - counts
        self.sample = replace(
            items,
            truth=counts,
            entities=None,
            periods=None if items.periods is None else items.periods[firsts],
            weights=None if items.weights is None else items.weights[firsts],
        )
        """A query has its first item's time and weight."""

    def run(self, outcomes: Outcomes, name: str, scores: Array) -> "RankedRun":
        keys = _keys(self._query, checked_values(self._items, name, scores))
        above, tied = _among(np.sort(keys), keys[self._relevant])
        return RankedRun(outcomes, self, self._places(keys[self._relevant], above, tied))

    @cached_property
    def ideal(self) -> Places:
        query = self._query[self._relevant]
        above, tied = _among(np.sort(keys := _keys(query, self._gain)), keys)
        above -= self._first_relevant[query]
        return Places(query, self._gain, above, tied, above, tied)

    def _places(self, keys: Array, above: Array, tied: Array) -> Places:
        query = self._query[self._relevant]
        relevant_above, relevant_tied = _among(np.sort(keys), keys)
        relevant_above -= self._first_relevant[query]
        above -= self._first_row[query]
        return Places(query, self._gain, above, tied, relevant_above, relevant_tied)


class RankedRun(ScoredRun):
    """One run of one scorer, as `troth_metrics.ranked.Ranked` describes it."""

    def __init__(self, outcomes: Outcomes, queries: Queries, places: Places) -> None:
        super().__init__(outcomes, outcomes.truth)
        self._queries, self.places = queries, places

    @property
    def ideal(self) -> Places:
        return self._queries.ideal


def _keys(query: Array, scores: Array) -> Array:
    """Integers that sort by query and then from the highest score down, and are equal for a tie."""
    _, rank = np.unique(-scores, return_inverse=True)
    keys: Array = query << 32 | rank
    return keys


def _among(ordered: Array, keys: Array) -> tuple[Array, Array]:
    """How many of `ordered` are below each key, and how many equal it."""
    below = np.searchsorted(ordered, keys)
    return below, np.searchsorted(ordered, keys, "right") - below
