"""What `troth plan` finds: how many units each criterion needs."""

from typing import Literal

from troth_contracts.base import Contract


class Need(Contract):
    metric: str
    label: str | None = None
    """Its name, where there are several."""
    slice: str | None = None
    arm: str | None = None
    effect: float | None
    """The improvement, a bar's value or a gap. Null if the pilot is too small to say."""
    margin: float | None
    at_least: float | None = None
    at_most: float | None = None
    gap: str | None = None
    units: int
    """In the whole set, of which a slice keeps the share that it has in the pilot."""
    limited_by: Literal["power", "minimum_support"]
    power_at: dict[int, float]
    """The chance of a pass at some other sizes."""


class StudyPlan(Contract):
    """The size of a study, in rows."""

    max_units: int
    expected_units: int
    """The average at which it ends, if the effect is as assumed."""
    z_boundaries: tuple[float, ...]
    passed_by_look: tuple[float, ...]
    """The chance that it has passed by each look."""
    power_at: dict[int, float] = {}
    """The chance of a pass at the `max_units` that was asked about."""


class Plan(Contract):
    schema_version: Literal[1] = 1
    units: int
    """The most that any one criterion needs."""
    units_for_all: int | None = None
    """At which several criteria all pass with that chance, if they pass independently."""
    power: float
    alpha: float
    looks: int
    pilot_units: int | None = None
    study: StudyPlan | None = None
    criteria: tuple[Need, ...]
    notes: tuple[str, ...] = ()
