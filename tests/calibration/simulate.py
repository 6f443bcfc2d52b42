"""Runs a scenario's trials, with the margin set to the true improvement."""

from dataclasses import dataclass, replace

import numpy as np

from troth_stats.analysis import analyse
from troth_stats.seeds import named_seed

ALPHA = 0.05
MOST_FALSE_PASSES = 0.035
MOST_POWER_LOST = 0.05
POWER_GAP = 2.8
"""Power is measured with the margin so many true standard errors below the true improvement.
An exact normal interval would then pass 80% of the time."""
MARGINS = {
    "zero": ("model", "twin"),
    "positive": ("model", "weaker"),
    "negative": ("weaker", "model"),
}


@dataclass(frozen=True)
class Cell:
    metric: str
    margin: str
    evaluated: float
    false_passes: float
    plain_false_passes: float
    power: float
    plain_power: float

    def faults(self, scenario):
        if not scenario.promised:
            return
        if self.false_passes > MOST_FALSE_PASSES:
            yield f"{self.false_passes:.2%} false passes"
        lost = self.plain_power - self.power
        plain_is_valid = self.plain_false_passes <= MOST_FALSE_PASSES
        if scenario.is_large(self.metric) and plain_is_valid and lost > MOST_POWER_LOST:
            yield f"{100 * lost:.1f} points of power lost"


def simulate(scenario, trials):
    rng = np.random.default_rng(named_seed(0, f"{scenario.section}: {scenario.name}", "trials"))
    margins = ["zero"] if scenario.looks > 1 else list(MARGINS)
    # For each trial: the improvement, the guarded lower bound and the plain one.
    figures = {
        (metric, margin): np.full((trials, 3), np.nan)
        for metric in scenario.metrics
        for margin in margins
    }
    for trial in range(trials):
        run = _five_looks if scenario.looks > 1 else _one_look
        for key, found in run(scenario, rng):
            figures[key][trial] = found
    truths = _true_improvements(scenario, rng) if scenario.looks == 1 else {}
    cells = []
    for (metric, margin), found in figures.items():
        truth = 0 if margin == "zero" else truths[metric] * (1 if margin == "positive" else -1)
        improvements, bounds = found[:, 0], found[:, 1:]
        false_passes = (bounds > truth).mean(axis=0)
        power = (bounds > truth - POWER_GAP * np.nanstd(improvements)).mean(axis=0)
        evaluated = np.isfinite(improvements).mean()
        cells.append(Cell(metric, margin, *map(float, (evaluated, *false_passes, *power))))
    return cells


def _analyse(scenario, sample, scorers, rng):
    seed = int(rng.integers(2**63))
    return analyse(sample, scorers, scenario.metrics, scenario.parameters, scenario.method, seed)


def _one_look(scenario, rng):
    drawn = scenario.world(rng, scenario.entities)
    analysis = _analyse(scenario, *drawn, rng)
    percentile = replace(scenario, method=replace(scenario.method, interval="percentile"))
    unguarded = _analyse(percentile, *drawn, rng)
    for metric in scenario.metrics:
        for margin in ("zero", "positive"):
            found = analysis.compare(metric, *MARGINS[margin])
            if found.reason:
                continue
            guarded = found.interval(ALPHA)
            plain = unguarded.compare(metric, *MARGINS[margin]).interval(ALPHA) or guarded
            yield (metric, margin), (found.improvement, guarded[0], plain[0])
            if margin == "positive":  # Swapping the scorers negates and reverses the interval.
                yield (metric, "negative"), (-found.improvement, -guarded[1], -plain[1])


def _five_looks(scenario, rng):
    """A team tries five models that are as good as the reference, and keeps its best result."""
    sample, scorers = scenario.world(rng, scenario.entities, equals=scenario.looks + 1)
    analysis = _analyse(scenario, sample, scorers, rng)
    reference, *models = scorers
    alpha = ALPHA / scenario.looks
    for metric in scenario.metrics:
        found = [analysis.compare(metric, model, reference) for model in models]
        if not any(look.reason for look in found):
            guarded = max(look.interval(alpha)[0] for look in found)
            plain = max(look.distribution.plain.interval(alpha)[0] for look in found)
            yield (metric, "zero"), (found[0].improvement, guarded, plain)


def _true_improvements(scenario, rng):
    """Exact where the world knows them, or else measured on 2,000 times as many entities."""
    if hasattr(scenario.world, "improvement"):
        return {metric: scenario.world.improvement(metric) for metric in scenario.metrics}
    times = min(500, 500_000 // scenario.entities)
    parameters = replace(scenario.parameters, list_size=scenario.parameters.list_size * times)
    method = replace(scenario.method, resamples=0)
    found = []
    for _ in range(2000 // times):
        sample, scorers = scenario.world(rng, scenario.entities * times)
        del scorers["twin"]
        analysis = analyse(sample, scorers, scenario.metrics, parameters, method)
        found.append([analysis.compare(m, "model", "weaker").improvement for m in scenario.metrics])
    means = zip(scenario.metrics, np.mean(found, axis=0), strict=True)
    return {metric: mean / times if metric == "missed" else mean for metric, mean in means}
