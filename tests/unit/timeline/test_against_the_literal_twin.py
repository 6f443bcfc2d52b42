"""The builder and both engines agree with their literal twin on generated histories."""

import random
from collections import Counter
from datetime import UTC
from functools import cache, partial
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tests.unit.timeline import literal
from tests.unit.timeline.literal import DAY
from tests.unit.timeline.scenarios import day, in_zone, scenario
from troth_judging.safeguards.fitting import fit_safeguards
from troth_tables.erasure import Erased
from troth_timeline.backtest.cutoffs import full_book_cutoffs, next_on_schedule
from troth_timeline.backtest.full_book import full_book
from troth_timeline.backtest.replay import replay
from troth_timeline.backtest.terms import Terms
from troth_timeline.features import features_of
from troth_timeline.instants import INSTANT

HISTORIES = 100
ZONES = UTC, ZoneInfo("Europe/Berlin"), ZoneInfo("Australia/Sydney")
ANCHORS = {}, {}, {}, {"every": "15d"}, {"every": "month", "active_within": "40d"}


class Trial:
    """One history, its dataset, and scorers that tie often."""

    def __init__(self, seed):
        self.seed, self.draw = seed, random.Random(seed)
        self.zone = self.draw.choice(ZONES)
        self.day = partial(day, zone=self.zone)
        large = seed % 10 == 1
        self.given = scenario(seed, 70 if large else None, self.zone, **self.draw.choice(ANCHORS))
        self.given = self.given.changed(partitions=(1, 2, 1, 3, 1, 1, 2)[seed % 7])
        self.dates = literal.calendar_dates(self.given.sampling, self.zone)
        self.dataset, self.manifest = self.given.build()
        self.names = features_of(self.dataset.columns)
        self.keys = sorted({event[0] for event in self.given.events})
        self.erased = self.draw.sample(self.keys, self.draw.choice([0, 0, 2]))
        self.arms = ("frequency", "linear", "prevalence") if large else ("prevalence",)
        kept = self.dataset.filter(~pl.col("entity").is_in(self.erased))
        self.rows = [dict(zip(kept.columns, row, strict=True)) for row in self.local(kept.rows())]
        self.fitted = fit_safeguards(kept, self.given.labels, self.arms)
        self.history = {
            key: [
                (self.day(at), self.score())
                for at in sorted(self.draw.sample(range(0, 200, 10), 3))
            ]
            for key in self.draw.sample(self.keys, len(self.keys) - 2)
        }

    def local(self, rows):
        return in_zone(rows, self.zone)

    def score(self):
        return self.draw.choice([0.0, 0.5, 0.5, 1.0, -2.0])

    def scores(self, rows, schema):
        frame = pl.DataFrame(in_zone(rows, UTC), {**schema, "score": pl.Float64}, orient="row")
        columns = {f"score:{key}": "score" for key in self.given.labels}
        return frame.sort(*schema).with_columns(**columns).drop("score")

    def comparators(self):
        rows = [(key, *row) for key, rows in self.history.items() for row in rows]
        return {"old": self.scores(rows, {"entity": pl.String, "as_of": INSTANT})}

    def terms(self, cutoffs):
        timely, by_threshold = self.draw.random() < 0.6, self.draw.random() < 0.25
        thresholds = {"model": 0.5, "old": 1.0} | self.draw.choice([{}, {"silence": 20}])
        cutoffs = tuple(cutoff.astimezone(UTC) for cutoff in cutoffs)
        calendar = self.given.sampling.calendar
        return Terms(
            labels=self.given.labels,
            cutoffs=cutoffs,
            next_cutoff=next_on_schedule(cutoffs, calendar) if self.seed % 2 else None,
            alert_budget=None if by_threshold else self.draw.choice([1, 3, 6, 100]),
            alert_at=thresholds if by_threshold else {},
            counting="timely" if timely else "any_earlier",
            useful_within_days=self.draw.choice([None, None, 10, 45]) if timely else None,
            calendar=calendar,
            arms=(*self.arms, *self.draw.choice([(), ("silence",)])),
            observation_time=self.seed % 3 == 0,
            resamples=100,
        )

    def safeguards(self, label_id, features_at):
        """The fitted predictors, on the twin's own features."""

        def scorer(predict):
            def score(entity, cutoff):
                row = features_at(entity, cutoff)
                return row and predict(pl.DataFrame(row))[0, 0]

            return score

        fitted = self.fitted.predictors
        return {arm: scorer(fitted[arm][label_id]) for arm in fitted if label_id in fitted[arm]}

    def reach(self, label_id):
        label = self.given.labels[label_id]
        if label.rule:
            return label.rule.horizon_days * DAY
        return literal.longest_wait(self.rows, label_id) or (label.maturation_days or 90) * DAY

    def agree(self, found, terms, scorers_for, targets_for, known_until, events, dates, seen):
        [cutoffs] = self.local([terms.cutoffs])
        assert len(found.labels) == len(terms.labels)

        def silent_days(entity, cutoff):
            last = literal.latest([(e[1], e[1]) for e in literal.own(events, entity)], cutoff)
            return last and (cutoff - last) / DAY

        for result in found.labels:
            label, targets = terms.labels[result.label], targets_for(result.label)
            if terms.counting == "timely":
                window = (terms.useful_within_days or 0) * DAY or self.reach(result.label)
                assert result.useful_within_days == window / DAY
                until = known_until(result.label)
                after = [cutoffs[-1] + (cutoffs[-1] - cutoffs[-2])] if self.seed % 2 else []
                rule = literal.Timely(targets, events, cutoffs, label, window, until, dates, after)
                seen["returned"] += any(len(each) > 1 for each in rule.spells.values())
            else:
                rule = literal.AnyEarlier(targets, events, cutoffs)
            counts = len(targets), rule.n_positives, rule.n_excluded
            assert (found.n_entities, result.n_positives, result.n_excluded) == counts, self.seed
            scorers = scorers_for(result.label)
            scorers["old"] = lambda e, c: literal.latest(self.history.get(e, []), c), "prefix_only"
            if "silence" in terms.arms or (label.rule and label.rule.kind == "absence"):
                scorers["silence"] = silent_days, "observation_time"
            twin = literal.backtest(rule, scorers, terms.alert_budget, terms.alert_at)
            graded = {each.scorer: each for each in result.scorers if each.status == "graded"}
            assert graded.keys() == twin.keys()
            for name, got in graded.items():
                check_scorer(got, twin[name], twin["model"], (self.seed, name))
                seen.update([name, *(key for key, value in twin[name].items() if value)])
                if terms.alert_budget and got.mean_warning_days:
                    assert got.mean_warning_days <= graded["perfect"].mean_warning_days + 1e-9
            seen.update([terms.counting, "on dates" if dates else "on events"])
            seen["thresholds"] += bool(terms.alert_at)
            seen["excluded"] += result.n_excluded


def check_scorer(got, expected, model, where):
    points = [(p.lead_days, p.n_eligible, p.share_alerted_at_least_d_days) for p in got.curve]
    assert points[:90] == expected["curve"], where
    figures = {key: value for key, value in expected.items() if key != "curve"}
    assert got.model_dump(include=set(figures)) == pytest.approx(figures), where
    if got.scorer == "model":
        return
    pairs = zip(model["curve"], expected["curve"], strict=True)
    gaps = [None if ours[2] is None else ours[2] - theirs[2] for ours, theirs in pairs]
    assert [point.difference for point in got.model_minus_reference[:90]] == gaps, where
    if expected["mean_warning_days"] is None:
        assert got.warning_days_gained is None
    else:
        gain = model["mean_warning_days"] - expected["mean_warning_days"]
        assert got.warning_days_gained.value == pytest.approx(gain, abs=1e-9), where


@pytest.fixture(scope="module")
def trials():
    return [Trial(seed) for seed in range(HISTORIES)]


def test_the_builder_agrees(trials):
    seen = Counter()
    for each in trials:
        given, start, end = each.given, each.day(0), each.day(120)
        expected = literal.build(
            given.events, given.observations, given.labels, given.sampling, given.clock, each.names
        )
        assert each.dataset.drop("target").to_dicts() == expected, each.seed
        assert each.dataset["target"].n_unique() == len(expected)
        manifest = each.manifest
        assert manifest.events_before_window == sum(event[1] < start for event in given.events)
        assert manifest.events_after_window == sum(event[1] > end for event in given.events)
        inside = sum(start <= event[1] <= end for event in given.events)
        assert each.dates or manifest.targets + manifest.events_sharing_an_anchor == inside
        assert (
            manifest.entities_without_anchor == len(each.keys) - each.dataset["entity"].n_unique()
        )
        for key, counts in manifest.label_counts.items():
            assert counts.censored == sum(row[f"censored:{key}"] for row in expected)
            assert counts.labelled == sum(row[f"label:{key}"] is not None for row in expected)
            seen.update(name for name, count in counts if count)
        seen.update(manifest.exclusions)
    assert len(seen) == 10, "the histories reach every reason to leave something out"


REACHED = (
    *("timely", "any_earlier", "thresholds", "on dates", "on events", "returned", "excluded"),
    *("first_alert_in_silence", "false_alerts", "unknown_alerts", "linear", "silence"),
)


def test_the_replay_agrees(trials):
    seen = Counter()
    for each in trials:
        check_replay(each, seen)
    assert min(seen[key] for key in REACHED) > 5, seen


def check_replay(each, seen):
    given, uploaded = each.given, each.seed % 4 == 3
    tests = [row for row in each.rows if row["split"] == "test"]
    answers = {row["target"]: each.draw.choice([None, *[each.score()] * 9]) for row in tests}
    days = sorted(each.draw.sample(range(0, 121, 5), each.draw.randint(2, 8)))
    terms = each.terms(map(each.day, days))
    found = replay(
        terms,
        given.cut(each.dataset),
        each.scores(list(answers.items()), {"target": pl.String}),
        each.comparators(),
        built_from=None if uploaded else (given.source, given.sampling),
        erased=Erased.of(each.erased),
    )
    dates = None if uploaded or not each.dates else [d for d in each.dates if d <= each.day(120)]
    grading = "observation_time" if dates else "prefix_only"
    model_grading = "observation_time" if terms.observation_time else grading

    @cache
    def row_at(entity, cutoff):
        return literal.latest([(r["anchor"], r) for r in tests if r["entity"] == entity], cutoff)

    def features_at(entity, cutoff):
        return (row := row_at(entity, cutoff)) and {k: v for k, v in row.items() if "feature" in k}

    def scorers_for(label_id):
        fitted = each.safeguards(label_id, features_at)
        return {
            "model": (lambda e, c: (r := row_at(e, c)) and answers[r["target"]], model_grading),
            "random": (
                lambda e, c: (r := row_at(e, c)) and literal.noise(e, r["anchor"]),
                model_grading,
            ),
            **{arm: (score, grading) for arm, score in fitted.items()},
        }

    def known_until(label_id):
        if uploaded:
            horizon = given.labels[label_id].horizon_days * DAY
            ends = [r["anchor"] + horizon * (r[f"label:{label_id}"] is not None) for r in tests]
            return max(
                [*ends, *filter(None, (r[f"outcome_at:{label_id}"] for r in tests))],
                default=each.day(-99),
            )
        longest = max(label.horizon_days for label in given.labels.values())
        last = each.day(115 - longest if given.sampling.temporal_plan else 120)
        return min(given.clock, last + each.reach(label_id))

    events = [(row["entity"], row["anchor"]) for row in each.rows] if uploaded else given.events
    targets_for = partial(literal.targets_of, tests, entities={row["entity"] for row in tests})
    each.agree(found, terms, scorers_for, targets_for, known_until, events, dates, seen)


def test_the_full_book_agrees(trials):
    seen = Counter()
    for each in trials:
        if each.given.clock > day(150):
            check_full_book(each, seen)
    assert min(seen[key] for key in REACHED) > 1, seen


def check_full_book(each, seen):
    given = each.given
    days = sorted(each.draw.sample(range(125, 151, 5), 3)) if each.seed % 7 else ()
    asked, clock = [*map(each.day, days)], given.clock.astimezone(UTC)
    cutoffs, until = full_book_cutoffs(asked, given.sampling, clock, given.labels.values())
    terms = each.terms(cutoffs)
    [cutoffs, [as_of]] = each.local([cutoffs, [until]])
    fresh = terms.observation_time or each.dates

    @cache
    def moment(entity, cutoff):
        last = literal.latest([(e[1], e[1]) for e in literal.own(given.events, entity)], cutoff)
        return last and (cutoff if fresh else last)

    answers = {c: {key: each.score() for key in each.keys if moment(key, c)} for c in cutoffs}
    found = full_book(
        terms,
        given.cut(each.dataset),
        given.source,
        given.sampling,
        until.astimezone(UTC),
        [given.cut(each.scores(list(answers[c].items()), {"entity": pl.String})) for c in cutoffs],
        each.comparators(),
        erased=Erased.of(each.erased),
    )

    @cache
    def features_at(entity, cutoff):
        at = moment(entity, cutoff)
        return at and literal.features(given.events, entity, at, each.names)

    def scorers_for(label_id):
        scorers = {
            "model": lambda e, c: answers[c].get(e),
            "random": lambda e, c: (at := moment(e, c)) and literal.noise(e, at),
            **each.safeguards(label_id, features_at),
        }
        grading = "observation_time" if fresh else "prefix_only"
        return {name: (score, grading) for name, score in scorers.items()}

    tested = {row["entity"] for row in each.rows if row["split"] == "test"}
    left_out = {row["entity"] for row in each.rows} - tested
    begun = {event[0] for event in given.events if event[1] <= as_of}
    assert (found.n_left_out, found.n_erased) == (len(left_out), len(each.erased))

    def targets_for(label_id):
        entities, timely = begun - left_out - set(each.erased), terms.counting == "timely"
        return literal.full_book_targets(given, given.labels[label_id], entities, as_of, timely)

    each.agree(
        found, terms, scorers_for, targets_for, lambda _: as_of, given.events, each.dates, seen
    )
