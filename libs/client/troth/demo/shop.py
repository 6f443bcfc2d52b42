"""A generated shop. Before they leave, quiet customers start to complain and vocal ones give up."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

OPENED = datetime(2025, 1, 1, tzinfo=UTC)
DAYS = 450

_CUSTOMERS = 1_200
_UNHAPPY_DAYS = 90


def day(number: int) -> datetime:
    return OPENED + timedelta(days=number)


def events(seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    left_on = rng.uniform(60, 5 * DAYS, (_CUSTOMERS, 1))
    appetite = rng.uniform(0.06, 0.12, (_CUSTOMERS, 1))
    days_left = left_on - np.arange(DAYS)
    unhappy = days_left < _UNHAPPY_DAYS
    vocal = rng.random((_CUSTOMERS, 1)) < 0.3
    daily_chance = {
        "purchase": appetite * np.where(unhappy, 0.7, 1),
        "complaint": np.where(unhappy != vocal, 0.1, 0.002),
    }
    parts = []
    for kind, chance in daily_chance.items():
        customers, days = np.nonzero((rng.random(days_left.shape) < chance) & (days_left > 0))
        parts.append(pl.DataFrame({"number": customers, "day": days, "type": kind}))
    return pl.concat(parts).select(
        "type",
        customer=pl.format("customer-{}", "number"),
        time=pl.lit(OPENED) + pl.duration(days="day"),
    )


def current_rule(events: pl.DataFrame) -> pl.DataFrame:
    """What the shop does today: the fewer purchases in the last 90 days, the higher the risk."""
    return (
        events.sort("customer", "time")
        .rolling("time", period="90d", group_by="customer")
        .agg(risk=-(pl.col("type") == "purchase").sum().cast(pl.Int64))
        .unique(["customer", "time"])
    )


def train_and_score(train: pl.DataFrame, test: pl.DataFrame, label: str) -> pl.DataFrame:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    features, known = pl.col("^feature:.*$"), train.drop_nulls(label)
    trees = HistGradientBoostingClassifier(max_iter=40, max_depth=4, early_stopping=False)
    # OpenMP's threads spin while they wait, which on a busy machine is slower than one thread.
    with threadpool_limits(1):
        trees.fit(known.select(features).to_numpy(), known[label].to_list())
        risk = trees.predict_proba(test.select(features).to_numpy())[:, 1]
    return test.select("target", risk=risk)
