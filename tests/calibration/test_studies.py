"""The simulation of studies judges as the product does. `make calibrate ARGS=studies` runs it."""

import numpy as np
import pytest

from tests.calibration.studies import METRICS, World, intervals, outcome
from tests.unit.judging.building import scorers
from tests.unit.judging.test_looks import rows_of, run, study
from troth_stats.seeds import named_seed


@pytest.mark.parametrize(
    ("entities", "distance"), [("new", 0.02), ("growing", 0.1), ("monthly", -0.1)]
)
def test_the_simulated_looks_are_those_that_a_study_takes(entities, distance):
    world = World("small", 1000, entities=entities)
    entity, truth, scores = world.draw(np.random.default_rng(0))
    margins, order = world.improvements() - distance, np.argsort(entity, kind="stable")
    terms = study(1000, metrics=METRICS, margins=dict(zip(METRICS, margins, strict=True)))
    rows = rows_of(terms, truth, entity=[f"c{n:04}" for n in entity])[order]
    sealed = scorers(rows, **{name: values[order] for name, values in scores.items()})
    taken, report = run(terms, rows, sealed)

    path = intervals(entity, truth, scores, named_seed(0, "units", "bootstrap"), [5])[5]
    passed, used = outcome(path[None], margins)
    assert (passed[0], used[0]) == (report.verdict.overall == "pass", len(taken) / 5)
    for look, simulated in zip(report.evidence.looks, path, strict=False):
        found = {row.metric: (row.improvement, *row.ci) for row in look.comparisons}
        assert simulated == pytest.approx(np.array([found[metric] for metric in METRICS]))


def test_the_true_improvements_are_those_of_a_large_sample():
    world = World("large", 400_000)
    _, truth, scores = world.draw(np.random.default_rng(0))
    right = {name: np.mean((values >= 0.5) == truth) for name, values in scores.items()}
    loss = {name: np.mean((values - truth) ** 2) for name, values in scores.items()}
    gains = right["model"] - right["old"], loss["old"] - loss["model"]
    assert gains == pytest.approx(world.improvements()[1:], rel=0.05)
