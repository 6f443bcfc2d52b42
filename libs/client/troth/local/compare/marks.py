"""Human marks in a compared table: whose they are, and whether they can correct the judge."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_judging.inputs import ONLY_RUN, Aligned
from troth_tables.names import fold, listed

_BY_CHANCE = 5
"""In standard errors. No random subset lies further from the other rows."""


def by_scorer(human: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    """The column of each scorer's marks. `names` gives the scorer for each name that it goes by."""
    known = {fold(name): scorer for name, scorer in names.items()}
    found = {known.get(fold(name), ""): column for name, column in human.items()}
    if found.keys() != {*known.values()}:
        wanted = {scorer: name for name, scorer in names.items()}
        raise InvalidArgument(
            "marks_for_each_scorer",
            f"`human` gives marks for {listed(human)}. Give them for each of "
            f"{listed(wanted.values())}, as NAME=COL: a judge may be biased for any of them.",
        )
    return found


def marked_units(aligned: Aligned) -> int:
    """How many units have marks. A subset that cannot be a random one of whole units is refused."""
    assert aligned.marks
    has = pl.DataFrame({name: it.to_series().is_not_null() for name, it in aligned.marks.items()})
    marked = has.to_series().to_numpy()
    if unpaired := int((has.to_numpy() != marked[:, None]).any(axis=1).sum()):
        raise InvalidArgument(
            "marks_unpaired",
            f"{unpaired:,} rows have a human mark for one scorer and none for another. Mark every "
            "scorer's answer to each case that was drawn.",
        )
    entities = np.arange(len(marked)) if aligned.entities is None else aligned.entities
    share = np.bincount(entities, marked) / np.bincount(entities)
    if partly := int(np.count_nonzero((share > 0) & (share < 1))):
        raise InvalidArgument(
            "marks_unpaired",
            f"{partly:,} entities have human marks on only some of their rows. The entity is the "
            "unit, so draw entities at random, and mark all their rows.",
        )
    _refuse_chosen(aligned, entities, share == 1)
    return int(np.count_nonzero(share))


def _refuse_chosen(aligned: Aligned, entities: np.ndarray, marked: np.ndarray) -> None:
    """People often review the judge's failures, or the cases where the scorers differ."""
    count, units = int(marked.sum()), len(marked)
    if count in (0, units):
        return
    model, *references = (
        runs[ONLY_RUN].to_series().fill_null(0).to_numpy() for runs in aligned.answers.values()
    )
    gains = [model - reference for reference in references]
    for values in (model, *references, *gains, *map(np.abs, gains)):
        # Ranks, since a few wild scores would make the normal curve a poor guide.
        ranks = pl.Series(np.bincount(entities, values) / np.bincount(entities)).rank().to_numpy()
        error = ranks.std() * np.sqrt((1 - count / units) / count)
        # Three rare units may fall into a random subset, however rare they are.
        allowed = _BY_CHANCE * error + 3 * np.abs(ranks - ranks.mean()).max() / count
        if abs(ranks[marked].mean() - ranks.mean()) > allowed:
            raise InvalidArgument(
                "marks_not_random",
                f"The judge's scores on the {count:,} units with human marks are clearly unlike "
                "those on the rest, so these were not drawn at random, and would give a wrong "
                "correction. Have people mark a random subset of all the cases.",
            )
