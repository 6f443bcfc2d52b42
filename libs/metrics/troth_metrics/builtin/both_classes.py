"""Metrics that count true negatives too: `specificity`, `fpr`, `balanced_accuracy` and `mcc`."""

from troth_metrics.catalog import metric
from troth_metrics.replicates import Replicates, Trials, counted
from troth_metrics.scored import Later, Scored


@metric("specificity", "binary", at_threshold=True, within_classes=True, rests_on="negatives")
def specificity(scored: Scored) -> Later[Replicates]:
    """The share of the negatives that are not flagged."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        tn, fp, _, _ = confusion()
        trials = Trials(lambda: ~scored.predictions[scored.truth == 0])
        return counted(tn / (tn + fp), scored.by_class[0], trials=trials)

    return finish


@metric(
    "fpr",
    "binary",
    objective="minimize",
    at_threshold=True,
    within_classes=True,
    rests_on="negatives",
)
def fpr(scored: Scored) -> Later[Replicates]:
    """The share of the negatives that are flagged."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        tn, fp, _, _ = confusion()
        trials = Trials(lambda: scored.predictions[scored.truth == 0])
        return counted(fp / (tn + fp), scored.by_class[0], trials=trials)

    return finish


@metric("balanced_accuracy", "binary", at_threshold=True, within_classes=True)
def balanced_accuracy(scored: Scored) -> Later[Replicates]:
    """The mean of recall and specificity."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        tn, fp, fn, tp = confusion()
        recalls, rarest = (tn / (tn + fp), tp / (tp + fn)), scored.rarest
        # A unit moves its own class's half, and by less the more units that class has.
        shares = [rarest.count / max(size.count, 1) / 2 for size in scored.by_class]
        halves = [(share, float(of[0])) for share, of in zip(shares, recalls, strict=True)]
        headroom = max(s * at for s, at in halves), max(s * (1 - at) for s, at in halves)
        return Replicates((recalls[0] + recalls[1]) / 2, rarest, headroom, all_or_nothing=True)

    return finish


@metric("mcc", "binary", lowest=-1.0, at_threshold=True)
def mcc(scored: Scored) -> Later[Replicates]:
    """Matthews's correlation coefficient. It is 0 for a scorer with one answer."""
    import numpy as np

    confusion = scored.confusion()

    def finish() -> Replicates:
        tn, fp, fn, tp = confusion()
        outcomes, answers = (tp + fn) * (tn + fp), (tp + fp) * (tn + fn)
        values = ((tp * tn - fp * fn) / np.sqrt(outcomes * answers)).clip(-1, 1)
        # As in scikit-learn, a scorer that gives every row one answer has no correlation.
        values[(answers == 0) & (outcomes > 0)] = 0.0
        # Missing every unit of the rarer class takes it to about 0, and not to -1.
        value = float(values[0])
        headroom = abs(value), 1 - max(value, 0.0)
        return Replicates(values, scored.rarest, headroom, all_or_nothing=True)

    return finish
