"""Decision metrics, which judge the top rows: lift, capture, and precision or recall at a cut."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from troth_metrics.catalog import Metric, Parameter, between_0_and_1, family
from troth_metrics.replicates import Array, Replicates, bounded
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
    return _of_percent(percent, _lift, highest=100 / percent)


@family("capture@{percent}pct", percent=_PERCENT)
def capture(percent: float) -> Metric:
    return _of_percent(percent, _recall)


@family("precision@list")
def list_precision() -> Metric:
    return _of_list("list_size", _precision)


@family("recall@list")
def list_recall() -> Metric:
    return _of_list("list_size", _recall)


@family("alert_precision@budget")
def alert_precision() -> Metric:
    return _of_list("alert_budget", _precision)


@family("recall@fpr={rate}", rate=between_0_and_1(0.01))
def recall_at_fpr(rate: float) -> Metric:
    def compute(scored: Scored) -> Later[Replicates]:
        crossing = scored.crossing(rate, scored.truth == 0)

        def finish() -> Replicates:
            cut = crossing()
            # With no negatives there is no rate, and the value is undefined.
            values = cut.positives_above / cut.positives * (cut.negatives / cut.negatives)
            # The threshold rests on the few negatives above it, however many positives there are.
            above = max(rate * scored.by_class[0].count, 1.0)
            size = replace(scored.rarest, count=min(scored.by_class[1].count, above))
            value, positives = min(float(values[0]), 1.0), max(scored.by_class[1].count, 1)
            # On a concave ROC curve, recall grows at most in proportion to those negatives.
            gain = max(min(value, 1 - value), (1 - value) * size.count / positives)
            return Replicates(values.clip(0, 1), size, (value, gain))

        return finish

    return Metric(compute, ("binary",), ranks=True)
