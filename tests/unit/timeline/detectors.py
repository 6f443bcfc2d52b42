"""A protocol, a fixture and detectors for the injection harness."""

import polars as pl

SEQUENCE = [
    *({"type": "login_failed", "hours_before_cutoff": 5 - n / 10} for n in range(4)),
    {"type": "escalation", "hours_before_cutoff": 4},
    {"type": "transfer", "hours_before_cutoff": 3, "value": 9000},
]


def protocol(name="takeovers", bars=(), top_band=0.8, labels=("takeover",)):
    return {
        "name": name,
        "provenance": "fixture",
        "labels": [{"name": label, "task": "binary"} for label in labels],
        "metrics": ["auc"],
        "arms": ["prevalence"],
        "banding_policy": {
            "bands": [{"band": "high", "min_score": top_band}, {"band": "low", "min_score": -1}],
            "alert_budget": 10,
            "list_size": 20,
        },
        "detection_quality": [
            {"label": labels[0], "metric": metric, "min_value": least} for metric, least in bars
        ],
    }


def fixture(planted=10, seed=7, label="takeover"):
    rates = {"login": 1, "login_failed": 0.05, "escalation": 0.01, "transfer": 0.2}
    return {
        "seed": seed,
        "background": {"entities": 300, "days": 14, "rates": rates},
        "plants": [{"label": label, "entities": planted, "sequence": SEQUENCE}],
    }


def real(events):
    """Failed logins, then an escalation, then a large transfer."""
    kind = pl.col("type")
    failures = (kind == "login_failed").cum_sum()
    escalated = ((kind == "escalation") & (failures >= 3)).cum_sum() > 0
    drained = (escalated & (kind == "transfer") & (pl.col("value") > 1000)).any()
    return events.group_by("entity").agg(score=0.05 + 0.9 * drained)


def blind(events):
    return dict.fromkeys(events["entity"], 0.1)


def everybody(events):
    return real(events).with_columns(score=0.9 + pl.col("score") / 10)


def timid(events):
    return real(events).with_columns(pl.col("score") / 2)
