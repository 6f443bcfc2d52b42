"""Reading event files, the censor clock, and what stops a build or a backtest."""

import random

import polars as pl
import pytest

from tests.unit.timeline.scenarios import SCHEMA, day, rule, scenario
from troth_contracts.columns import ReadOptions, TemporalPlan
from troth_contracts.errors import TrothError
from troth_contracts.event_data import EventColumns, Sampling, Shares, Window
from troth_contracts.labels import Label
from troth_tables.erasure import (
    Erased,
    are_erased,
    erasure_blob,
    list_key,
    packed_hashes,
    read_erased,
)
from troth_tables.read.reader import read_table
from troth_timeline.backtest.censor_clock import censor_clock
from troth_timeline.build.checks import check_event_types
from troth_timeline.event_table import EventTable
from troth_timeline.events import bind_events
from troth_timeline.ordering import sort_events

NOW = day(10_000)


def bound(text, **options):
    table = read_table(text.encode(), name="events.csv", options=ReadOptions(**options))
    return bind_events([table], EventColumns(entity="who", time="when"))


def at(*days):
    return pl.DataFrame({"time": [day(number) for number in days]})


@pytest.mark.parametrize("seed", range(20))
def test_the_fast_sort_is_a_sort_by_every_column(seed):
    events = pl.DataFrame(scenario(seed).events, schema=SCHEMA, orient="row")
    events = events.sort("time") if seed % 2 else events
    events = events.drop(random.Random(seed).sample(["type", "value"], seed % 3))
    assert sort_events(events).equals(events.sort(events.columns))


def test_offsets_decide_which_side_of_a_cutoff_an_event_is_on():
    events = bound("who,when\nb,2026-02-28T20:00:00-05:00\na,2026-03-01T01:30:00+02:00\n")
    cutoff = day(0).replace(year=2026, month=3)
    assert (events["time"] <= cutoff).to_list() == [True, False]


def test_repeated_rows_stay_and_keys_are_text():
    events = bound("who,when\n7,2026-01-01\n007,2026-01-01\n7,2026-01-01\n", timezone="UTC")
    assert events["entity"].to_list() == ["007", "7", "7"]


def test_the_clock_is_the_earliest_of_now_the_last_event_and_complete_through():
    events = at(*range(100))
    assert censor_clock(events, now=NOW) == day(99)
    assert censor_clock(events, now=day(50)) == day(50)
    assert censor_clock(events, now=NOW, complete_through=day(70)) == day(70)
    assert censor_clock(events, now=NOW, complete_through=day(170)) == day(99)


@pytest.mark.parametrize(
    "days",
    [
        [*range(100), 465],
        [*range(100), 130],
        [*range(100), 400, 3000, 3001],
        [*range(100), -30_000, 465],
        [*range(0, 360, 30)] * 50 + [720],
        [*range(100)] * 100 + [465] * 60,
        [0, 1, 2, 3, 400],
    ],
)
def test_a_few_events_far_beyond_the_rest_need_complete_through(days):
    with pytest.raises(TrothError, match=r"snapshot_end_unclear.*complete_through"):
        censor_clock(at(*days), now=NOW)
    assert censor_clock(at(*days), now=NOW, complete_through=day(3)) == day(3)


@pytest.mark.parametrize(
    "days",
    [
        [0],
        [*range(0, 360, 30)],
        [*range(0, 360, 30)] * 50,
        [d + hour / 24 for d in range(70) if d % 7 < 5 for hour in range(9, 17)] + [70.375],
        [*range(100), *range(200, 300)],
    ],
)
def test_ordinary_endings_are_accepted(days):
    assert censor_clock(at(*days), now=NOW) == day(max(days))


def planned(*ends, **options):
    names = ("train_end", "validation_end", "test_end")
    plan = TemporalPlan(**dict(zip(names, map(day, ends), strict=True)), **options)
    return Sampling(window=Window(start=day(0), end=day(120)), temporal_plan=plan)


def windowed(start, end):
    return Sampling(window=Window(start=day(start), end=day(end)), split=Shares())


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("window_empty", {"sampling": windowed(-900, -800)}),
        ("window_after_data", {"sampling": windowed(800, 900)}),
        ("partition_shorter_than_horizon", {"sampling": planned(40, 50, 120)}),
        ("entity_spans_partitions", {"sampling": planned(40, 80, 120)}),
        ("label_has_no_source", {"labels": {"x": Label(name="x", task="binary")}}),
    ],
)
def test_a_build_is_refused(reason, change):
    given = scenario(1, 50).changed(labels={"churn": rule("churn", "absence", 30)}, clock=day(200))
    with pytest.raises(TrothError, match=reason):
        given.changed(**change).build()


def test_a_misspelt_event_type_is_refused_and_not_read_as_churn():
    types = pl.Series(["Buy", "visit", None])
    check_event_types({"churn": rule("churn", "absence", 30, "BUY")}, types)
    for known in (types, types.clear()):
        with pytest.raises(TrothError, match="event_type_not_found"):
            check_event_types({"churn": rule("churn", "absence", 30, "by")}, known)


def test_an_erasures_digest_cannot_be_matched_without_the_secret():
    def listed(keys, secret=b"secret"):
        key = list_key(secret, "default")
        return erasure_blob(packed_hashes(keys, key), key)

    blob = listed(["key b", "key a", "key a"])
    assert blob == listed(["key a", "key b"]) != listed(["key a", "key b"], b"guess")
    assert b"key a" not in blob
    erased = read_erased([blob, listed(["c"]), b'{"schema_version": 1, "entities": ["d"]}'])
    assert are_erased(pl.Series(["key a", "c", "d", "e"]), erased).to_list() == [1, 1, 1, 0]


def test_a_build_leaves_erased_entities_out_and_counts_them():
    dataset, manifest = scenario(1).build(erased=Erased.of(["e0", "nobody"]))
    assert "e0" not in dataset["entity"]
    assert manifest.erased_entities == 1


@pytest.mark.parametrize("stored", ["r\u00e9sili\u00e9", "re\u0301silie\u0301"])
@pytest.mark.parametrize("wanted", ["R\u00e9sili\u00e9", "Re\u0301silie\u0301"])
def test_an_event_type_is_found_however_its_accents_are_saved(stored, wanted):
    events = at(1, 2).with_columns(entity=pl.lit("a"), type=pl.Series([stored, "paid"]))
    waiting = {"kind": "presence", "horizon_days": 1, "event_type": wanted}
    check_event_types({"y": Label(name="y", task="binary", rule=waiting)}, events["type"])
    assert EventTable(events).of_type(wanted).tolist() == [True, False]
