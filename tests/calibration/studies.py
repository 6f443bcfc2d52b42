"""A study's false passes, power and size. `make calibrate ARGS=studies` runs it.

One trial draws a study's rows and analyses them at each tenth. Every plan, margin and metric is
judged on those analyses, which test_studies.py holds to `take_look`.
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.special import expit, ndtr

from tests.calibration.pages import write_page
from tests.calibration.simulate import MOST_FALSE_PASSES, POWER_GAP
from tests.calibration.trials import ALPHA
from troth_stats.analysis import analyse
from troth_stats.boundaries import boundaries
from troth_stats.information import uneven_correlations
from troth_stats.seeds import named_seed
from troth_stats.spending import nominal_alpha
from troth_stats.terms import Sample

MOST_POWER_LOST = 0.03
MOST_DATA_USED = 0.85
METRICS = ("auc", "accuracy", "brier")
PLANS = (1, 5, 10)
TENTHS = 10
SHIFTS = {"model": (0.9, -0.6), "old": (0.5, -0.6)}
"""Each scorer's mean logit on positives and on negatives. The model's gain is in the positives."""
INTRODUCTION = """\
Figures are percentages, for 1 / 5 / 10 looks. False passes have the margin at the true
improvement, and may not exceed 3.4. Power has it 2.8 standard errors lower. Data used is the
average share of `max_units` there, with 10 looks. In the first study, 10 looks may cost each
metric 3 points of power and use 85% of the data. Under "all three", false passes have one
criterion at its margin and the others far past theirs, and power has each 2.8 standard errors
past. Rows enter in the order of sealing, so it makes no difference how soon positives are known.
The last line, from an eighth of the trials, shows what it would do otherwise.
"""


@dataclass(frozen=True)
class World:
    name: str
    rows: int
    positives: float = 0.3
    entities: str = "new"
    sooner: float = 1
    """How many times sooner a positive's outcome arrives."""
    aims_at_power: bool = False

    def draw(self, rng):
        """In the order of sealing. An entity's rows share their outcome and most of their noise."""
        row = np.arange(self.rows)
        entity = {
            "new": row,
            "monthly": row % (self.rows // 4),
            "growing": np.where(row < 0.7 * self.rows, row, row // 6 * 6),
        }[self.entities]
        truth = (rng.random(self.rows) < self.positives)[entity]

        def noise():
            own, shared = rng.normal(size=(2, self.rows))
            return 0.3**0.5 * own + 0.7**0.5 * shared[entity]

        common = noise()
        scores = {
            name: expit(np.where(truth, *shifts) + (common + noise()) / 2**0.5)
            for name, shifts in SHIFTS.items()
        }
        return entity, truth, scores

    def improvements(self):
        nodes, weights = np.polynomial.hermite_e.hermegauss(80)
        shares = np.array([self.positives, 1 - self.positives])

        def values(shifts):
            right = np.array(shifts) * (1, -1)
            losses = expit(-(right[:, None] + nodes)) ** 2 @ weights / weights.sum()
            return np.array([ndtr(right.sum() / 2**0.5), shares @ ndtr(right), -shares @ losses])

        return values(SHIFTS["model"]) - values(SHIFTS["old"])


WORLDS = (
    World("4,000 rows, positives known 3 times sooner", 4000, sooner=3, aims_at_power=True),
    World("500 rows", 500),
    World("2,000 rows, 5% positive", 2000, positives=0.05),
    World("500 entities, each in 4 months", 2000, entities="monthly"),
    World("2,000 rows, the last 600 in entities of 6", 2000, entities="growing"),
)


def analysed(entity, truth, scores, rows, seed):
    rows = rows[np.argsort(entity[rows], kind="stable")]
    sample = Sample("binary", truth[rows], entity[rows])
    analysis = analyse(sample, {k: v[rows] for k, v in scores.items()}, METRICS, seed=seed)
    return [analysis.compare(metric, "model", "old") for metric in METRICS]


def intervals(entity, truth, scores, seed, plans=PLANS, order=None):
    """By plan: each look's estimate, lower and upper bound, for each metric. NaN is no interval.

    `order` admits the rows in another order than that of sealing.
    """
    count = len(truth)
    order = np.arange(count) if order is None else order
    tenths = [
        analysed(entity, truth, scores, order[: count * tenth // TENTHS], seed)
        for tenth in range(1, TENTHS + 1)
    ]
    found = {}
    for looks in plans:
        entered = np.arange(count) * looks // count + 1
        units = None if len(np.unique(entity)) == count else entity
        correlations = [
            uneven_correlations(entered[rows], looks, None if units is None else units[rows])
            for rows in (slice(None), truth, ~truth)
        ]
        limits = boundaries(ALPHA, looks, tuple(np.min(correlations, axis=0).tolist()))
        found[looks] = np.array(
            [
                [
                    (one.improvement or 0, *(one.interval(nominal_alpha(z)) or (np.nan, np.nan)))
                    for one in tenths[look * TENTHS // looks - 1]
                ]
                for look, z in enumerate(limits, 1)
            ]
        )
    return found


def outcome(paths, margins):
    """Whether each trial passes, and the share of its rows that it uses. NaN is no criterion."""
    asked = ~np.isnan(margins)
    passes = (paths[..., asked, 1] > margins[asked]).all(axis=-1)
    stops = passes | (paths[..., asked, 2] <= margins[asked]).any(axis=-1)
    stops[:, -1] = True
    last = stops.argmax(axis=1)
    return passes[np.arange(len(paths)), last], (last + 1) / paths.shape[1]


def trials_of(world, numbers):
    found = []
    for number in numbers:
        rng = np.random.default_rng(named_seed(number, world.name, "trials"))
        entity, truth, scores = world.draw(rng)
        paths = intervals(entity, truth, scores, number)
        if world.sooner > 1 and number % 8 == 0:
            delays = rng.exponential(np.where(truth, 1 / world.sooner, 1))
            arrival = np.argsort(np.linspace(0, 1, world.rows) + delays)
            paths["arrival"] = intervals(entity, truth, scores, number, [10], arrival)[10]
        found.append(paths)
    return found


def rows_of_table(world, trials):
    """For each metric and for all three: its name, false passes, power and share of the data."""
    paths = {plan: np.array([trial[plan] for trial in trials]) for plan in PLANS}
    true, errors = world.improvements(), paths[1][:, 0, :, 0].std(axis=0)
    for index, name in enumerate((*METRICS, "all three")):
        if name in METRICS:
            alone = np.where(np.arange(3) == index, 0, np.nan)
            nulls = [true + alone]
        else:  # The hardest case: one is at its margin, and the others are safely past theirs.
            alone = np.zeros(3)
            nulls = [true - 5 * errors * (1 - at_margin) for at_margin in np.eye(3)]
        false = [max(outcome(paths[plan], null)[0].mean() for null in nulls) for plan in PLANS]
        easier = [outcome(paths[plan], true + alone - POWER_GAP * errors) for plan in PLANS]
        yield name, false, [passed.mean() for passed, _ in easier], easier[-1][1].mean()


def calibrate(trials, jobs, page=None):
    """Prints the table, and writes it into `page` if there is one. True if a bound is missed."""
    lines = [
        f"| Study ({trials:,} trials each) | Metric | False passes | Power | Data used |",
        "| --- | --- | --- | --- | --- |",
    ]
    missed, contrast = False, ""
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for world in WORLDS:
            parts = pool.map(
                partial(trials_of, world), [range(n, trials, 4 * jobs) for n in range(4 * jobs)]
            )
            found, name = [trial for part in parts for trial in part], world.name
            for metric, false, power, used in rows_of_table(world, found):
                cells = (" / ".join(f"{100 * x:.1f}" for x in xs) for xs in (false, power, [used]))
                lines.append(f"| {name} | {metric} | {' | '.join(cells)} |")
                print(lines[-1], flush=True)
                name = ""
                missed |= max(false) > MOST_FALSE_PASSES
                if world.aims_at_power and metric in METRICS:
                    missed |= power[0] - power[-1] > MOST_POWER_LOST or used > MOST_DATA_USED
            if world.sooner > 1:
                paths = np.array([trial["arrival"] for trial in found if "arrival" in trial])
                margins = np.where(np.array(METRICS) == "accuracy", world.improvements(), np.nan)
                contrast = (
                    "| The first, were rows admitted as their outcomes arrive | accuracy | "
                    f"- / - / {100 * outcome(paths, margins)[0].mean():.1f} | | |"
                )
    print(contrast)
    write_page(page, "Calibration of studies", [INTRODUCTION, *lines, contrast])
    return missed
