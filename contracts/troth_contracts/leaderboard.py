"""A leaderboard: many models on the same cases, with intervals that hold for all at once."""

from typing import Literal

from pydantic import Field

from troth_contracts.base import Contract
from troth_contracts.evidence import Interval, Support, Unbounded
from troth_metrics.catalog import Objective


class LeaderboardRow(Contract):
    name: str
    value: float
    ci: Interval | None = Field(description="Holds together with every other row's.")
    rank: int = Field(description="By `value`. Equal values share the better rank.")
    rank_interval: tuple[int, int] = Field(description="The best and the worst possible rank.")
    could_be_best: bool = Field(description="No other model is shown to be better.")


class Unranked(Contract):
    """A model that is not on the board."""

    name: str
    reason: Literal["cases_missing", "metric_undefined"]
    missing: int = Field(0, description="How many cases it has no value for.")
    examples: tuple[str, ...] = ()


class Leaderboard(Contract):
    schema_version: Literal[1] = 1
    metric: str
    objective: Objective
    level: float = Field(description="Of all the `ci` together, and of all the rank intervals.")
    rows: tuple[LeaderboardRow, ...] = Field(description="From the best value to the worst.")
    unranked: tuple[Unranked, ...] = ()
    support: Support
    entity_column: str | None = None
    weight_column: str | None = None
    unshared_cases: int = Field(0, description="Left out for all, since some model lacks them.")
    unbounded: Unbounded | None = None
    notes: tuple[str, ...] = Field((), description="Of the input, and why an interval is absent.")
    method_version: str
    seed: int
