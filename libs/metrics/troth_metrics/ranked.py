"""What a metric of the `ranking` task is given: where a scorer puts each relevant item."""

from typing import NamedTuple, Protocol

from troth_metrics.replicates import Array
from troth_metrics.scored import Scored


class Places(NamedTuple):
    """Each array has an entry for every relevant item, in the order of the queries."""

    query: Array
    gain: Array
    above: Array
    """How many of its query's items have a higher score."""
    tied: Array
    """How many have its score, itself included."""
    relevant_above: Array
    relevant_tied: Array


class Ranked(Scored, Protocol):
    """Its rows are the queries, and `truth` is how many relevant items each has."""

    @property
    def places(self) -> Places: ...

    @property
    def ideal(self) -> Places:
        """The places that the relevance itself gives."""
