"""ROC, gains and calibration curves, coarse enough that no step is one target."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from troth_contracts.evidence import Curves, Interval
from troth_judging.inputs import Array
from troth_judging.label_sample import LabelSample
from troth_metrics.probabilities import are_probabilities
from troth_stats.crossing import ascending
from troth_stats.weighting import with_mean_one

MIN_STEP = 20
"""Whoever holds the scores could read a target's outcome from a step of one."""

_CURVE_STEPS = 50
_CALIBRATION_STEPS = 10


def curves_of(sample: LabelSample) -> Iterable[Curves]:
    counts = sample.support.class_targets
    if sample.label.task != "binary" or sample.reason or not counts or not all(counts):
        return
    positive = sample.outcomes.truth == 1
    for scorer in sorted(sample.predictions):
        runs = sample.alone(scorer)
        if isinstance(runs, str) or len(runs) > 1 or len(positive) < 2 * MIN_STEP:
            continue
        steps = _steps(runs[0], positive, with_mean_one(sample.outcomes.weights))
        flagged = np.append(0, np.cumsum(steps.weight[::-1]))
        caught = np.append(0, np.cumsum(steps.positives[::-1]))
        false_alarms = flagged - caught
        yield Curves(
            label=sample.label_id,
            scorer=scorer,
            roc=_points(false_alarms / false_alarms[-1], caught / caught[-1]),
            gains=_points(flagged / flagged[-1], caught / caught[-1]),
            calibration=_calibration(steps) if are_probabilities(runs[0], "binary") else (),
        )


class _Steps(NamedTuple):
    """Runs of rows, from the lowest score up."""

    cuts: Array
    """Where each begins, and where the last ends."""
    weight: Array
    positives: Array
    """The weight of each one's positives."""
    scores: Array
    """Each row's score times its weight."""


def _steps(scores: Array, positive: Array, weights: Array | None) -> _Steps:
    if weights is None:
        ordered, hits = np.sort(scores), np.sort(scores[positive])
        wanted = np.arange(1, _CURVE_STEPS) * len(scores) // _CURVE_STEPS
        cuts = _cuts(ordered, wanted, lambda start, stop: stop - start)
        below = np.append(np.searchsorted(hits, ordered[cuts[:-1]]), len(hits))
        return _Steps(cuts, np.diff(cuts), np.diff(below), ordered)
    order = ascending(scores)
    ordered, weights = scores[order], weights[order]
    sums, squares = (np.append(0, np.cumsum(each)) for each in (weights, weights * weights))
    wanted = np.searchsorted(sums[1:-1], np.arange(1, _CURVE_STEPS) * sums[-1] / _CURVE_STEPS)

    def effective(start: int, stop: int) -> float:
        """Kish's size, since one heavy row would stand out from any number of light ones."""
        spread = squares[stop] - squares[start]
        return float((sums[stop] - sums[start]) ** 2 / spread) if spread else 0.0

    cuts = _cuts(ordered, wanted, effective)
    totals = (np.add.reduceat(each, cuts[:-1]) for each in (weights, weights * positive[order]))
    return _Steps(cuts, next(totals), next(totals), ordered * weights)


def _cuts(scores: Array, wanted: Array, size: Callable[[int, int], float]) -> Array:
    """Positions in the sorted scores, from 0 to their number, that never part equal scores."""
    sides = [np.searchsorted(scores, scores[wanted], side=side) for side in ("left", "right")]
    cuts = [0]
    for cut in np.union1d(*sides).tolist():
        if size(cuts[-1], cut) >= MIN_STEP and size(cut, len(scores)) >= MIN_STEP:
            cuts.append(cut)
    return np.array([*cuts, len(scores)])


def _calibration(steps: _Steps) -> tuple[Interval, ...]:
    """Its bins are unions of the curves' steps, so that no difference of the two is any finer."""
    edges = np.linspace(0, len(steps.weight), _CALIBRATION_STEPS + 1).round().astype(int)
    starts = np.unique(edges)[:-1]
    sizes = np.add.reduceat(steps.weight, starts)
    predicted = np.add.reduceat(steps.scores, steps.cuts[starts]) / sizes
    return _points(predicted, np.add.reduceat(steps.positives, starts) / sizes)


def _points(across: Array, up: Array) -> tuple[Interval, ...]:
    return tuple(zip(across.round(3).tolist(), up.round(3).tolist(), strict=True))
