"""Nothing after an instant reaches a score at it, and no export gives a test entity away."""

import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.unit.timeline import literal
from tests.unit.timeline.scenarios import day, event_table, rule, scenario
from troth_contracts.errors import TooLarge
from troth_judging.safeguards.fitting import fit_safeguards
from troth_timeline.build.exports import blind_targets, development_rows, past_events
from troth_timeline.features import entity_features, features_of
from troth_timeline.scoring_batches import make_batch

ARMS = ("prevalence", "recency", "frequency", "linear", "gbdt")
LABELS = {"churn": rule("churn", "absence", 30)}


def large(seed):
    return scenario(seed, entities=120 if seed % 5 else 500).changed(labels=LABELS, clock=day(235))


def rewritten(events, draw, keep):
    """Drops, moves and adds events, of new entities and types too, wherever `keep` allows."""
    others = [event for event in events if not keep(event)]
    invented = [
        (draw.choice([key, key, f"new {key}"]), time + literal.DAY, "refund", 1e9)
        for key, time, _, _ in others * 3
    ]
    kept = [event for event in events if keep(event)]
    return kept + draw.sample(others, len(others) // 2) + invented


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_events_after_a_cutoff_change_no_feature_or_score_at_it(seed):
    given, draw = large(seed), random.Random(seed)
    dataset, _ = given.build()
    fitted, names = fit_safeguards(dataset, LABELS, ARMS), features_of(dataset.columns)
    assert fitted.predictors.keys() == set(ARMS)
    for cutoff in map(day, (35, 120, 150)):
        other = given.changed(events=rewritten(given.events, draw, lambda e, c=cutoff: e[1] <= c))
        assert not other.table.equals(given.table)
        for as_of_cutoff in (False, True):
            before, after = (
                entity_features(each.table, cutoff, names, observation_time=as_of_cutoff)
                .rename({name: f"feature:{name}" for name in names})
                for each in (given, other)
            )  # fmt: skip
            assert_frame_equal(before, after, check_exact=True)
            for arm in ARMS:
                assert fitted.answers(arm, before).equals(fitted.answers(arm, after))
        shared = ["entity", "anchor", *(f"feature:{name}" for name in names if ":" not in name)]
        rebuilt, _ = other.build()
        early = pl.col("anchor") <= cutoff
        assert rebuilt.filter(early)[shared].equals(dataset.filter(early)[shared])
        for arm in ARMS:  # Nor does a score depend on which other rows are scored with it.
            alone = fitted.answers(arm, dataset.filter(early))
            assert alone.equals(fitted.answers(arm, dataset).filter(dataset["anchor"] <= cutoff))


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_changing_test_outcomes_changes_no_safeguard(seed):
    given = large(seed)
    dataset, _ = given.build()
    tested = set(dataset.filter(split="test")["entity"])
    # Under a temporal plan entities span partitions, and the test outcomes are the late events.
    fixed_until = day(75) if given.sampling.temporal_plan else day(-999)

    def keep(event):
        return event[0] not in tested or event[1] <= fixed_until

    events = [e for e in rewritten(given.events, random.Random(seed), keep) if e[0][:4] != "new "]
    other, _ = given.changed(events=events).build()
    assert other.filter(split="test")["label:churn"].mean() != pytest.approx(
        dataset.filter(split="test")["label:churn"].mean()
    )
    assert other.columns == dataset.columns, "a type that only test entities have gets no feature"
    first, second = (fit_safeguards(each, LABELS, ARMS) for each in (dataset, other))
    for arm in ARMS:
        assert first.answers(arm, dataset).equals(second.answers(arm, dataset))


@pytest.mark.parametrize("seed", [1, 5])
def test_an_authors_exports_hold_no_test_key_and_no_test_anchor(seed):
    given = large(seed)
    dataset, _ = given.build()
    tests = dataset.filter(split="test")
    blind = [blind_targets(dataset), past_events(dataset, given.table, "test")]
    for frame in blind:
        assert not {"entity", "anchor", "time"} & set(frame.columns)
        assert not frame.select(pl.selectors.temporal()).width
        assert frame["target"].is_sorted()
    for frame in (*blind, *(development_rows([dataset], s) for s in ("train", "validation"))):
        assert frame.height
        cells = {cell for column in frame.select(pl.col(pl.String)) for cell in column}
        assert not cells & set(tests["entity"])
    places = tests["target"].rank().to_numpy()
    assert abs(np.corrcoef(places, np.arange(len(places)))[0, 1]) < 0.3


def test_an_alias_keeps_an_entitys_train_rows_together():
    dataset, _ = large(5).build()
    exported = development_rows([dataset], "train")
    pairs = exported.join(dataset, on="target")[["entity", "entity_right"]].unique()
    assert pairs.height == pairs["entity"].n_unique() == pairs["entity_right"].n_unique()
    assert exported.height == dataset.filter(split="train").height


def test_target_ids_follow_the_secret():
    given = scenario(1)
    ids = given.build()[0]["target"]
    assert ids.equals(given.build()[0]["target"])
    assert not set(ids) & set(given.build(secret=b"another")[0]["target"])
    assert not set(ids) & set(given.build(scope="another dataset")[0]["target"])


@pytest.mark.parametrize("most", [None, 2])
def test_a_targets_past_events_end_at_its_anchor(most):
    given = scenario(2)
    dataset, _ = given.build()
    found = past_events(dataset, given.table, "test", most)
    for row in dataset.filter(split="test").to_dicts():
        past = [e[1] for e in literal.own(given.events, row["entity"]) if e[1] <= row["anchor"]]
        ages = [(row["anchor"] - time) / literal.DAY for time in past[-(most or 0) :]]
        assert found.filter(target=row["target"])["days_before_anchor"].to_list() == ages


def test_too_many_past_events_are_refused_unless_only_the_latest_are_wanted(monkeypatch):
    given = scenario(2)
    dataset, _ = given.build()
    targets = dataset.filter(split="test").height
    monkeypatch.setattr("troth_timeline.build.exports.MAX_PAST_EVENTS", targets)
    assert past_events(dataset, given.table, "test", 1).height == targets
    with pytest.raises(TooLarge, match="too_many_past_events"):
        past_events(dataset, given.table, "test")


def test_a_worker_gets_the_events_up_to_its_cutoff_under_opaque_ids():
    events = scenario(3).table
    table, id_map = make_batch(events, day(60), b"secret", "job")
    assert table.equals(table.sort(table.columns))
    assert not set(table["entity"]) & set(events["entity"])
    real = table.join(id_map, on="entity").with_columns(entity="key").drop("key")
    assert real.sort(real.columns).equals(events.filter(pl.col("time") <= day(60)))
    assert set(id_map["entity"]) == set(table["entity"])


def test_no_churn_is_read_from_data_that_has_merely_ended():
    loyal = [(f"c{n}", day(at), "buy", 1.0) for n in range(20) for at in range(n % 5, 100, 10)]
    given = large(1).changed(events=loyal, clock=event_table(loyal)["time"].max())
    dataset, manifest = given.build()
    assert dataset["label:churn"].drop_nulls().to_list() == [0] * (20 * 7)
    assert manifest.label_counts["churn"].censored == 20 * 3
    assert dataset["censored:churn"].equals(dataset["label:churn"].is_null())
