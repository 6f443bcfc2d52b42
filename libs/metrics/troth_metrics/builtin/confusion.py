"""Metrics of a confusion matrix: `accuracy`, `precision`, `recall`, `f1`, `missed`, `macro_f1`."""

from dataclasses import replace

from troth_metrics.catalog import metric
from troth_metrics.replicates import Array, Replicates, Trials, counted
from troth_metrics.scored import Later, Scored


def _correct(scored: Scored) -> Array:
    return (scored.predictions == scored.truth).astype(float)


@metric(
    "accuracy",
    "binary",
    "multiclass",
    at_threshold=True,
    classical={"mcnemar": _correct},
    rests_on="everyone",
)
def accuracy(scored: Scored) -> Later[Replicates]:
    """The share of right answers. Of equally probable classes, the first is the answer."""
    trials = Trials(lambda: scored.predictions == scored.truth)
    if scored.task == "binary":
        confusion = scored.confusion()

        def binary() -> Replicates:
            tn, fp, fn, tp = confusion()
            return counted((tp + tn) / (tn + fp + fn + tp), scored.everyone, trials=trials)

        return binary

    counts = scored.class_counts()

    def multiclass() -> Replicates:
        tp, fn, _ = counts()
        return counted(tp.sum(axis=0) / (tp + fn).sum(axis=0), scored.everyone, trials=trials)

    return multiclass


@metric("precision", "binary", at_threshold=True, needs_flags=True)
def precision(scored: Scored) -> Later[Replicates]:
    """The share of the flagged rows that are positive."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        _, fp, _, tp = confusion()
        return counted(tp / (tp + fp), scored.size_of(scored.predictions))

    return finish


@metric("recall", "binary", at_threshold=True, within_classes=True, rests_on="positives")
def recall(scored: Scored) -> Later[Replicates]:
    """The share of the positives that are flagged."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        _, _, fn, tp = confusion()
        trials = Trials(lambda: scored.predictions[scored.truth == 1])
        return counted(tp / (tp + fn), scored.by_class[1], trials=trials)

    return finish


@metric("f1", "binary", at_threshold=True)
def f1(scored: Scored) -> Later[Replicates]:
    """The harmonic mean of precision and recall."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        _, fp, fn, tp = confusion()
        size = scored.size_of(scored.predictions | (scored.truth == 1))
        found = counted(2 * tp / (2 * tp + fp + fn), size)
        if scored.method_version < 2:
            return found
        # One positive, found or missed, moves a low F1 by up to twice its share of these units.
        scale = max((2 - found.value) ** 2 / 2, 1.0)
        return replace(found, headroom=(scale * found.value, scale * (1 - found.value)))

    return finish


@metric(
    "missed",
    "binary",
    objective="minimize",
    highest=None,
    at_threshold=True,
    rests_on="positives",
    is_count=True,
)
def missed(scored: Scored) -> Later[Replicates]:
    """The number of positives that are not flagged. Weights are scaled to a mean of 1."""
    confusion = scored.confusion()

    def finish() -> Replicates:
        _, _, fn, tp = confusion()
        trials = Trials(lambda: (scored.truth == 1) & ~scored.predictions, len(scored.truth))
        return counted(fn, scored.by_class[1], float(tp[0] + fn[0]), trials)

    return finish


@metric("macro_f1", "multiclass")
def macro_f1(scored: Scored) -> Later[Replicates]:
    """The mean F1 over the classes that occur, each against the rest."""
    counts = scored.class_counts()

    def finish() -> Replicates:
        tp, fn, fp = counts()
        denominators = 2 * tp + fn + fp
        # Every scorer is averaged over the classes that occur. Method 1 added those that a scorer
        # answered, so that one stray answer lowered its whole average.
        classes = ((denominators if scored.method_version < 2 else tp + fn) > 0).sum(axis=0)
        values = (2 * tp / (denominators + (denominators == 0))).sum(axis=0) / classes
        headroom = float(values[0] / classes[0]), float((1 - values[0]) / classes[0])
        return Replicates(values, scored.rarest, headroom, all_or_nothing=True)

    return finish
