"""Decision metrics, which judge the top rows: lift, capture, and precision or recall at a cut."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from troth_metrics.catalog import Metric, Parameter, between_0_and_1, family
from troth_metrics.replicates import UNSEEN_UNITS, Array, Replicates, bounded
from troth_metrics.scored import Cut, Later, Scored, Top

_Scale = Callable[[Top], tuple[Array, Array]]
"""What the hits are multiplied and divided by. One division keeps equal fractions equal."""

_PERCENT = Parameter(
    float,
    (1, 5, 10),
    lambda percent: 0 < percent <= 100 and round(percent, 4) == percent,
    "a number above 0 and up to 100, of at most four decimals,",
)
_LONGEST_LIST = 2**53


def _precision(top: Top) -> tuple[Array, Array]:
    return 1.0, top.length


def _recall(top: Top) -> tuple[Array, Array]:
    return 1.0, top.positives


def _lift(top: Top) -> tuple[Array, Array]:
    return top.rows, top.length * top.positives


def _of_top(scored: Scored, cut: Cut, scale: _Scale) -> Later[Replicates]:
    requested = scored.top(cut)

    def finish() -> Replicates:
        top = requested()
        times, over = scale(top)
        best = top.length.clip(None, top.positives) * times / over
        return bounded(top.hits * times / (top.hits_denominator * over), top.size, float(best[0]))

    return finish


def _of_percent(percent: float, scale: _Scale, **traits: Any) -> Metric:
    def compute(scored: Scored) -> Later[Replicates]:
        return _of_top(scored, Cut(percent, is_percent=True), scale)

    return Metric(compute, ("binary",), ranks=True, top_percent=percent, **traits)


def _of_list(setting: Literal["list_size", "alert_budget"], scale: _Scale) -> Metric:
    def compute(scored: Scored) -> Later[Replicates]:
        size = min(getattr(scored.settings, setting), _LONGEST_LIST)
        return _of_top(scored, Cut(size, is_percent=False), scale)

    return Metric(compute, ("binary",), ranks=True, top_size=setting)


@family("lift@{percent}pct", percent=_PERCENT)
def lift(percent: float) -> Metric:
    """Precision over the base rate, in that top percentage of the rows, rounded up.

    Under unequal weights, the top is exactly that share of the weight.
    """
    return _of_percent(percent, _lift, highest=100 / percent)


@family("capture@{percent}pct", percent=_PERCENT)
def capture(percent: float) -> Metric:
    """The share of all positives that are in that top percentage, as `lift` takes it."""
    return _of_percent(percent, _recall)


@family("precision@list")
def list_precision() -> Metric:
    """The share of positives in the top `list_size` rows, or in all if there are fewer."""
    return _of_list("list_size", _precision)


@family("recall@list")
def list_recall() -> Metric:
    """The share of all positives that are in the top `list_size` rows."""
    return _of_list("list_size", _recall)


@family("alert_precision@budget")
def alert_precision() -> Metric:
    """The share of positives in the top `alert_budget` rows."""
    return _of_list("alert_budget", _precision)


@family("recall@fpr={rate}", rate=between_0_and_1(0.01))
def recall_at_fpr(rate: float) -> Metric:
    """The best recall of any threshold whose `fpr` is at most that rate, with no interpolation."""

    def compute(scored: Scored) -> Later[Replicates]:
        crossing = scored.crossing(rate, scored.truth == 0)

        def finish() -> Replicates:
            cut = crossing()
            # With no negatives there is no rate, and the value is undefined.
            values = cut.positives_above / cut.positives * (cut.negatives / cut.negatives)
            within = bounded(
                values.clip(0, 1), replace(scored.by_class[1], effective=scored.rarest.effective)
            )
            down, up = _moved_by_negatives(scored, float(cut.value[0]))
            return replace(within, headroom=(max(within.value, down), max(1 - within.value, up)))

        return finish

    return Metric(compute, ("binary",), ranks=True, within_classes=True)


def _moved_by_negatives(scored: Scored, threshold: float) -> tuple[float, float]:
    """How many units of positives the threshold passes, up and down, for each one of negatives.

    A few unseen negatives at the top can cost far more recall than as many unseen positives.
    """
    import numpy as np

    positives, negatives = scored.values[scored.truth == 1], scored.values[scored.truth == 0]
    size = scored.by_class[0]
    few = math.ceil(UNSEEN_UNITS * size.heaviest * len(negatives) / max(size.count, 1)) or 1
    above, below = negatives[negatives > threshold], -negatives[negatives < threshold]
    higher = np.partition(above, few - 1)[few - 1] if len(above) >= few else np.inf
    lower = -np.partition(below, few - 1)[few - 1] if len(below) >= few else -np.inf
    lost = np.count_nonzero((positives > threshold) & (positives <= higher))
    gained = np.count_nonzero((positives > lower) & (positives <= threshold))
    each = scored.by_class[1].count / max(len(positives), 1) / UNSEEN_UNITS
    return float(lost * each), float(gained * each)
