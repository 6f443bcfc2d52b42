"""A backtest's headline says what its figures show, and no more."""

import json

import numpy as np
import pytest

from tests.unit.reports import sample_reports
from tests.unit.timeline.machines import FORTY, LABELS
from tests.unit.timeline.scenarios import day
from troth_contracts.backtests import BacktestReport
from troth_contracts.labels import LabelRule
from troth_reports.backtest.html import backtest_html
from troth_reports.backtest.sentences import headline, length
from troth_reports.backtest.terminal import backtest_text
from troth_timeline.backtest.replay import replay
from troth_timeline.backtest.terms import Terms
from troth_timeline.partitions import InMemory

ORACLE, USELESS = FORTY.noisy(0), FORTY.noisy(1000, np.random.default_rng(0))
OLD = sample_reports.backtest("churn")


def report(model, current, names=("new", "current"), **terms):
    keys = FORTY.dataset.select("entity", "target")
    model, current = (keys.with_columns(**{"score:fails": each}) for each in (model, current))
    cutoffs = tuple(map(day, range(0, 225, 5)))
    found = replay(
        Terms(labels=LABELS, cutoffs=cutoffs, resamples=300, **terms),
        [InMemory(FORTY.dataset)],
        model,
        {"cmp": current},
    )
    named = {"schema_version": 2, "names": dict(zip(("model", "cmp"), names, strict=True))}
    return BacktestReport(**dict(OLD) | dict(found) | named)


def first_sentence(found):
    return headline(found, found.labels[0])[0].removesuffix(".")


def test_the_first_sentence_gives_days_and_says_whether_they_are_shown():
    better = first_sentence(report(ORACLE, USELESS, alert_budget=8))
    assert better.startswith(
        "Alerting the top 8 at a time, new gave 30.0 days of warning for the average case"
    )
    assert "days more than current, a gain that is shown" in better
    assert "less than current, a loss that is shown" in first_sentence(
        report(USELESS, ORACLE, alert_budget=8)
    )
    assert first_sentence(report(ORACLE, ORACLE, alert_budget=8)).endswith(
        "the same as current, so a difference is not shown"
    )
    rival = FORTY.noisy(1000, np.random.default_rng(1))
    assert "not shown and could be chance" in first_sentence(report(USELESS, rival, alert_budget=8))


@pytest.mark.parametrize(
    ("thresholds", "said"),
    [
        ({"model": -99, "cmp": -2}, "more than current, but with more false alerts"),
        ({"model": -2, "cmp": -99}, "less than current, but with fewer false alerts"),
    ],
)
def test_under_thresholds_the_first_sentence_weighs_false_alerts(thresholds, said):
    sentence = first_sentence(report(ORACLE, ORACLE, alert_at=thresholds))
    assert said in sentence
    assert sentence.endswith("is not shown")


def test_an_absence_says_what_days_ahead_mean():
    found = report(ORACLE, USELESS, alert_budget=8)
    churn = found.labels[0].model_copy(update={"rule": LabelRule(kind="absence", horizon_days=90)})
    assert '"80 days ahead" means 10 days after the last event' in headline(found, churn)[1]


def test_names_stay_text():
    name = "<b>\x1b[31m"
    found = report(ORACLE, USELESS, (name, name), alert_budget=8)
    assert "<b>" not in backtest_html(found)
    assert "\x1b" not in backtest_text(found)


def test_a_report_of_version_1_is_written_as_it_was_read():
    stored = json.loads(OLD.model_dump_json(exclude_unset=True)) | {"schema_version": 1}
    read = BacktestReport.model_validate(stored)
    assert (read.document(), read.counting) == (stored, "any_earlier")
    assert "each for its own day" in backtest_html(read)


def test_lengths_keep_two_digits():
    values = 0, 0.0412, 0.5, 0.999, 12.34, 1234.5
    assert [*map(length, values)] == ["0", "0.041", "0.5", "1", "12.3", "1,234.5"]
    assert [length(value, signed=True) for value in (0, -1e-9, 0.5, -2)] == [
        "0",
        "0",
        "+0.5",
        "-2.0",
    ]
