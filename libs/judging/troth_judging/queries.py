"""Whether a ranking label's rows are whole queries, each with its items."""

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_judging.inputs import Aligned, Array
from troth_tables.roles import Role


def check_queries(terms: ProtocolTerms, aligned: Aligned, name: str) -> None:
    """This reads no outcome."""
    rows = aligned.rows
    if aligned.entities is None:
        raise InvalidArgument(
            "queries_required",
            f"{name!r} is a ranking, and no query has two items. Give a row for each query and "
            "item, with the query as the entity (--entity).",
        )
    asked = {column.casefold() for column in terms.slice_columns}
    slices = [part for part in Role.SLICE.keys(rows.columns) if part.casefold() in asked]
    whole = {f"the slice {part!r}": rows[Role.SLICE.column(part)] for part in slices}
    whole |= {f"the {role}": rows[role] for role in ("anchor", "weight") if role in rows}
    for what, column in whole.items():
        if differs_within(rows["entity"], column):
            raise InvalidArgument(
                "query_divided",
                f"A query's items are ranked and judged together, and {what} differs between the "
                "items of one query. Give all of them one value. If they are separate lists, give "
                "each list a query id of its own.",
            )


def differs_within(entity: pl.Series, column: pl.Series) -> bool:
    """Whether some entity has two values. The rows are sorted by entity."""
    return bool(((entity == entity.shift()) & column.ne_missing(column.shift())).any())


def ranks_within(queries: Array | None, values: Array) -> Array:
    """Each item's rank about the middle of its query, since scores mean nothing across queries."""
    if queries is None:
        return np.zeros(len(values))
    rank = pl.col("value").rank() - (pl.len() + 1) / 2
    frame = pl.DataFrame({"query": queries, "value": values})
    return frame.select((rank / pl.len()).over("query")).to_series().to_numpy()


def without_relevant(queries: Array | None, relevance: Array) -> int:
    """How many queries have no relevant item."""
    queries = np.arange(len(relevance)) if queries is None else queries
    everyone, answerable = (np.bincount(rows) for rows in (queries, queries[relevance > 0]))
    return int(np.count_nonzero(everyone) - np.count_nonzero(answerable))
