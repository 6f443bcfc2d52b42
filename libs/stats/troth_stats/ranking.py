"""Rankings and the tops of lists in every resample, from the kernel's walk."""

from collections.abc import Callable, Sequence

import numpy as np

from troth_metrics.replicates import SampleSize
from troth_metrics.scored import Cut, Later, Ranking, Ties, Top
from troth_stats.crossing import ascending
from troth_stats.kernel import walk as kernel
from troth_stats.kernel.compiling import LANES
from troth_stats.kernel.weighted import weighted_walk
from troth_stats.resampling import Reader, Resampling
from troth_stats.terms import Array
from troth_stats.units import Units


class RankingRequests:
    """Gathers what one scorer's metrics want of its ranking, so that it is sorted only once."""

    def __init__(self) -> None:
        self._wants_whole = self._wants_precisions = False
        self._cuts: list[Cut] = []
        self._sizes: dict[Cut, SampleSize] = {}
        self._whole = self._listed = np.empty(0)

    @property
    def wanted(self) -> bool:
        return self._wants_whole or bool(self._cuts)

    def whole(self, precisions: bool) -> Later[Ranking]:
        self._wants_whole = True
        self._wants_precisions |= precisions
        return lambda: _ranking(self._whole)

    def top(self, cut: Cut) -> Later[Top]:
        if cut not in self._cuts:
            self._cuts.append(cut)

        def finish() -> Top:
            result, first = self._listed, kernel.FIRST_CUT + 2 * self._cuts.index(cut)
            positives = result[kernel.POSITIVES]
            rows = positives + result[kernel.NEGATIVES]
            length = cut.among(rows).astype(np.float64)
            return Top(result[first], result[first + 1], length, positives, rows, self._sizes[cut])

        return finish

    def submit(
        self, resampling: Resampling, positive: Array, scores: Array, ties: Ties, most: SampleSize
    ) -> None:
        """`most` is the size of a list that holds every positive."""
        cuts, precisions = self._cuts, self._wants_precisions
        if cuts and ties == "entity_key":
            # The key rule is for lists alone: in `auc` a tied pair still counts a half.
            places = places_by_key(scores)
            self._listed = _walk(resampling, positive, places, cuts)
            if self._wants_whole:
                self._whole = _walk(resampling, positive, scores, [], precisions)
        else:
            places = scores
            self._listed = self._whole = _walk(resampling, positive, scores, cuts, precisions)
        units = resampling.units
        resampling.beside(lambda: self._sizes.update(_list_sizes(units, places, cuts, most)))


def places_by_key(scores: Array) -> Array:
    """Scores in the same order and without ties, which go to the earlier row."""
    places = np.empty(len(scores))
    places[ascending(-scores)] = np.arange(len(scores), 0, -1)
    return places


def class_rankings(
    resampling: Resampling, truth: Array, probabilities: Array, classes: Sequence[int]
) -> Later[list[Ranking]]:
    walks = [_walk(resampling, truth == k, probabilities[:, k]) for k in classes]
    return lambda: [_ranking(result) for result in walks]


def _ranking(result: Array) -> Ranking:
    positives, negatives = result[kernel.POSITIVES], result[kernel.NEGATIVES]
    # Rounding must not take weighted pairs past their total.
    misordered = np.minimum(result[kernel.MISORDERED], 2 * positives * negatives)
    return Ranking(positives, negatives, misordered, result[kernel.PRECISIONS])


def _list_sizes(
    units: Units, scores: Array, cuts: Sequence[Cut], most: SampleSize
) -> dict[Cut, SampleSize]:
    """A list's hits rest on the units that are in it, or on the positive ones if they are fewer."""
    sizes = {}
    head, head_units = scores, units.of_row
    lengths = {cut: int(cut.among(np.array(units.rows))) for cut in cuts}
    for cut in sorted(cuts, key=lengths.__getitem__, reverse=True):
        count = lengths[cut]
        if units.rows != units.count:
            listed = head >= np.partition(head, -count)[-count]
            head, head_units = head[listed], head_units[listed]
            count = min(count, int(np.count_nonzero(np.bincount(head_units))))
        sizes[cut] = SampleSize(min(count, most.count), most.effective)
    return sizes


def _walk(
    resampling: Resampling,
    positive: Array,
    scores: Array,
    cuts: Sequence[Cut] = (),
    with_precisions: bool = False,
) -> Array:
    if (weights := resampling.units.weights) is not None:
        return _weighted_walk(resampling, weights, positive, scores, with_precisions)
    result = np.zeros((kernel.FIRST_CUT + 2 * len(cuts), resampling.width))
    of_row = resampling.bundles.of_row
    sizes = np.repeat(_lengths(cuts, np.array([len(of_row)])), resampling.width, axis=1)
    rows_vary = cuts and len(of_row) != resampling.bundles.count
    rows = resampling.rows() if rows_vary else np.empty(0)

    def rank() -> Callable[[Array, int], None]:
        positive_scores, positive_units = _ranked(scores, of_row, np.flatnonzero(positive))
        negative_scores, negative_units = _ranked(scores, of_row, np.flatnonzero(~positive))
        steps = _steps(positive_scores, negative_scores, with_precisions)

        def read(weights: Array, first: int) -> None:
            if rows_vary:
                lanes = slice(first * LANES, (first + len(weights)) * LANES)
                sizes[:, lanes] = _lengths(cuts, rows[lanes])
            state = np.empty((5, LANES), np.uint32)
            ranking = (positive_units, negative_units, steps)
            kernel.walk(weights, first, *ranking, with_precisions, sizes, state, result)

        return read

    resampling.read(rank)
    return result


def _weighted_walk(
    resampling: Resampling, weights: Array, positive: Array, scores: Array, with_precisions: bool
) -> Array:
    result = np.zeros((kernel.FIRST_CUT, resampling.width))

    def ranked(rows: Array) -> tuple[Array, Array, Array]:
        chosen = scores[rows]
        rows = rows[ascending(chosen)[::-1]]
        units = np.zeros(len(rows) + kernel.AHEAD, np.uint32)
        units[: len(rows)] = resampling.bundles.of_row[rows]
        chosen.sort()
        return chosen, units, weights[rows]

    def rank() -> Reader:
        ours, theirs = ranked(np.flatnonzero(positive)), ranked(np.flatnonzero(~positive))
        # Every threshold is kept, so that asking for precisions changes no rounding.
        ranking = (*ours[1:], *theirs[1:], _steps(ours[0], theirs[0], True))
        return lambda draws, first: weighted_walk(draws, first, *ranking, with_precisions, result)

    resampling.read(rank)
    return result


def _steps(positives: Array, negatives: Array, keep_thresholds: bool) -> Array:
    most = min(len(positives) + len(negatives), 2 * len(positives) + 1)
    steps = np.empty((most, 3), np.uint32)
    return steps[: kernel.find_steps(positives, negatives, keep_thresholds, steps)]


def _lengths(cuts: Sequence[Cut], rows: Array) -> Array:
    whole = rows.astype(np.int64)
    return np.array([cut.among(whole) for cut in cuts], np.int64).reshape(len(cuts), len(rows))


def _ranked(scores: Array, of_row: Array, rows: Array) -> tuple[Array, Array]:
    """These rows' scores from the bottom up, and their units from the top down.

    The sort need not be stable, because tied rows are only ever added together as integers.
    """
    chosen = scores[rows]
    order = np.argsort(chosen)
    units = np.zeros(len(rows) + kernel.AHEAD, np.uint32)
    units[: len(rows)] = of_row[rows][order[::-1]]
    chosen.sort()  # Quicker than reading them in that order, once they outgrow the cache.
    return chosen, units
