"""A judge's scores corrected by human marks: false passes under bias, and power."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from tests.calibration.pages import write_page
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse
from troth_stats.judged import JudgedAnalysis
from troth_stats.terms import IntervalMethod, Sample

CASES = 1000
MOST_FALSE_PASSES = 0.034
_FEW_RESAMPLES = IntervalMethod(resamples=20)
"""The corrected interval draws none."""


def passes(draw, gain, differ, errs=0.0, favours=0.0, flips=0.0):
    """People's 0 or 1 for both models, and the judge's. The models differ on `differ` of the cases.

    The judge errs on `errs` of the answers, passes `favours` of the new model's failures, and on
    `flips` of the cases prefers the new model where people prefer the old.
    """
    spot, both = draw.random(CASES), draw.random(CASES) < 0.6
    wins, ties = spot < (differ + gain) / 2, spot >= differ
    people = np.array([np.where(ties, both, wins), np.where(ties, both, ~wins)])
    judge = people ^ (draw.random((2, CASES)) < errs)
    judge[0] |= draw.random(CASES) < favours
    judge[:, (spot >= differ - flips) & ~ties] = [[True], [False]]
    return people.astype(float), judge.astype(float), None


def marks(draw, gain, collapses=0.0, lenient=0.0):
    """Marks from 1 to 5. The new model is a little better, except on `collapses` of the cases,
    where it gets 1 and the judge does not notice."""
    usual = np.array([[0.625 + gain / 4], [0.625]])
    usual[0] /= 1 - collapses
    people = 1.0 + draw.binomial(4, usual, (2, CASES))
    slips = draw.choice([-1, 0, 1], (2, CASES), p=[0.05, 0.9, 0.05])
    slips[0] += draw.random(CASES) < lenient
    judge = np.clip(people + slips, 1, 5)
    people[0, draw.random(CASES) < collapses] = 1
    return people, judge, None


def in_topics(draw, gain, **judge):
    """Entities of 1 to 9 cases, in which the same model tends to win."""
    people, judged, _ = passes(draw, gain, **judge)
    entities = np.repeat(np.arange(CASES), draw.integers(1, 10, CASES))[:CASES]
    first = np.searchsorted(entities, entities)
    source = np.where(draw.random(CASES) < 0.5, first, np.arange(CASES))
    return people[:, source], judged[:, source], entities


@dataclass(frozen=True)
class World:
    name: str
    draw: Callable
    gain: float = 0.0
    marked: int = 50

    def trial(self, seed):
        """Whether the model passes: corrected, by the judge alone, and by the marks alone."""
        draw = np.random.default_rng([WORLDS.index(self), seed])
        people, judge, entities = self.draw(draw, self.gain)
        units = np.arange(CASES) if entities is None else entities
        chosen = np.isin(units, draw.choice(units[-1] + 1, self.marked, replace=False))
        sample = Sample("measure", np.zeros(CASES), entities)
        scores = dict(zip(("new", "old"), judge, strict=True))
        human = dict(zip(scores, np.where(chosen, people, np.nan), strict=True))
        settings = MetricSettings(range=(1, 5) if people.max() > 1 else None)
        found = [JudgedAnalysis(sample, scores, human, settings, _FEW_RESAMPLES)]
        if seed < 2000:
            subset = Sample("measure", units[chosen], units[chosen])
            alone = {name: values[chosen] for name, values in human.items()}
            method = IntervalMethod(resamples=400)
            found += [
                analyse(rows, values, ["mean"], settings, method, seed)
                for rows, values in ((sample, scores), (subset, alone))
            ]
        lower = [(one.compare("mean", "new", "old").interval() or (0, 0))[0] for one in found]
        return [bound > 0 for bound in lower] + [np.nan] * (3 - len(found))


_p = partial(partial, passes)
WORLDS = [
    World("The judge passes 15% of the model's failures", _p(differ=0.3, errs=0.03, favours=0.15)),
    World("It passes 30% of them, and errs on 10%", _p(differ=0.3, errs=0.1, favours=0.3)),
    World("It passes 15% of them, and never errs otherwise", _p(differ=0.15, favours=0.15)),
    World("It reverses people's choice on 4% of cases", _p(differ=0.3, flips=0.04)),
    World("It reverses it on 10%, and errs on 5%", _p(differ=0.3, errs=0.05, flips=0.1)),
    World("It reverses it on 2%", _p(differ=0.15, errs=0.05, flips=0.02), marked=150),
    World("Marks from 1 to 5, with 5% collapses that it misses", partial(marks, collapses=0.05)),
    World("Marks from 1 to 5, and a lenient judge", partial(marks, lenient=0.3)),
    World("Entities of 1 to 9 cases", partial(in_topics, differ=0.3, errs=0.03, favours=0.15)),
    *(
        World(
            f"Models differ on {differ:.0%} of cases, and the judge errs on {errs:.0%}",
            _p(differ=differ, errs=errs),
            gain,
        )
        for differ, gain in ((0.15, 0.11), (0.3, 0.16), (0.45, 0.2))
        for errs in (0.02, 0.1, 0.25)
    ),
    World("Marks from 1 to 5, and the judge is one off on 10%", marks, 0.4),
]


def pass_rates(world, trials):
    return np.nanmean([world.trial(seed) for seed in range(trials)], axis=0)


def _of_world(trials, index):
    world = WORLDS[index]
    return pass_rates(world, trials // 8 if world.gain else trials)


def calibrate(trials, jobs, page=None):
    """Prints the table, and gives the number of worlds that pass falsely too often."""
    lines = ["| World | Marks | True gain | Corrected | Judge alone | Marks alone |"]
    lines.append("| --- |" + " ---: |" * 5)
    missed = 0
    with ProcessPoolExecutor(jobs) as pool:
        found = pool.map(partial(_of_world, trials), range(len(WORLDS)))
        for world, rates in zip(WORLDS, found, strict=True):
            cells = [world.name, world.marked, world.gain or 0, *(f"{r:.1%}" for r in rates)]
            lines.append(f"| {' | '.join(map(str, cells))} |")
            print(lines[-1], flush=True)
            missed += not world.gain and rates[0] > MOST_FALSE_PASSES
    write_page(
        page,
        "Calibration of judges",
        ["[The manual](../judges.md) says how to read this.", "", *lines],
    )
    return missed
