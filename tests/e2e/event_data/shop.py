"""A small shop's events, taken as far as sealed scores. Each shop has keys of its own."""

from dataclasses import dataclass

import polars as pl

from tests.unit.timeline.scenarios import SCHEMA, day, scenario

CUTOFFS = [day(130), day(160)]
FULL_BOOK = {"engine": "full_book_out_of_time", "cutoffs": CUTOFFS}


def events_of(name):
    table = pl.DataFrame(scenario(1, 120).events, schema=SCHEMA, orient="row")
    return table.with_columns(entity=f"{name}-customer-" + pl.col("entity") + "!")


def rarely_seen(events):
    return events.group_by("entity").agg(score=1 / pl.len())


def declare(client, name, **terms):
    rule = {"kind": "absence", "horizon_days": 30}
    return client.declare(
        {
            "name": name,
            "provenance": "fixture",
            "labels": [{"name": "lapsed", "task": "binary", "rule": rule}],
            "metrics": ["auc"],
            "arms": ["frequency", "prevalence"],
            "banding_policy": {"alert_budget": 5},
            "method": {"resamples": 200},
            **terms,
        }
    )


@dataclass
class Shop:
    client: object
    name: str
    protocol: object
    snapshot: object
    dataset: object

    def model(self, version, owner=None, **fields):
        model = (owner or self.client).add_model(self.name, self.dataset, version=version, **fields)
        targets = self.client.rows(self.dataset, "test")
        scores = targets.select("target", score=1 / pl.col("feature:events_total"))
        self.client.add_scores(scores, model, column="score")
        return model

    def bundle(self, version, **fields):
        return self.client.add_bundle(self.model(version, **fields))

    def backtest(self, model=None, **options):
        return self.client.backtest(model, **{"protocol": self.protocol, "anyway": True, **options})

    def looks(self):
        return [a for a in self.client.holdout_accesses(self.dataset) if a.partition == "test"]


def open_shop(client, name, end=120, price=1, **terms):
    """With a `price` of its own, its rows are not recognised as another shop's."""
    protocol = declare(client, name, **terms)
    columns = {column: column for column in SCHEMA}
    events = events_of(name).with_columns(pl.col("value") * price)
    snapshot = client.add_snapshot(events, name=name, **columns)
    window = {"start": day(0), "end": day(end)}
    dataset = client.build_dataset(snapshot, protocol=protocol, test=0.5, **window)
    return Shop(client, name, protocol, snapshot, dataset)
