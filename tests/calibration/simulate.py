"""Runs a scenario's trials, with each margin or bar set to the true value."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from tests.calibration.trials import CLASSICAL, METHODS
from troth_metrics.catalog import METRICS
from troth_stats.analysis import analyse
from troth_stats.seeds import named_seed

AIM = 0.03
MOST_FALSE_PASSES = 0.034
MOST_POWER_LOST = 0.05
POWER_GAP = 2.8
"""Power is measured with the bar so many true standard errors short of the true value. An exact
normal interval would then pass 80% of the time."""
FIRST_TRIALS, MOST_TRIALS = 1000, 16_000
_CLEAR = 2.0
"""A cell is settled once it is so many standard errors under the bound."""


@dataclass(frozen=True)
class Cell:
    metric: str
    question: str
    trials: int
    evaluated: float
    unbounded: float
    """The share of evaluated trials whose `error_control` would say so."""
    claimed_false_passes: float
    """Those of the other trials, as a share of all. These carry the bound."""
    false_passes: dict
    power: dict
    """By method. Release 0.1.0 runs on the first trials alone."""
    gain: float | None
    """In power over 0.1.0, on the same trials."""

    @property
    def is_settled(self):
        error = (MOST_FALSE_PASSES * (1 - MOST_FALSE_PASSES) / self.trials) ** 0.5
        return self.claimed_false_passes + _CLEAR * error < MOST_FALSE_PASSES


def best_classical(cells):
    """The most powerful classical test that holds the bound in all of these cells, or None."""
    valid = [
        method
        for method in CLASSICAL
        if all(cell.false_passes.get(method, 1) <= MOST_FALSE_PASSES for cell in cells)
    ]
    return max(valid, key=lambda method: sum(cell.power[method] for cell in cells), default=None)


def simulate(scenario, first=FIRST_TRIALS, most=MOST_TRIALS):
    """Every metric gets the `first` trials. One that is near the bound goes on, up to `most`."""
    seed = named_seed(0, f"{scenario.section}: {scenario.name}", "trials")
    truths = _truths(scenario, np.random.default_rng(seed))
    found, cells = defaultdict(list), {}
    metrics, done = scenario.metrics, 0
    while metrics and done < most:
        for trial in range(done, done := min(most, done + max(first, done // 2))):
            rng = np.random.default_rng([seed, trial + 1])
            for key, bounds in scenario.trial(scenario, metrics, rng, trial < first):
                figures = (bounds.by_method.get(method, np.nan) for method in METHODS)
                found[key].append((trial, bounds.estimate, bounds.unbounded, *figures))
        for key, rows in found.items():
            if key[0] in metrics:
                cells[key] = _cell(*key, np.array(rows), truths[key], done, min(first, done))
        near = {cell.metric for cell in cells.values() if not cell.is_settled}
        metrics = tuple(metric for metric in metrics if metric in near)
    return sorted(cells.values(), key=lambda cell: scenario.metrics.index(cell.metric))


def _cell(metric, question, rows, truth, trials, first):
    """A trial with no interval counts as not passed."""
    early, unbounded, bounds = rows[:, 0] < first, rows[:, 2] > 0, rows[:, 3:]
    false, true = bounds > truth, bounds > truth - POWER_GAP * rows[:, 1].std()
    ran = {m: at for at, m in enumerate(METHODS) if np.isfinite(bounds[:, at]).any()}

    def shares(passes):
        return {
            m: passes[:, at].sum() / (first if m == "0.1.0" else trials) for m, at in ran.items()
        }

    gain = (true[early, 0].sum() - true[:, 1].sum()) / first if "0.1.0" in ran else None
    claimed = false[~unbounded, 0].sum() / trials
    figures = len(rows) / trials, unbounded.mean(), claimed, shares(false), shares(true), gain
    return Cell(metric, question, trials, *figures)


def _truths(scenario, rng):
    truths = {}
    for metric, (model, weaker) in _true_values(scenario, rng).items():
        entry = METRICS[metric]
        objective = entry.objective or getattr(scenario.world, "objective", "maximize")
        gain = model - weaker if objective == "maximize" else weaker - model
        gain = abs(weaker) - abs(model) if entry.is_signed else gain
        of_metric = {"zero": 0.0, "positive": gain, "negative": -gain}
        of_metric |= {"at_least": weaker, "at_most": -weaker}
        of_metric |= {"gap_at_least": model - weaker, "gap_at_most": weaker - model}
        truths |= {(metric, question): truth for question, truth in of_metric.items()}
    return truths


def _true_values(scenario, rng):
    """Exact where the world knows them, or else measured on 2,000 times as many entities."""
    known = getattr(scenario.world, "exact_values", {}) if scenario.parameters.clip is None else {}
    values = {metric: known[metric] for metric in scenario.metrics if metric in known}
    if not (rest := [metric for metric in scenario.metrics if metric not in known]):
        return values
    times = min(500, 200_000 // scenario.entities)
    parameters = replace(scenario.parameters, list_size=scenario.parameters.list_size * times)
    method, found = replace(scenario.method, resamples=0), []
    for _ in range(2000 // times):
        sample, scorers = scenario.world(rng, scenario.entities * times)
        del scorers["twin"]
        analysis = analyse(sample, scorers, rest, parameters, method)
        found.append([[analysis.estimate(m, name).value for name in scorers] for m in rest])
    means = zip(rest, np.mean(found, axis=0), strict=True)
    return values | {metric: pair / times if metric == "missed" else pair for metric, pair in means}
