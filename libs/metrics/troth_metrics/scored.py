"""What a metric's function is given: one scorer's values, and the totals that it may ask for.

All metrics of all scorers share one pass over the resamples. So a request returns a `Later`, to be
called once that pass has run. Each array in a result has an entry for every resample, and entry 0
is the sample itself.

Every total, count and size is weighted where the rows have weights, so a count may be a fraction.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, NamedTuple, Protocol, TypeVar

from troth_metrics.replicates import Array, Replicates, SampleSize

Task = Literal["binary", "multiclass", "regression", "measure", "ranking"]
Ties = Literal["shared", "entity_key"]

_T = TypeVar("_T")
Later = Callable[[], _T]


@dataclass(frozen=True)
class MetricSettings:
    """What a protocol and its label declare for all of their metrics."""

    threshold: float = 0.5
    list_size: int | None = None
    alert_budget: int | None = None
    ties: Ties = "shared"
    clip: float | None = None
    """Caps a row's absolute error, its log loss, or the size of its measured value."""
    range: tuple[float, float] | None = None
    """The least and the most that a regression's outcome or a measured value can be."""
    payoffs: tuple[float, float, float, float] | None = None
    """What a row earns in each cell of a `Confusion`."""
    thresholds: Mapping[str, float] | None = None
    """By scorer, in place of `threshold`."""

    def of(self, scorer: str) -> "MetricSettings":
        own = (self.thresholds or {}).get(scorer)
        return self if own is None else replace(self, threshold=own)

    def clipped(self, values: Array) -> Array:
        return values if self.clip is None else values.clip(-self.clip, self.clip)


@dataclass(frozen=True)
class Cut:
    """Where a list ends: after `size` percent of the rows, or after `size` rows."""

    size: float
    is_percent: bool

    def among(self, rows: Array) -> Array:
        """The length of the list, for each of these numbers of rows."""
        whole = rows.astype("int64", copy=False)
        if not self.is_percent:
            return whole.clip(None, self.size)
        share = Fraction(str(self.size)) / 100
        return -(-whole * share.numerator // share.denominator)


class Confusion(NamedTuple):
    """The confusion matrix of a binary label."""

    true_negatives: Array
    false_positives: Array
    false_negatives: Array
    true_positives: Array


class ClassCounts(NamedTuple):
    """Each class against the rest. Every array is (class, resample)."""

    true_positives: Array
    false_negatives: Array
    false_positives: Array


class Ranking(NamedTuple):
    """Totals from ranking the rows by score."""

    positives: Array
    negatives: Array
    misordered: Array
    """Twice the pairs that have the negative above the positive, plus the tied pairs."""
    precisions: Array
    """The sum, over the positives, of the precision at their score. Zero unless asked for."""


class Top(NamedTuple):
    """The rows above a cut. A tie across the cut makes their positives a fraction."""

    hits: Array
    hits_denominator: Array
    length: Array
    positives: Array
    rows: Array
    """Of the whole resample, as `positives` is."""
    size: SampleSize


class Crossing(NamedTuple):
    """The score at which a running total passes its limit, and the rows above it and at it."""

    value: Array
    positives_above: Array
    negatives_above: Array
    positives_at: Array
    negatives_at: Array
    positives: Array
    negatives: Array
    """Of the whole resample, as `positives` is."""


class Total(NamedTuple):
    """A value of the rows, added up. `resampled` is filled when the pass runs."""

    by_unit: Array
    resampled: Array


class Scored(Protocol):
    """One run of one scorer, beside the outcomes. A request that is repeated is computed once."""

    @property
    def task(self) -> Task: ...

    @property
    def truth(self) -> Array:
        """For each row, 0 or 1, a class index or a number. A measure has no truth."""

    @property
    def values(self) -> Array:
        """For each row, a score, a number, a class index, or the probability of each class."""

    @property
    def weights(self) -> Array | None:
        """Each row's, above 0 and with a mean of 1. None if all rows count alike."""

    @property
    def predictions(self) -> Array:
        """The class that each row is given. Of equally probable classes, the first."""

    @property
    def absolute_errors(self) -> Array:
        """Of a regression, capped at the label's `clip`."""

    @property
    def largest_error(self) -> float | None:
        """The most that an absolute error could be, by the label's `clip` and `range`."""

    @property
    def previous(self) -> Array | None:
        """For each row, the outcome before it in its series, or NaN. None if rows have no times."""

    @property
    def settings(self) -> MetricSettings: ...

    @property
    def method_version(self) -> int: ...

    @property
    def everyone(self) -> SampleSize: ...

    @property
    def by_class(self) -> Sequence[SampleSize]: ...

    @property
    def rarest(self) -> SampleSize:
        """Of the classes that occur."""

    def size_of(self, chosen: Array) -> SampleSize:
        """Of the rows where `chosen` is true."""

    def row_counts(self) -> Total:
        """How many rows each unit and each resample has."""

    def total(self, values: Array) -> Total:
        """Of a float for each row."""

    def average(self, values: Array, limits: tuple[float, float] | None) -> Later[Replicates]:
        """The mean of a float for each row. `limits` are the least and most that it could be."""

    def squared_errors(self) -> Total: ...

    def truth_spread(self) -> tuple[Total, Total]:
        """The outcomes' distances from their mean, and the squares of those."""

    def confusion(self) -> Later[Confusion]: ...

    def class_counts(self) -> Later[ClassCounts]: ...

    def ranking(self, *, precisions: bool = False) -> Later[Ranking]: ...

    def quantile(self, level: float) -> Later[Replicates]:
        """Of the values, capped at the label's `clip`. Order statistics bound it."""

    def class_rankings(self) -> Later[list[Ranking]]:
        """Each class that occurs, ranked by its probability against the rest."""

    def top(self, cut: Cut) -> Later[Top]:
        """Under weights, a percentage is of the weight, and a list's size is still in rows."""

    def crossing(self, share: float, along: Array | None = None) -> Later[Crossing]:
        """The highest score that has more than `share` of some rows at or above it.

        Those rows are where `along` is true, or all. If no score has, all rows are above.
        """
