"""How much each judged row counts: by the dataset's sealed weights, or each entity alike."""

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_domain.terms import RESAMPLING
from troth_judging.inputs import Array
from troth_tables.roles import WEIGHT


def check_weights(terms: ProtocolTerms, rows: pl.DataFrame) -> None:
    """Refuse rows that are not weighted as the terms say."""
    if terms.weight and WEIGHT not in rows:
        raise InvalidArgument(
            "weights_not_as_declared",
            f"The protocol weights rows by {terms.weight!r}, and these rows have no weights. "
            f"Give them with --weight {terms.weight!r}.",
        )
    if terms.weighting and WEIGHT in rows:
        raise InvalidArgument(
            "weights_not_as_declared",
            f"`weighting: {terms.weighting}` counts each {terms.weighting} alike, and these rows "
            "have weights of their own. Leave out one of the two.",
        )
    if WEIGHT in rows and terms.method.kind not in RESAMPLING:
        raise InvalidArgument(
            "method_takes_no_weights",
            f"{terms.method.kind} counts every row alike, and these rows have weights. Use the "
            "bootstrap method, which takes them.",
        )


def each_entity_alike(entities: Array | None) -> Array | None:
    """Weights that add up to 1 in every entity."""
    return None if entities is None else 1 / np.bincount(entities)[entities]


def effective_units(weights: Array, units: Array | None) -> float:
    """Kish's number of units, to a tenth. `units` has each row's code, or is None for one each."""
    if not len(weights):
        return 0.0
    shares = weights / weights.max()
    if units is not None:
        shares = np.bincount(units, shares)
    return round(float(shares.sum() ** 2 / np.square(shares).sum()), 1)


def weight_share(weights: Array, chosen: Array) -> float:
    """The share of the weight that the chosen rows have."""
    shares = weights / weights.max(initial=0.0)
    return float(shares[chosen].sum() / shares.sum()) if len(shares) else 0.0
