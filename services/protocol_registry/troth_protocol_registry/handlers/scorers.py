"""Registering models, releasing them as bundles, and moving the slots that name those."""

from troth_contracts.bundles import BundleRecord, BundleRequest, SlotMove
from troth_contracts.datasets import ModelRecord, ModelRequest
from troth_domain import scorers, slots
from troth_domain.admission import check_not_of_study
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.scorers import BUNDLES, MODELS
from troth_domain.slots import MOVES, SLOTS, Activate, RollBack, slot_id
from troth_records.loading import slot_named
from troth_runtime.commands import finder
from troth_runtime.runtime import Runtime


async def register_model(runtime: Runtime, caller: Caller, request: ModelRequest) -> ModelRecord:
    check_not_of_study(await runtime.get(DATASETS, request.dataset_id))
    return await runtime.create(caller, MODELS, scorers.model_registered(request))


async def release_bundle(runtime: Runtime, caller: Caller, request: BundleRequest) -> BundleRecord:
    model = await runtime.get(MODELS, request.model_id)
    return await runtime.create(caller, BUNDLES, scorers.bundle_released(request, model))


async def activate(runtime: Runtime, command: Activate) -> SlotMove:
    await runtime.get(BUNDLES, command.request.bundle_id)
    load = finder(SLOTS, slot_id(command.slot, command.caller.project))
    done = await runtime.execute(command, slots.activate, load)
    return await _latest_move(runtime, command.slot, done.position)


async def roll_back(runtime: Runtime, slot: str, command: RollBack) -> SlotMove:
    done = await runtime.execute(command, slots.roll_back, lambda read: slot_named(read, slot))
    return await _latest_move(runtime, slot, done.position)


async def _latest_move(runtime: Runtime, slot: str, position: int) -> SlotMove:
    records = await runtime.at(position)
    return (await records.list(MOVES, before=position + 1, limit=1, slot=slot))[0]
