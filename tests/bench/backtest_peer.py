"""The job of backtest_job.py in vectorised pandas, scikit-learn and SciPy.

It has no loop over entities, no `apply` and no grouped rolling window: trailing spans are
differences of running totals, joined by `merge_asof`. Every curve shares one bootstrap.
"""

import hmac

import numpy as np

from tests.bench.backtest_job import CUTOFFS, END, HORIZON, RESAMPLES, START, TEST_SHARE, model


def with_pandas(events, old, budget):
    events = events.pop()
    targets, events = built(events)
    return len(targets), backtested(targets, events, old, budget)


def built(events):
    import pandas as pd

    events = events.assign(entity=events["entity"].astype("category")).sort_values("time")
    sums = pd.get_dummies(events["type"], dtype=float).assign(events=1.0, value=events["value"])
    totals = sums.groupby(events["entity"], observed=True).cumsum()
    totals = totals.join(events[["entity", "time"]]).drop_duplicates(
        ["entity", "time"], keep="last"
    )
    times = totals.groupby("entity", observed=True)["time"]
    day = pd.Timedelta(days=1)
    targets = totals.assign(
        recency_days=(times.diff() / day).fillna(0),
        first_event=times.diff().isna().astype(float),
        tenure_days=(totals["time"] - times.transform("first")) / day,
        following=times.shift(-1),
    )
    targets = targets[targets["time"].between(START, END)].reset_index(drop=True)
    for days, columns in {7: ["events"], 30: list(sums), 90: ["events"]}.items():
        since = targets[["entity"]].assign(time=targets["time"] - days * day)
        before = pd.merge_asof(since, totals[["entity", "time", *columns]], on="time", by="entity")
        for column in columns:
            targets[f"{column}_{days}d"] = targets[column] - before[column].fillna(0)
    end = targets["time"] + HORIZON * day
    churn = ~(targets.pop("following") <= end)
    held_out = pd.util.hash_pandas_object(targets["entity"], index=False) / 2.0**64 < TEST_SHARE
    named = zip(targets["entity"].tolist(), targets["time"].astype("int64").tolist(), strict=True)
    return targets.assign(
        churn=churn.where(end <= events["time"].max()),
        outcome_at=end.where(churn),
        test=held_out,
        target=[hmac.digest(b"secret", f"{e} {t}".encode(), "sha256").hex() for e, t in named],
    ), events


def backtested(targets, events, old, budget):
    import pandas as pd
    from scipy.stats import bootstrap
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    train, test = targets[~targets["test"]].dropna(subset="churn"), targets[targets["test"]]
    train = train.sample(min(len(train), 200_000), random_state=0)
    scores = test[["entity", "time"]].assign(
        model=model(test["events"], test["tenure_days"]),
        random=np.random.default_rng(0).random(len(test)),
    )
    everything = targets.select_dtypes(float).columns.drop("churn", errors="ignore")
    for arm, columns in {"linear": everything, "recency": ["recency_days", "first_event"]}.items():
        fit = make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), LogisticRegression())
        fit.fit(train[columns], train["churn"].astype(int))
        scores[arm] = fit.predict_proba(test[columns])[:, 1]
    old = old[old["entity"].isin(test["entity"].unique())].rename(columns={"score:churn": "old"})
    old = old.assign(entity=old["entity"].astype(events["entity"].dtype))

    counted = {name: [] for name in ("model", "random", "linear", "recency", "old")}
    for place, cutoff in enumerate(CUTOFFS):
        now = scores[scores["time"] <= cutoff].groupby("entity", observed=True).last()
        then = old[old["as_of"] <= cutoff].groupby("entity", observed=True).last()
        since = events["time"].between(CUTOFFS[place - 1], cutoff, inclusive="right")
        for name, alerts in counted.items():
            top = (then if name == "old" else now)[name].nlargest(budget).index
            top = top[top.isin(events["entity"][since])] if place else top
            alerts.append(pd.Series(cutoff, top))

    positive = test[(test["churn"] == 1) & (test["outcome_at"] > CUTOFFS[0])]
    outcomes = positive.groupby("entity", observed=True)["outcome_at"].min()
    firsts = [pd.concat(a).groupby(level=0, observed=True).min() for a in counted.values()]
    leads = [outcomes - CUTOFFS[0], *(outcomes - f.reindex(outcomes.index) for f in firsts)]
    days = [lead.dt.days.fillna(0).clip(0, 90).to_numpy(int) for lead in leads]

    def curves(*days):
        eligible, *reached = (np.bincount(d, minlength=91)[:0:-1].cumsum()[::-1] for d in days)
        shares = np.array(reached) / eligible
        return np.concatenate([shares, shares[0] - shares[1:]]).ravel()

    def resampled(rows):
        return curves(*(each[rows] for each in days))

    rows = np.arange(len(outcomes))
    bootstrap((rows,), resampled, n_resamples=RESAMPLES, batch=50, method="percentile", rng=0)
    return dict(zip(counted, curves(*days).reshape(-1, 90)[:, 29].tolist(), strict=False))
