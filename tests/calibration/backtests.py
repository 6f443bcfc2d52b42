"""How often a backtest shows a gain between two scorers that are equally good."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np

from tests.calibration.pages import write_page
from tests.calibration.simulate import MOST_FALSE_PASSES
from tests.unit.timeline.machines import WINDOW, Fleet
from tests.unit.timeline.scenarios import day
from troth_stats.ratios import resample_durations
from troth_timeline.instants import DAY

DAYS = 120


@dataclass(frozen=True)
class World:
    """Machines live for 10 to `longest` days, up to `lives` times. Both scorers are an oracle with
    noise, of which the share `lasting` stays with the machine."""

    name: str
    machines: int
    budget: int
    step: int
    noise: float = 1.0
    lasting: float = 0.5
    longest: int = 150
    lives: int = 1


WORLDS = (
    World("40 machines, budget 8, daily", 40, 8, 1),
    World("40 machines, budget 2, daily, lasting errors", 40, 2, 1, lasting=1.0),
    World("200 machines, budget 50, six cutoffs", 200, 50, 20),
    World("200 machines that are repaired, budget 70, weekly", 200, 70, 7, lives=3),
    World("1,000 machines, few fail, budget 50, weekly", 1000, 50, 7, noise=2.0, longest=1500),
    World("1,000 machines, budget 300, weekly, lasting errors", 1000, 300, 7, lasting=1.0),
)


def trial(world, seed, resamples):
    """Whether the headline, the band, and some pointwise interval show a gain, and whether the
    headline does over a scorer with twice the noise."""
    draw = np.random.default_rng([world.machines, world.budget, seed])
    lives = draw.integers(10, world.longest, (world.machines, world.lives))
    fleet = Fleet(np.cumsum(lives, axis=1).tolist(), DAYS)
    noises = {"model": world.noise, "equal": world.noise, "worse": 2 * world.noise}
    scores = {name: fleet.noisy(noise, draw, world.lasting) for name, noise in noises.items()}
    rule = fleet.count([*map(day, range(0, DAYS, world.step))], world.budget, scores)
    durations = resample_durations(
        {name: rule.tally(name).warning / DAY for name in scores},
        rule.positives.available / DAY,
        entities=rule.positives.owners,
        longest=WINDOW,
        points=WINDOW,
        resamples=resamples,
        seed=seed,
    )
    curve = durations.curve("model", "equal")
    return (
        durations.mean("model", "equal").ci[0] > 0,
        any(point.band[0] > 0 for point in curve),
        any(point.ci[0] > 0 for point in curve),
        durations.mean("model", "worse").ci[0] > 0,
    )


def rates(world, trials, resamples=2000):
    return np.mean([trial(world, seed, resamples) for seed in range(trials)], axis=0)


def calibrate(trials, jobs, page=None):
    """Prints the table, and writes it into `page` if there is one. True if a bound is missed."""
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        found = list(pool.map(partial(rates, trials=trials), WORLDS))
    lines = [
        f"| World ({trials:,} trials each) | Headline | Band | Pointwise | Power |",
        "| --- | --- | --- | --- | --- |",
    ]
    for world, shares in zip(WORLDS, found, strict=True):
        lines.append(f"| {world.name} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    print(*lines, sep="\n", flush=True)
    write_page(
        page,
        "Calibration of backtests",
        ["[The manual](../backtests.md#intervals) says how to read this.", "", *lines],
    )
    return any(max(shares[:2]) > MOST_FALSE_PASSES for shares in found)
