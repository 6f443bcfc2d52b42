"""A challenger in shadow: its rows, its protocol and its study."""

from uuid import uuid4

import numpy as np
import polars as pl


def population(size=400, skill=3.0):
    """Values that no other test has, since spent rows are recognised under any keys."""
    rng, stem = np.random.default_rng(), uuid4().hex[:8]
    churned = rng.permutation(np.arange(size) % 2)
    return pl.DataFrame(
        {
            "customer": [f"{stem}-{n}" for n in range(size)],
            "churned": churned,
            "gbdt": skill * churned + rng.normal(size=size),
            "current": 0.5 * churned + rng.normal(size=size),
        }
    )


def predictions(rows):
    return rows.drop("churned")


def outcomes(rows):
    return rows.drop("gbdt", "current")


def declare(client, max_units=400, looks=2, maturation_days=0, **terms):
    label = {"name": "churned", "task": "binary", "maturation_days": maturation_days}
    return client.declare(
        {
            "name": f"challenger {uuid4().hex}",
            "provenance": "production",
            "order": "before_outcomes",
            "labels": [label],
            "comparators": ["current"],
            "metrics": ["auc"],
            "sequential": {"max_units": max_units, "looks": looks},
            "method": {"resamples": 200},
        }
        | terms
    )


def start(client, protocol=None, digest=None, **terms):
    protocol = protocol or declare(client, **terms)
    return client.start_study(uuid4().hex, protocol, model="gbdt", artifact_digest=digest)


def run(client, study, rows, **options):
    client.add_predictions(study, predictions(rows), entity="customer")
    client.add_outcomes(study, outcomes(rows), **options)
    return client.study(study, wait=True)


def report_of(client, study):
    return client.evaluation(client.study(study, wait=True).report_id).report
