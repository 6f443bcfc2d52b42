"""How much of a look's information is new, where that is not in step with its rows.

Boundaries for even looks hold while each look is at least as correlated with the one before as even
looks are. Entities that recur only raise the correlation. It falls when the later rows carry more:
larger entities, heavier weights, or most of a slice or of a class. Then a look is nearly a fresh
chance, and its boundary must rise (Lan and DeMets, 1989, on two scales of time).

So a look that adds over 1.2 times its even share, by more than chance explains, spends the same
alpha at its real correlation with the look before.
"""

import math

import numpy as np

from troth_stats.terms import Array

_TOLERATED = 1.2
"""If each of ten looks adds this many times its even share, false passes are 2.6% for 2.5%."""
_CHANCE = 4
"""In standard errors. Rows that fall unevenly by chance alone leave the boundaries as they are."""


def uneven_correlations(
    entered: Array,
    looks: int,
    units: Array | None = None,
    weights: Array | None = None,
    *,
    units_alike: bool = False,
) -> list[float]:
    """For each look, its correlation with the one before if that is clearly too low, or else 1.

    `entered` is the first look of each row, from 1, and `units` a code for its entity or period.
    How much a unit's rows have in common is unknown, so it tries both nothing and everything.
    With `units_alike`, each unit's rows so far share one weight. No look depends on later rows.
    """
    found = [1.0] * looks
    if units is not None:
        units = np.unique(units, return_inverse=True)[1]
    elif weights is None:
        counts = np.bincount(entered, minlength=looks + 1).cumsum().tolist()
        for look in range(2, looks + 1):
            before, now = counts[look - 1], counts[look]
            found[look - 1] = _if_clearly_low(before / now, before, look) if before else 1.0
        return found
    earlier: list[Array] = []
    for look in range(1, looks + 1):
        rows = (entered <= look).astype(np.float64)
        if units_alike and units is not None:
            rows /= np.maximum(np.bincount(units, rows), 1)[units]
        elif weights is not None:
            rows *= weights
        rows /= rows.max(initial=0.0) or 1.0
        shares = [rows] if units is None else [rows, np.bincount(units, rows)]
        for old, new in zip(earlier, shares, strict=False):
            found[look - 1] = min(found[look - 1], _between(old, new, look))
        earlier = shares
    return found


def _between(old: Array, new: Array, look: int) -> float:
    """Of two weighted sums of the same independent terms."""
    squares = old * old
    if not (variance := float(squares.sum())):
        return 1.0
    kept = float((old * new).sum()) ** 2 / (variance * float((new * new).sum()))
    return _if_clearly_low(kept, variance**2 / float((squares * squares).sum()), look)


def _if_clearly_low(kept: float, terms_before: float, look: int) -> float:
    """`kept` is the squared correlation, and `terms_before` how many terms the earlier sum has."""
    growth = (1 / max(kept, 1e-300) - 1) * (look - 1)  # 1 for an even look.
    chance = _CHANCE * math.sqrt(look / terms_before)
    return round(math.sqrt(kept), 6) if math.log(max(growth, 1) / _TOLERATED) > chance else 1.0
