"""A suite of cases that a judge scored, with what people would say of each."""

import numpy as np
import polars as pl

from tests.e2e.study import unique


def judged_cases(name, count=1000, gain=0.0, favour=0.0):
    """The judge errs on 3% of the answers, and also passes `favour` of the new model's failures."""
    rng = np.random.default_rng(int(name[-8:], 16))
    old = rng.random(count) < 0.55
    new = rng.random(count) < 0.55 + gain
    slips = rng.random((2, count)) < 0.03
    return pl.DataFrame(
        {
            "case": [f"{name}-{n:05}" for n in range(count)],
            "judge_new": (new ^ slips[0]) | (rng.random(count) < favour),
            "judge_old": old ^ slips[1],
            "new": new,
            "old": old,
        }
    ).cast({pl.Boolean: pl.Int8})


class JudgedSuite:
    def __init__(self, client, name=None, units=150, **cases):
        self.client, self.name = client, name or unique("suite")
        self.cases = judged_cases(self.name, **cases)
        label, self.old = f"{self.name} passed", f"{self.name} old"
        self.protocol = client.declare(
            {
                "name": f"{self.name} judged",
                "provenance": "fixture",
                "labels": [
                    {"name": label, "task": "measure", "objective": "maximize"}
                    | {"unit": "pass", "meaning": "The answer is right."}
                ],
                "comparators": [self.old],
                "metrics": ["mean"],
                "human_check": {"units": units},
            }
        )
        self.dataset = client.add_dataset(
            self.cases.select("case"),
            name=f"{self.name} cases",
            entity="case",
            labels={label: None},
            holdout_id=label,
        )
        self.model = client.add_model(f"{self.name} new", self.dataset)

    def seal(self):
        file = self.client.upload(self.cases.select("case", "judge_new", "judge_old"))
        self.client.add_scores(file, self.model, column="judge_new")
        self.client.add_scores(file, self.old, column="judge_old", dataset=self.dataset)
        return self

    def draw(self, path):
        return self.client.draw_human_check(self.model, path, self.protocol)

    def mark(self, rows):
        human = {self.model.name: "new", self.old: "old"}
        return self.client.add_marks(rows, self.model, self.protocol, human=human)
