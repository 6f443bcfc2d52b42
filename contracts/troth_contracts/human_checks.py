"""A human check: a random subset of the test units, which people mark to correct a judge."""

from typing import Annotated

from pydantic import Field, StringConstraints

from troth_contracts.base import Contract, Id, Name
from troth_contracts.columns import Column, ReadOptions
from troth_contracts.events import Event, Recorded

HUMAN = "human"
"""Among a report's sealed scores, the human marks. Each run is named after the scorer marked."""

DrawKey = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


def is_human_check(scorer_id: str) -> bool:
    """Marks are sealed as score sets, whose scorer is their check."""
    return scorer_id.startswith("chk_")


class HumanCheckRequest(Contract):
    model_id: Id
    protocol_id: Id


class _HumanCheck(Contract):
    human_check_id: Id
    protocol_id: Id
    model_id: Id
    dataset_id: Id
    scores_ids: tuple[Id, ...]
    """The judge's scores, which were all sealed before the key existed."""
    key: DrawKey
    """The subset is the `units` test entities whose hashes under this key are lowest."""
    units: int


class HumanCheckDrawn(_HumanCheck, Event):
    kind = "human_check.drawn"
    about = "human_check_id"


class HumanCheckRecord(_HumanCheck, Recorded):
    pass


class MarksRequest(ReadOptions):
    file_id: Id
    entity: Column | None = Field(None, description="By default as in the subset's own file.")
    target: Column | None = None
    columns: dict[Name, Column] = Field(
        {},
        description="By scorer's name, the column of its marks. By default it has that name.",
    )
