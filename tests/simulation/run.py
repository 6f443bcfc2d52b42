"""Several callers at once give seeded commands, and then the invariants are checked."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import tests.simulation.studies  # noqa: F401  It adds its actions.
from tests.simulation.actions import ACTIONS, WORK, expire, handle, messages
from tests.simulation.invariants import check_all
from tests.simulation.world import VirtualLoop, World
from tests.unit.domain.commands import current_in, label_in
from troth_contracts.errors import TrothError, Unavailable
from troth_domain.projects import added
from troth_runtime.commands import drafts_of

COMMANDS_EACH = 500
"""A world ends there, so that later ones have fresh holdouts to compete for."""
CALLERS = 5
PROJECTS = {"default": 2, "fraud": 1}
"""Each, and how often it is chosen. They use the same names, and often the same rows."""


def simulate(commands, seed=0):
    """Returns counts of what happened. A failure names the seed that repeats it."""
    counts = Counter()
    for each in range(seed, seed + commands // COMMANDS_EACH):
        random.seed(each)  # The command loop draws its pauses from here.
        world = World(random.Random(each))
        try:
            with asyncio.Runner(loop_factory=VirtualLoop) as runner:
                runner.run(_live(world))
            check_all(world)
        except Exception as error:
            error.add_note(f"make simulate ARGS='--seed {each} --commands {COMMANDS_EACH}'")
            raise
        counts += world.counts + Counter(map(_counted, world.ledger.events()))
    return counts


def _counted(pair):
    _, event = pair
    return "confirmatory verdicts" if getattr(event, "confirmatory", False) else event.kind


async def _live(world):
    for world.project in PROJECTS:
        first = [] if world.project == "default" else [added(world.project)]
        events = world.author.stamp([*first, label_in(world.project), current_in(world.project)])
        world.ledger.append(*drafts_of(events, world.author.subject, {}))
    await asyncio.gather(*(_caller(world) for _ in range(CALLERS)))
    # Then the faults end, every message is delivered, and each deadline passes.
    world.crashes = 0
    for _ in range(2):
        for entry in messages(world):
            with suppress(Unavailable):  # It waits for an earlier attempt.
                await handle(world, entry)
    await world.catch_up()
    for kind, _ in WORK.values():
        for job in list(world.store.records[kind.records].values()):
            await expire(world, kind, job, -1)
    await world.catch_up()


async def _caller(world):
    command = None
    while world.counts["commands"] < COMMANDS_EACH:
        if command and world.rng.random() < 0.15:
            world.counts["repeats"] += 1
        else:
            command = None
            while command is None:
                await world.catch_up()
                (world.project,) = world.rng.choices([*PROJECTS], [*PROJECTS.values()])
                with suppress(Unavailable):
                    command = world.rng.choices([*ACTIONS], [*ACTIONS.values()])[0](world)
        world.counts["commands"] += 1
        try:
            await command()
        except TrothError as error:
            world.counts["refusals"] += error.reason != "crashed"
