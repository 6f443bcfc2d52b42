"""`troth.leaderboard`: many models on the same cases, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from troth.local.compare.arrays import plain_settings
from troth.local.compare.table import CompareSettings
from troth.local.leaderboard.table import rank_table
from troth_contracts.columns import ReadOptions
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.leaderboard import Leaderboard, LeaderboardRow, Unranked
from troth_reports.leaderboard import output, tables
from troth_tables.read.reader import read_table

_ONLY_FOR_PAIRS = {"margins", "method", "interval", "unanswered", "block_length"}


@dataclass(frozen=True, repr=False)
class Ranked:
    report: Leaderboard

    @property
    def rows(self) -> tuple[LeaderboardRow, ...]:
        return self.report.rows

    @property
    def unranked(self) -> tuple[Unranked, ...]:
        return self.report.unranked

    @property
    def best(self) -> list[str]:
        """The models that cannot be told from the best."""
        return [row.name for row in self.rows if row.could_be_best]

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(tables.records(self.report), infer_schema_length=None)

    def to_html(self) -> str:
        return output.leaderboard_html(self.report)

    def to_markdown(self) -> str:
        return output.leaderboard_markdown(self.report)

    def __repr__(self) -> str:
        return output.leaderboard_text(self.report)


def leaderboard(
    table: Any,
    *,
    by: str | None = None,
    case: str | None = None,
    value: str | None = None,
    where: Mapping[str, str] | None = None,
    truth: str | None = None,
    models: Sequence[str] = (),
    metric: str | None = None,
    entity: str | None = None,
    weight: str | None = None,
    holds: str | Mapping[str, str] | None = None,
    shared_cases: bool = False,
    **settings: Any,
) -> Ranked:
    """Rank models on the same cases, with intervals that hold for all of them at once.

    `table` is a path, several, or a pandas, Polars or Arrow table. A long one names its models in
    the column `by`, its cases in `case` and their values in `value`, and `where` keeps some of its
    rows. A wide one has a column for each model. `models` chooses some of either kind.

    With no `truth` column the models' own values are ranked, and `objective` says which way is
    better. A model that lacks a case is named in `unranked`, unless `shared_cases` leaves those
    cases out for all. `metric`, `entity`, `weight`, `holds` and `settings` are the options of
    `troth leaderboard`, such as `alpha`, `positive`, `threshold` and `decimal`.

    >>> board = troth.leaderboard("runs.csv", by="model", case="id", value="ok", metric="pass@1")
    >>> [(row.name, row.value, row.ci, row.rank_interval) for row in board.rows]
    """
    if stray := sorted(settings.keys() & _ONLY_FOR_PAIRS):
        raise InvalidArgument("invalid_option", f"A leaderboard takes no `{stray[0]}`.")
    reading = {name: settings.pop(name) for name in settings.keys() & ReadOptions.model_fields}
    layout = {"by": by, "case": case, "value": value, "where": where}
    bound = {"truth": truth, "entity": entity, "weight": weight, "holds": holds}
    return Ranked(
        rank_table(
            read_table(table, options=as_model(reading, ReadOptions)),
            {name: given for name, given in layout.items() if given},
            {name: given for name, given in bound.items() if given},
            [models] if isinstance(models, str) else list(models),
            as_model(plain_settings({"metrics": metric, **settings}), CompareSettings),
            shared_cases=shared_cases,
        )
    )
