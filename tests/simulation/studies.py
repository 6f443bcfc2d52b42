"""Live studies in the simulation. A row is only its number, and no table is ever made."""

from functools import partial

from tests.simulation.actions import action
from tests.unit.domain import commands as the
from tests.unit.domain.memory import time_of
from troth_contracts.errors import Unavailable
from troth_domain import protocols, studies
from troth_domain.studies import STUDIES, AddBatch, OpenLook, StopStudy
from troth_protocol_registry.handlers.protocols import load_declared
from troth_protocol_registry.handlers.studies import load_start
from troth_runtime.commands import loader


def _executing(world, study, command, decide):
    return partial(world.runtime.execute, command, decide, loader(STUDIES, study.study_id))


@action(1)
def start_study(world):
    """Its model is often an artifact that datasets judge too."""
    runtime, declaration = world.runtime, the.declare_study(world.author)
    name, model = f"s{world.rng.randrange(30)}", f"m{world.rng.randrange(3)}"
    command = the.start_study(declaration, name, world.author, model=model, version="1")

    async def start():
        declared = partial(load_declared, declaration.resolved.terms)
        await runtime.execute(declaration, protocols.declare, declared)
        await runtime.execute(command, studies.start, partial(load_start, command))

    return start


@action(3)
def seal_predictions(world):
    study = world.any(STUDIES, last=2, or_foreign=True, status="running")
    if not (rows := min(studies.room_in(study), world.rng.choice([30, 100]))):
        raise Unavailable("nothing_yet", "")
    command = AddBatch(world.author, the.predictions(study, rows))
    return _executing(world, study, command, studies.add_batch)


@action(3)
def supply_outcomes(world):
    """For some of the sealed rows that lack one, of any look."""
    study = world.any(STUDIES, last=2, or_foreign=True, status="running")
    sealed = [0, *(min(units, study.rows) for units in study.look_units)]
    lacking = [sealed[k + 1] - sealed[k] - has for k, has in enumerate(study.settled)]
    if not any(settled := [world.rng.choice([rows, rows, rows // 2]) for rows in lacking]):
        raise Unavailable("nothing_yet", "")
    command = AddBatch(world.steward, the.outcomes(study, settled))
    return _executing(world, study, command, studies.add_batch)


@action(5)
def open_look(world):
    """By a replica that may be behind, or may race with another."""
    study, now = world.any(STUDIES, last=2, status="running"), time_of(len(world.ledger.entries))
    look = len(study.looks) + 1
    world.overlaps.rows[studies.look_dataset_id(study.study_id, look)] = set()
    command = OpenLook(world.runtime.caller, look, now, the.look_tables(study, look, world.project))
    return _executing(world, study, command, studies.open_look)


@action(0.3)
def stop_study(world):
    study = world.any(STUDIES, or_foreign=True)
    return _executing(world, study, StopStudy(world.author), studies.stop)
