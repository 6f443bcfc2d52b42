"""How often a leaderboard's intervals hold for all its models at once."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tests.calibration.pages import write_page
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse
from troth_stats.ranks import rank_intervals, shown_better
from troth_stats.terms import Sample

ALPHA, LEAST_COVERAGE, CASES = 0.05, 0.94, 200


def passes(skills, draw, samples=1):
    """Cases differ in how hard they are, for all models alike."""
    chances = ndtr(skills[:, None] + draw.normal(size=CASES))
    shares = draw.binomial(samples, chances) / samples
    return Sample("measure", np.zeros(CASES)), shares, "mean", ndtr(skills / 2**0.5)


def costs(skills, draw):
    logs = (draw.normal(size=CASES) + draw.normal(size=(len(skills), CASES)) - skills[:, None]) / 2
    sample = Sample("measure", np.zeros(CASES), objective="minimize")
    return sample, np.exp(logs), "mean", np.exp(0.25 - skills / 2)


def scores(skills, draw):
    truth = draw.random(CASES) < 0.3
    noise = (draw.normal(size=CASES) + draw.normal(size=(len(skills), CASES))) / 2**0.5
    return Sample("binary", truth), skills[:, None] * truth + noise, "auc", ndtr(skills / 2**0.5)


KINDS = {
    "Pass or fail": passes,
    "Four samples a case": partial(passes, samples=4),
    "Lognormal costs": costs,
    "AUC": scores,
}


class World(NamedTuple):
    kind: str
    models: int
    spread: bool

    def share_of(self, trials):
        """A large board costs more, and most where it has many pairs to test."""
        return max(trials // (2 if self.models <= 10 else 20 if self.spread else 8), 1)


WORLDS = [World(*it) for it in product(KINDS, (10, 50), (False, True))]


def trial(world, seed):
    """Whether all ranks are covered, whether all values are, and the share of pairs ordered."""
    draw = np.random.default_rng([WORLDS.index(world), seed])
    skills = np.linspace(1.5, 0, world.models) if world.spread else np.full(world.models, 0.75)
    sample, values, metric, true = KINDS[world.kind](skills, draw)
    names = list(map(str, range(world.models)))
    settings = MetricSettings(range=(0, 1) if world.kind == "Four samples a case" else None)
    analysis = analyse(sample, dict(zip(names, values, strict=True)), [metric], settings, seed=seed)
    found = [analysis.estimate(metric, name) for name in names]
    sign = 1 if sample.objective == "maximize" else -1
    order = np.argsort([-sign * it.value for it in found], kind="stable")
    beats = shown_better(analysis, metric, [names[it] for it in order], ALPHA)
    best, worst = np.array(rank_intervals(beats)).T
    # Equal models hold every rank, so one claim of an order among them is a miss.
    first, last = (order + 1, order + 1) if world.spread else (1, world.models)
    lower, upper = np.array([it.interval(ALPHA / world.models) for it in found]).T
    return (
        ((best <= first) & (last <= worst)).all(),
        ((lower <= true) & (true <= upper)).all(),
        beats.sum() / (world.models * (world.models - 1) / 2),
    )


def rates(world, trials):
    return np.mean([trial(world, seed) for seed in range(trials)], axis=0)


def calibrate(trials, jobs, page=None):
    """Prints the table, and writes it into `page` if there is one. True if a bound is missed."""
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        found = list(pool.map(rates, WORLDS, [world.share_of(trials) for world in WORLDS]))
    lines = [
        "| Board | Models | Trials | Ranks hold | Values hold | Pairs ordered |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for world, shares in zip(WORLDS, found, strict=True):
        models = (
            f"{world.models} {'spread' if world.spread else 'equal'} | {world.share_of(trials):,}"
        )
        lines.append(f"| {world.kind} | {models} | {' | '.join(f'{it:.1%}' for it in shares)} |")
    print(*lines, sep="\n", flush=True)
    write_page(
        page,
        "Calibration of leaderboards",
        ["[The manual](../language-models.md) says how to read this.", "", *lines],
    )
    # Exact intervals for the values hold 95.1% of the time, so these get room for chance.
    return any(
        ranks < LEAST_COVERAGE or values < LEAST_COVERAGE - (0.2 / world.share_of(trials)) ** 0.5
        for world, (ranks, values, _) in zip(WORLDS, found, strict=True)
    )
