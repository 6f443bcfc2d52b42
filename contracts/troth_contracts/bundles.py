"""A bundle is an immutable release of a model. A slot is a name for whichever bundle is active."""

from typing import Annotated

from pydantic import Field, JsonValue, StringConstraints

from troth_contracts.base import Contract, Fingerprint, Id, Name, Text
from troth_contracts.events import Event, Recorded

MAX_ROLLBACKS = 100

SlotName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class BundleRequest(Contract):
    """`name`, `version` and `artifact_digest` default to the model's."""

    model_id: Id
    name: Name | None = None
    version: Name | None = None
    artifact_digest: Name | None = None
    configuration: JsonValue = None


class _Bundle(BundleRequest):
    bundle_id: Id
    bundle_fingerprint: Fingerprint


class BundleReleased(_Bundle, Event):
    kind = "bundle.released"
    about = "bundle_id"


class BundleRecord(_Bundle, Recorded):
    pass


class ActivationRequest(Contract):
    bundle_id: Id
    reason: Text | None = None


class RollbackRequest(Contract):
    from_bundle_id: Id | None = Field(
        None, description="Refuse unless this bundle is active, so that a retry goes back once."
    )
    reason: Text | None = None


class _Slot(Contract):
    slot_id: Id
    slot: SlotName
    bundle_id: Id
    earlier: tuple[Id, ...] = ()
    """What rollbacks would return to, the next one first."""
    move_id: Id
    reason: Text | None = None


class SlotActivated(_Slot, Event):
    kind = "slot.activated"
    about = "slot_id"


class SlotRolledBack(_Slot, Event):
    kind = "slot.rolled_back"
    about = "slot_id"


class SlotRecord(_Slot, Recorded):
    pass


class SlotMove(_Slot, Recorded):
    """One activation or rollback, and the slot as it left it."""

    rollback: bool
