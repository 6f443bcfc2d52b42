"""Where a table is cut into partitions changes no row and no report."""

import pickle

import numpy as np
import polars as pl
import pytest

from tests.unit.timeline.scenarios import day, rule, scenario
from troth_contracts.labels import Label
from troth_ledger.canonical import canonical
from troth_tables.erasure import Erased
from troth_timeline.backtest.alerts import top
from troth_timeline.backtest.budgets import Offer, shares
from troth_timeline.backtest.replay import replay
from troth_timeline.backtest.terms import Terms
from troth_timeline.build.exports import development_rows, joined_past_events, past_events

LABELS = {
    "churn": rule("churn", "absence", 30),
    "seen": Label(name="seen", task="binary", maturation_days=0),
}


def far_away(work, items):
    """As on other machines: nothing is shared but bytes."""
    for item in items:
        sent, own = pickle.loads(pickle.dumps((work, item)))
        yield pickle.loads(pickle.dumps(sent(own)))


@pytest.mark.parametrize(("seed", "counting"), [(1, "timely"), (5, "any_earlier")])
def test_a_dataset_and_its_report_are_the_same_bytes(monkeypatch, seed, counting):
    monkeypatch.setattr("troth_judging.safeguards.fitting.MAX_TRAIN_TARGETS", 100)
    one = scenario(seed, 300).changed(labels=LABELS, clock=day(235))
    dataset, manifest = one.build()
    several = one.changed(partitions=6)
    rows, same = several.build(each=far_away)
    assert rows.equals(dataset)
    assert canonical(same.document()) == canonical(manifest.document())

    # Scores that follow the keys put every alert in the last partition.
    tests = dataset.filter(split="test")
    model = tests.select("target", **{f"score:{key}": pl.col("entity").rank() for key in LABELS})
    terms = Terms(
        labels=LABELS,
        cutoffs=tuple(map(day, range(80, 120, 10))),
        counting=counting,
        alert_budget=25,
        arms=("linear", "prevalence", *(["gbdt"] if seed == 1 else [])),
        resamples=100,
    )
    reports = [
        replay(
            terms,
            given.cut(dataset),
            model.sort("target"),
            {},
            built_from=(given.source, given.sampling),
            erased=Erased.of(["e1", "e99"]),
            each=far_away,
        )
        for given in (one, several)
    ]
    assert canonical(reports[0].document()) == canonical(reports[1].document())
    assert {it.status for it in reports[0].labels[0].scorers} == {"graded"}

    parts = [it.rows for it in several.cut(dataset)]
    assert development_rows(parts, "train").equals(development_rows([dataset], "train"))
    pasts = map(past_events, parts, [it.rows for it in several.source.events], ["test"] * 6)
    assert joined_past_events(pasts).equals(past_events(dataset, one.table, "test"))


def test_an_observation_finds_its_entity_however_the_partitions_part_its_spellings():
    events = [(key, day(0), "buy", 1.0) for key in ("6.00", "7", "7.00", "8.00", "8.000")]
    seen = [(key, day(5), 1) for key in ("5", "6", "7", "8")]
    given = scenario(1).changed(events=events, observations=seen, labels={"seen": LABELS["seen"]})
    for partitions in (1, 5):
        dataset, manifest = given.changed(partitions=partitions).build()
        assert dataset["label:seen"].to_list() == [1, 1, None, None, None]
        assert manifest.label_counts["seen"].observed_without_anchor == 2


def test_the_shares_of_a_budget_are_those_of_the_top_of_the_whole():
    draw, asked_again = np.random.default_rng(0), 0
    for _ in range(200):
        sizes = draw.integers(0, 30, draw.integers(2, 5))
        scores = draw.choice([np.nan, *range(draw.choice([1, 3, 50]))], sizes.sum())
        ranked, budget = draw.random(sizes.sum()) < 0.8, draw.integers(1, 40, 1)
        edges = np.cumsum(sizes)[:-1]
        parts = list(zip(np.split(scores, edges), np.split(ranked, edges), strict=True))
        depths, lacking = np.ones(len(sizes), int), np.ones(len(sizes), bool)
        while lacking.any():
            depths[lacking] *= 2
            offers = [Offer.blank(1, depth) for depth in depths]
            for offer, part in zip(offers, parts, strict=True):
                offer.fill(0, *part)
            found, lacking = shares(offers, budget)
            asked_again += lacking.any()
        owners = np.searchsorted(edges, top(scores, budget[0], ranked), "right")
        assert found[:, 0].tolist() == np.bincount(owners, minlength=len(sizes)).tolist()
    assert asked_again > 50
