"""Whether scores are on the scale of the threshold that cuts them into yes and no.

Scores from 0 to 1, and predicted classes, need a threshold above 0 and at most 1. Any others,
such as percentages, logits, or classes with a stray -1, need one to be given, and in a protocol or
a definition a `threshold` of 0.5 counts as not given. It must be above 0 if no score is negative,
and not far above scores of both signs. Otherwise the refusal is `threshold_does_not_fit`.
"""

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import Labels, fits, metrics_of
from troth_judging.inputs import predictions_in
from troth_metrics.catalog import METRICS
from troth_metrics.replicates import Array

_DEFAULT = ProtocolTerms.model_fields["threshold"].default
_FLOAT32_ERROR = 1e-6


def threshold_fits(threshold: float, scores: Array, *, is_chosen: bool = False) -> bool:
    """The default is for probabilities, and a threshold outside 0 to 1 is for other scores.

    Declared terms do not record whether 0.5 was chosen, so only `is_chosen` says that it was.
    """
    if not scores.size:
        return True
    in_0_to_1 = scores.min() >= -_FLOAT32_ERROR and scores.max() <= 1 + _FLOAT32_ERROR
    if in_0_to_1:
        return bool(0 < threshold <= 1 or scores.min() == scores.max())
    low, high = scores.min(), scores.max()
    # Percentages at a threshold for logits are all yes, and logits at one for percentages all no.
    if threshold <= 0 <= low < high or (low < 0 < high and threshold > 2 * high - low):
        return False
    return is_chosen or threshold != _DEFAULT


def check_threshold(
    terms: ProtocolTerms,
    labels: Labels,
    scorer: str,
    frame: pl.DataFrame,
    name: str | None = None,
    *,
    is_chosen: bool = False,
) -> None:
    """Refuse scores that a metric at the threshold would take for all yes or all no."""
    threshold = terms.threshold_of(scorer)
    is_chosen = is_chosen or scorer in (terms.thresholds or {})
    for label_id in terms.labels:
        label = labels[label_id]
        asked = metrics_of(terms, label_id, label)
        cut = [it for it in asked if fits(it, label) and METRICS[it].at_threshold]
        if label.task != "binary" or not cut:
            continue
        scores = predictions_in(frame, label_id, label).answered
        if not threshold_fits(threshold, scores, is_chosen=is_chosen):
            raise InvalidArgument(
                "threshold_does_not_fit",
                f"{cut[0]} takes a score of {threshold:g} or more as a yes, and the scores "
                f"of {name or scorer} for {label.name!r} {_described(scores)}. Give the "
                "`threshold` on their scale, or each scorer its own in `thresholds`: the default "
                "of 0.5 is only for scores from 0 to 1. For sealed scores, a "
                "`before_answers` protocol can give another threshold. Predicted classes "
                "count as 0 and 1, and any other answer must be empty.",
            )


def _described(scores: Array) -> str:
    distinct = np.unique(scores)
    if len(distinct) > 6:
        return f"run from {distinct[0]:g} to {distinct[-1]:g}"
    return "are " + ", ".join(f"{value:g}" for value in distinct)
