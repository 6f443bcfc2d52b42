"""What a scoring worker is given, and how its answers find their way back to real keys."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_timeline.histories import Histories
from troth_timeline.opaque_ids import opaque_ids

EXAMPLES = 3


@dataclass(frozen=True)
class Handout:
    """Canonical events under opaque entity ids. Each `scope` has ids of its own."""

    events: pl.DataFrame
    secret: bytes
    scope: str

    @cached_property
    def _histories(self) -> Histories:
        return Histories.of(self.events, "time")

    @cached_property
    def _ids(self) -> pl.Series:
        return opaque_ids(len(self._histories.keys), self.secret, self.scope).alias("entity")

    def table(self) -> pl.DataFrame:
        """Canonical too. It is sorted by the opaque ids, so its order says nothing of the keys."""
        owners = self._histories.owners
        order = self._ids.rank("ordinal").gather(owners).arg_sort()
        return self.events.with_columns(self._ids.gather(owners))[order]

    def under_real_keys(self, scores: pl.DataFrame, labels: Collection[str]) -> pl.DataFrame:
        """`scores` is canonical. Every entity that was handed out needs a score for every label."""
        columns = [f"score:{label_id}" for label_id in sorted(labels)]
        if "as_of" in scores.columns or not {"entity", *columns} <= set(scores.columns):
            raise InvalidArgument(
                "scores_incomplete",
                f"Bind `entity` alone, and a score for each of {', '.join(sorted(labels))}.",
            )
        known = pl.DataFrame({"entity": self._ids, "key": self._histories.keys})
        unknown = scores.join(known, on="entity", how="anti")["entity"]
        found = known.join(scores, on="entity", how="left", maintain_order="left")
        missing = found.filter(pl.any_horizontal(pl.col(columns).is_null()))["entity"]
        if len(missing) or len(unknown) or found.height > known.height:
            raise InvalidArgument(
                "scores_incomplete",
                f"Give one score for each of the {known.height:,} entities in these events. "
                f"{_some(missing)} have none, and {_some(unknown)} are not in them.",
            )
        return found.select(pl.col("key").alias("entity"), *columns)


def _some(ids: pl.Series) -> str:
    examples = ", ".join(ids.sort().head(EXAMPLES))
    return f"{len(ids):,} (such as {examples})" if examples else "0"
