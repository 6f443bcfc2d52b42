"""From scores at each cutoff to each label's results. Both engines end here.

With several partitions, the alert budget is first shared among them. Each then counts its own
alerts, and the tallies are joined in the order of their keys.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from troth_contracts.backtests import PERFECT, LabelLead
from troth_contracts.protocol import MODEL
from troth_timeline.backtest.alerts import top
from troth_timeline.backtest.budgets import Offer, first_depth, shares
from troth_timeline.backtest.counting import (
    AnyEarlier,
    Positives,
    Tally,
    Timely,
    perfect_any_earlier,
)
from troth_timeline.backtest.outcomes import OutcomeTimes
from troth_timeline.backtest.scorers import Scorer, no_scores
from troth_timeline.backtest.summary import summarise
from troth_timeline.backtest.survey import LabelFacts
from troth_timeline.backtest.terms import Terms
from troth_timeline.histories import Histories
from troth_timeline.instants import Floats, Ints, Mask
from troth_timeline.partitions import Map
from troth_timeline.progress import Progress, tracked

_DEEPER = 4
_PERFECT = Scorer(PERFECT, "observation_time", no_scores)

_Key = tuple[str, str]
"""A label's id and a scorer's name."""
_Rules = Mapping[str, Timely | AnyEarlier]


@dataclass(frozen=True)
class Book:
    """The entities of one partition, ready to be ranked. The model is the first scorer."""

    scorers: Sequence[Scorer]
    outcomes: Mapping[str, OutcomeTimes]
    activity: Histories
    """The entities' events."""
    active: Callable[[int], Mask] | None
    """Who is active at a cutoff's place, where anchors are on a calendar."""
    n_left_out: int = 0
    n_erased: int = 0


class Counted(NamedTuple):
    labels: tuple[LabelLead, ...]
    n_entities: int
    n_left_out: int
    n_erased: int


class _Ranking(NamedTuple):
    """One scorer's, for one label at one cutoff. `entities` has the scores' own, if not all."""

    place: int
    label_id: str
    scorer: Scorer
    scores: Floats
    ranked: Mask | None
    entities: Ints | None = None

    def reaching(self, threshold: float) -> Ints:
        reached = self.scores >= threshold
        return np.flatnonzero(reached if self.ranked is None else reached & self.ranked)

    def top(self, count: int) -> Ints:
        places = top(self.scores, count, self.ranked)
        return places if self.entities is None else self.entities[places]


class _Tallies(NamedTuple):
    """One partition's."""

    scorers: list[Scorer]
    positives: dict[str, Positives]
    tallies: dict[_Key, Tally]
    budgets: dict[str, Ints]
    sees_false_alerts: dict[str, bool]
    counts: tuple[int, int, int]
    """Its entities, and those that were left out and erased."""


def lead_times(
    terms: Terms,
    books: Sequence[Callable[[], Book]],
    facts: Mapping[str, LabelFacts],
    each: Map,
    progress: Progress,
) -> Counted:
    """Runs the scorers of each partition's book, and adds `perfect`."""
    windows = {key: terms.useful_within_days or it.window for key, it in facts.items()}
    quotas: Sequence[Mapping[_Key, Ints] | None] = [None]
    if len(books) > 1:
        quotas = _quotas(terms, windows, books, each, progress)
    counting = each(partial(_count, terms, windows), list(zip(books, quotas, strict=True)))
    found = list(tracked(counting, len(books), progress, "counting the alerts", 0.55, 0.85))
    progress("resampling the curves", 0.85)
    labels = (_label_lead(terms, key, windows[key], facts[key], found) for key in sorted(facts))
    return Counted(tuple(labels), *map(sum, zip(*(it.counts for it in found), strict=True)))


def _quotas(
    terms: Terms,
    windows: Mapping[str, float],
    books: Sequence[Callable[[], Book]],
    each: Map,
    progress: Progress,
) -> list[dict[_Key, Ints]]:
    """For each partition, how many of its entities each scorer alerts at each cutoff."""
    budgets = _declared_budgets(terms, windows)
    if terms.alert_at:
        for alerts in each(partial(_model_alerts, terms, windows), books):
            budgets = {key: budgets[key] + alerts[key] for key in budgets}
    most = max(int(it.max()) for it in budgets.values())
    offers: list[dict[_Key, Offer]] = [{} for _ in books]
    found: dict[_Key, Ints] = {}
    depth = first_depth(most, len(books))
    asked: dict[int, set[_Key] | None] = dict.fromkeys(range(len(books)))
    while asked:
        wanted = [(books[at], keys) for at, keys in asked.items()]
        answers = each(partial(_offer, terms, windows, depth), wanted)
        if not found:
            answers = tracked(answers, len(books), progress, "ranking the entities", 0.25, 0.55)
        changed: set[_Key] = set()
        for at, answer in zip(asked, answers, strict=True):
            offers[at] |= answer
            changed |= answer.keys()
        short: dict[int, set[_Key]] = {}
        for key in changed:
            found[key], lacking = shares([it[key] for it in offers], budgets[key[0]])
            for at in np.flatnonzero(lacking).tolist():
                short.setdefault(at, set()).add(key)
        asked, depth = dict(short), min(most, _DEEPER * depth)
    return [{key: counts[at] for key, counts in found.items()} for at in range(len(books))]


def _declared_budgets(terms: Terms, labels: Collection[str]) -> dict[str, Ints]:
    """By label, at each cutoff. Under thresholds they are 0 until the model's alerts are added: a
    scorer that has no threshold alerts as many as the model does."""
    return {key: np.full(len(terms.cutoffs), terms.alert_budget or 0) for key in labels}


def _rules(terms: Terms, windows: Mapping[str, float], book: Book) -> _Rules:
    return {
        label_id: Timely(terms, terms.labels[label_id], times, windows[label_id], book.active)
        if terms.counting == "timely"
        else AnyEarlier(terms, times, book.activity)
        for label_id, times in sorted(book.outcomes.items())
    }


def _rankings(terms: Terms, rules: _Rules, scorers: Sequence[Scorer]) -> Iterator[_Ranking]:
    """In the order of the cutoffs. Each holds only until the next is taken."""
    for place in range(len(terms.cutoffs)):
        scores = [scorer.at(place) for scorer in scorers]
        for label_id, rule in rules.items():
            rule.move_to(place)
            for scorer, by_label in zip(scorers, scores, strict=True):
                if label_id in by_label:
                    yield _Ranking(place, label_id, scorer, by_label[label_id], rule.ranked)
                elif scorer is _PERFECT and isinstance(rule, Timely):
                    earners, merits = rule.earners()
                    yield _Ranking(place, label_id, scorer, merits, None, earners)


def _model_alerts(
    terms: Terms, windows: Mapping[str, float], open_book: Callable[[], Book]
) -> dict[str, Ints]:
    book, alerts = open_book(), _declared_budgets(terms, windows)
    for it in _rankings(terms, _rules(terms, windows, book), book.scorers[:1]):
        alerts[it.label_id][it.place] = len(it.reaching(terms.alert_at[MODEL]))
    return alerts


def _offer(
    terms: Terms,
    windows: Mapping[str, float],
    depth: int,
    wanted: tuple[Callable[[], Book], Collection[_Key] | None],
) -> dict[_Key, Offer]:
    """Of the keys that are wanted, or of every scorer that has no threshold."""
    book, keys = wanted[0](), wanted[1]
    scorers = [
        scorer
        for scorer in (*book.scorers, _PERFECT)
        if scorer.name not in terms.alert_at
        and (keys is None or any(name == scorer.name for _, name in keys))
    ]
    offers: dict[_Key, Offer] = {}
    for it in _rankings(terms, _rules(terms, windows, book), scorers):
        key = it.label_id, it.scorer.name
        if keys is None or key in keys:
            if key not in offers:
                offers[key] = Offer.blank(len(terms.cutoffs), depth)
            offers[key].fill(it.place, it.scores, it.ranked)
    return offers


def _count(
    terms: Terms,
    windows: Mapping[str, float],
    given: tuple[Callable[[], Book], Mapping[_Key, Ints] | None],
) -> _Tallies:
    """A partition that has no quotas is the only one, and has the whole budget."""
    book, quotas = given[0](), given[1]
    rules, budgets = _rules(terms, windows, book), _declared_budgets(terms, windows)
    scorers = [*book.scorers, _PERFECT]
    for it in _rankings(terms, rules, scorers):
        name = it.scorer.name
        if name in terms.alert_at:
            alerted = it.reaching(terms.alert_at[name])
            if name == MODEL:
                budgets[it.label_id][it.place] = len(alerted)
        else:
            counts = budgets[it.label_id] if quotas is None else quotas[it.label_id, name]
            alerted = it.top(int(counts[it.place]))
        rules[it.label_id].add(name, it.scorer.grading, alerted)
    entities = len(next(iter(book.outcomes.values())).anchors.keys)
    return _Tallies(
        [replace(scorer, at=no_scores) for scorer in scorers],
        {key: rule.positives for key, rule in rules.items()},
        {
            (key, scorer.name): rule.tally(scorer.name)
            for key, rule in rules.items()
            for scorer in scorers
            if scorer.is_shown_for(key) and key not in scorer.ungraded
        },
        budgets,
        {key: isinstance(rule, Timely) and rule.sees_false_alerts for key, rule in rules.items()},
        (entities, book.n_left_out, book.n_erased),
    )


def _label_lead(
    terms: Terms, label_id: str, window: float, facts: LabelFacts, found: Sequence[_Tallies]
) -> LabelLead:
    label, calendar, timely = terms.labels[label_id], terms.calendar, terms.counting == "timely"
    scorers = [each for each in found[0].scorers if each.is_shown_for(label_id)]
    gradings = {each.name: each.grading for each in scorers if label_id not in each.ungraded}
    sizes = [it.counts[0] for it in found]
    positives = Positives.joined([it.positives[label_id] for it in found], sizes)
    tallies = {
        name: Tally.joined([it.tallies.pop((label_id, name)) for it in found]) for name in gradings
    }
    if not timely:
        budgets = [it.budgets[label_id] for it in (found if terms.alert_at else found[:1])]
        tallies[PERFECT] = perfect_any_earlier(terms, positives, sum(sizes), np.sum(budgets, 0))
    graded = summarise(
        terms,
        label.name,
        positives,
        tallies,
        gradings,
        window=window if timely else None,
        sees_false_alerts=found[0].sees_false_alerts[label_id],
    )
    trained = facts.last_matured
    early = [cutoff for cutoff in terms.cutoffs if trained and cutoff < trained]
    return LabelLead(
        label=label_id,
        name=label.name,
        rule=label.rule,
        useful_within_days=window if timely else None,
        n_positives=len(positives.owners),
        n_excluded=positives.n_excluded,
        last_training_label_matured_at=trained and calendar.shown(trained),
        cutoffs_before_training_matured=tuple(map(calendar.shown, early)),
        scorers=tuple(each.ungraded.get(label_id) or graded[each.name] for each in scorers),
    )
