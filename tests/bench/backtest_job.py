"""One job, twice: build a dataset from events, and backtest four scorers at 12 cutoffs.

`python -m tests.bench.backtest_job SIDE ENTITIES` prints its seconds and peak memory. The sides
`monthly` and `daily` count timely alerts over the whole year, at 12 and at 365 cutoffs.
"""

import json
import resource
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=240)
CUTOFFS = tuple(START + timedelta(days=20 * step) for step in range(1, 13))
HORIZON, TEST_SHARE, RESAMPLES = 60, 0.3, 2000
TYPES = ("order", "ticket", "visit")


def generated(entities):
    """Ten events an entity over a year, in order of time, and three old scores for each."""
    draw = np.random.default_rng(0)
    keys = "customer-" + pl.Series(draw.permutation(entities)).cast(pl.String)
    weights = draw.gamma(2, size=entities)
    owners = draw.choice(entities, 9 * entities, p=weights / weights.sum())
    owners = draw.permutation(np.concatenate([np.arange(entities), owners]))

    def instants(seconds):
        return pl.Series(10**6 * (int(START.timestamp()) + seconds)).cast(pl.Datetime("us", "UTC"))

    events = {
        "entity": keys.gather(owners),
        "time": instants(np.sort(draw.integers(0, 365 * 86_400, len(owners)))),
        "type": pl.Series(TYPES).gather(draw.integers(0, 3, len(owners))),
        "value": draw.integers(1, 100, len(owners)).astype(float),
    }
    old = {
        "entity": keys.gather(np.tile(np.arange(entities), 3)),
        "as_of": instants(np.repeat([0, 80, 160], entities) * 86_400),
        "score:churn": np.tile(-weights, 3) + draw.normal(size=3 * entities),
    }
    return pl.DataFrame(events), pl.DataFrame(old).sort("entity", "as_of")


def model(events_total, tenure_days):
    return (tenure_days + 30) / (events_total + 1)


def with_troth(events, old, budget, end=END, cutoffs=CUTOFFS, counting="any_earlier"):
    """By default it counts as the peer does."""
    from troth_contracts.event_data import EventColumns, Sampling, Shares, Window
    from troth_contracts.labels import Label
    from troth_tables.read.reader import read_table
    from troth_timeline.backtest.censor_clock import censor_clock
    from troth_timeline.backtest.replay import replay
    from troth_timeline.backtest.terms import Terms
    from troth_timeline.build.building import build
    from troth_timeline.events import Source, bind_events
    from troth_timeline.partitions import InMemory, whole

    columns = EventColumns(entity="entity", time="time", type="type", value="value")
    events = bind_events([read_table(events.pop())], columns)
    rule = {"kind": "absence", "horizon_days": HORIZON}
    labels = {"churn": Label(name="churn", task="binary", rule=rule)}
    sampling = Sampling(window=Window(start=START, end=end), split=Shares(test=TEST_SHARE))
    source = Source([InMemory(events)], censor_clock(events, now=datetime.now(UTC)))
    parts, _ = build(source, labels, sampling, InMemory, secret=b"secret", scope="bench")
    dataset = whole(parts)
    score = model(pl.col("feature:events_total"), pl.col("feature:tenure_days"))
    scores = dataset.lazy().filter(split="test").select("target", score.alias("score:churn"))
    terms = Terms(
        labels=labels,
        cutoffs=cutoffs,
        counting=counting,
        alert_budget=budget,
        arms=("linear", "recency"),
        resamples=RESAMPLES,
    )
    (found,) = replay(
        terms, parts, scores.collect(), {"old": old}, built_from=(source, sampling)
    ).labels
    points = {s.scorer: s.curve[29] for s in found.scorers}
    return dataset.height, {name: p.share_alerted_at_least_d_days for name, p in points.items()}


def main(side, entities):
    from tests.bench.backtest_peer import with_pandas

    def over_the_year(days):
        cutoffs = tuple(START + timedelta(days=day) for day in days)
        return partial(with_troth, end=START + timedelta(365), cutoffs=cutoffs, counting="timely")

    job = {
        "troth": with_troth,
        "pandas": with_pandas,
        "monthly": over_the_year(range(0, 360, 30)),
        "daily": over_the_year(range(365)),
    }[side]

    def once(size):
        events, old = generated(size)
        if side == "pandas":
            events, old = events.to_pandas(), old.to_pandas()
        inputs = [events]
        del events
        start, cpu = time.perf_counter(), time.process_time()
        result = job(inputs, old, max(1, size // 100))
        return time.perf_counter() - start, time.process_time() - cpu, result

    once(500)  # Imports and compiled code are loaded once for each process, not for each job.
    runs = sorted(once(entities) for _ in range(1 + 2 * (entities < 10**6)))
    seconds, cpu, (targets, shares) = runs[len(runs) // 2]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        json.dumps(
            {"seconds": seconds, "cpu": cpu, "peak": peak, "targets": targets, "shares": shares}
        )
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
