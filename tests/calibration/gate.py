"""The gate over long histories, as its workflow runs it: a merge that does not fail is promoted."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from multiprocessing import get_context

import numpy as np
import polars as pl

from tests.calibration.pages import write_page
from troth.gate.paired import averaged_in
from troth.gate.promotion import restarts_mean
from troth.gate.rules import outcome_of, weigh
from troth_contracts.gate import MetricRule

RULE = MetricRule(objective="maximize")
CASES = 200
MOST_FALSE_FAILURES = {1: 0.08, 10: 0.05, 50: 0.05, 200: 0.05}
SLIDE_STOPPED_BY = 3
PROBES = 10
"""Further runs that are judged at each reported merge, and never promoted."""
SUITES = {
    "Pass rates from Beta(2, 1)": lambda draw: draw.beta(2, 1, CASES),
    "A fifth are coin flips, and the rest pass": lambda _: np.repeat([0.5, 1], [40, 160]),
    "A fifth are coin flips, and a fifth fail": lambda _: np.repeat([0.5, 0, 1], [40, 40, 120]),
    "Half pass, and half pass once in 100 runs": lambda _: np.repeat([0.01, 1], [100, 100]),
}


@dataclass
class History:
    """One metric of a baseline, in memory. The rules are the gate's own."""

    last: pl.Series
    mean: pl.Series
    runs: int = 1

    def fails(self, run):
        cause = weigh(run, self.mean, self.last, self.runs, RULE).cause
        return outcome_of([cause] if cause else []) == "fail"

    def merge(self, run):
        """Whether it failed."""
        if self.fails(run):
            return True
        if restarts_mean(run, self.mean, self.last, self.runs, 1):
            self.mean, self.runs = run, 1
        else:
            self.mean, self.runs = averaged_in(run, self.mean, self.runs), self.runs + 1
        self.last = run
        return False


def noisy_runs(suite, seed):
    draw = np.random.default_rng([list(SUITES).index(suite), seed])
    rates = SUITES[suite](draw)
    while True:
        yield pl.Series((draw.random(CASES) < rates).astype(float))


def false_failures(suite, merges, seed):
    """In one history of an unchanged model, the share of runs that fail at each of `merges`."""
    runs = noisy_runs(suite, seed)
    history, shares = History(first := next(runs), first), []
    for merge in range(1, max(merges) + 1):
        if merge in merges:
            shares.append(np.mean([history.fails(next(runs)) for _ in range(PROBES)]))
        history.merge(next(runs))
    return shares


def slide_stops_at(quiet_merges, gain, lost=3):
    """The merge that fails, when each loses `lost` more of a deterministic suite's 500 cases."""

    def run(passing):
        return pl.Series((np.arange(500) < passing).astype(float))

    history = History(run(325), run(325))
    for passing in [325] * quiet_merges + [325 + gain] * bool(gain):
        history.merge(run(passing))
    return next(n for n in count(1) if history.merge(run(325 + gain - lost * n)))


def calibrate(histories, jobs, page=None):
    """Prints the tables, writes them into `page`, and gives the number of missed bounds."""
    merges, missed = list(MOST_FALSE_FAILURES), 0
    lines = [
        f"| Unchanged model on {CASES} cases | {' | '.join(f'Merge {n}' for n in merges)} |",
        "| --- " * (len(merges) + 1) + "|",
        f"| Bound | {' | '.join(f'{most:.0%}' for most in MOST_FALSE_FAILURES.values())} |",
    ]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for suite in SUITES:
            one = partial(false_failures, suite, merges)
            shares = np.array(list(pool.map(one, range(histories), chunksize=10)))
            rates, errors = shares.mean(0), shares.std(0, ddof=1) / np.sqrt(histories)
            missed += sum(rates > list(MOST_FALSE_FAILURES.values()))
            cells = (f"{rate:.1%} ± {100 * e:.1f}" for rate, e in zip(rates, errors, strict=True))
            lines.append(f"| {suite} | {' | '.join(cells)} |")
    lines += [
        "",
        f"Each row is {histories:,} histories, with {PROBES} runs judged at each merge shown, "
        "and ± is one standard error.",
        "",
        "| A slide from 325 of 500, with no noise | Fails at merge, losing 3 a merge | Losing 1 |",
        "| --- | --- | --- |",
    ]
    for name, quiet, gain in (
        ("From a new baseline", 0, 0),
        ("After 200 unchanged merges", 200, 0),
        ("After those, and a promoted gain of 50", 200, 50),
    ):
        stopped = slide_stops_at(quiet, gain)
        missed += stopped > SLIDE_STOPPED_BY
        lines.append(f"| {name} | {stopped} | {slide_stops_at(quiet, gain, lost=1)} |")
    print(*lines, sep="\n", flush=True)
    write_page(
        page,
        "Calibration of the gate",
        ["[The manual](../gate.md#over-a-long-history) says how to read this.", "", *lines],
    )
    return missed
